"""Training scripts as people write them. Each file here is a row: jpeg_0.py is `jpeg-0`.

A script is a function `main(trial)`; see harness/trial.py, and cifar.py for an example. It imports
what it needs at the top, where it must not touch CUDA. A row named `losses-*` is not timed: it
ends with `trial.finish(trial.digests())`, and the digests are compared with stock's.
"""
