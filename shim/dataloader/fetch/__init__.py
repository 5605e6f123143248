"""Shortcuts inside a DataLoader's fetch: cheaper library calls, and files decoded ahead.

The program's own code runs once, in order, on its own thread, and gets stock's results.
shortcuts.py is the way in, and docs/dev/fetch.md is the guide.
"""
