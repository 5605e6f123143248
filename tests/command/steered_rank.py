"""One rank on the fake driver, which a test steers through the file CONTROL/RANK.

Usage: steered_rank.py LIBSTEPS CONTROL. The file may say slow, hang, stuck or end.
"""

import ctypes
import os
import sys
import time
from pathlib import Path

steps = ctypes.CDLL(sys.argv[1])
control = Path(sys.argv[2], os.environ.get("RANK", "0"))


def order():
    return control.read_text() if control.exists() else ""


steps.steps_init()
steps.steps_load()
while order() != "end":
    if order() == "slow":
        steps.steps_download(4)
        time.sleep(0.2)  # tag: slow
    while order() == "hang":
        time.sleep(0.5)  # tag: hang
    steps.steps_launch(600_000_000 if order() == "stuck" else 100_000)
    steps.steps_upload(4096)
