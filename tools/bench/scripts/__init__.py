"""Scripts as people write them, which ../rows.py makes into rows.

A script is a function that takes a `Trial`; see harness/trial.py, and cifar.py for an example. It
imports what it needs at the top, where it must not touch CUDA. A row named `losses*` is not timed:
it ends with `trial.finish(trial.digests())`, and the digests are compared with stock's.
"""
