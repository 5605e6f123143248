"""Runs the cases named on the command line, and prints a digest of each one's arrays."""

import faulthandler
import hashlib
import os
import sys
import time
import traceback

import numpy

# Shortly before the test gives up, so that its log shows where a hung case stands.
STACK_DUMP_S = 80


def whole_numbers(seed, *shape):
    """Small enough that sums of products are exact, in whatever order a kernel adds them."""
    return numpy.random.default_rng(seed).integers(-3, 4, shape, dtype="int8").astype("float32")


def digest(arrays):
    state = hashlib.sha256()
    for array in arrays:
        assert numpy.isfinite(array).all() and array.any(), "this result would hide wrong bytes"
        state.update(array.tobytes())
    return state.hexdigest()[:24]


def run(namespace, to_numpy):
    faulthandler.enable()
    faulthandler.dump_traceback_later(STACK_DUMP_S)
    for name in sys.argv[1:]:
        start = time.monotonic()
        try:
            result = digest(to_numpy(array) for array in namespace[name]())
        except Exception:
            traceback.print_exc()
            result = "FAILED"
        # One write, since ranks share the stream.
        line = f"case {name} {os.environ.get('RANK', 0)} {result} {time.monotonic() - start:.1f}s\n"
        os.write(sys.stdout.fileno(), line.encode())
    faulthandler.cancel_dump_traceback_later()
