"""Checks that tell whether a dataset can be fetched in added workers. Each gives a reason or None.

contents.py and refusals.py run none of the dataset's code, so anything may ask them.
"""
