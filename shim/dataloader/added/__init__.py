"""FEEDSHIM_LOADER_WORKERS: fetches a map-style loader's batches in workers of feedshim's own.

iterator.py -> scheduler.py -> pool.py -> (a new process) -> worker.py. Any of them may raise
LeaveAlone, and PyTorch then takes over from that batch. docs/dev/dataloader.md has the design.
"""


class LeaveAlone(Exception):
    """Its text is the report's `left_alone`: a reason, and then what the user can do."""


class NoGain(LeaveAlone):
    """Workers would be safe, but do not pay at present."""


def reason_of(error: BaseException) -> str:
    failure = f"adding workers failed with {error!r:.120}; set num_workers yourself"
    return str(error) if isinstance(error, LeaveAlone) else failure
