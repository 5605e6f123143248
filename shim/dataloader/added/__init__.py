"""FEEDSHIM_LOADER_WORKERS: fetches a map-style loader's batches in workers of feedshim's own.

iterator.py -> scheduler.py -> pool.py -> (fork) -> worker.py. tuner.py chooses how many. Any of
them may raise LeaveAlone, and PyTorch then takes over from that batch.
"""


class LeaveAlone(Exception):
    """Its text is the report's `left_alone`: a reason that the user can act on."""
