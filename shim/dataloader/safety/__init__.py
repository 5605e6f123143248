"""Checks that tell whether a dataset can be fetched in added workers. Only `added` uses them."""
