from starvation_support import loop, measure, script

__all__ = ["loop", "measure", "script"]
