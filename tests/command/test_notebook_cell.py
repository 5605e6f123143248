"""`report --since` around one part of a process that lives on, as in a notebook."""

import json
import sys

SESSION = """if True:
    import ctypes, shutil, sys, time
    steps = ctypes.CDLL(sys.argv[1])
    steps.steps_init(), steps.steps_load()
    for _ in range(10):  # an earlier cell, which starves
        steps.steps_launch(1000)
        time.sleep(0.1)
    steps.steps_launch(1000)
    time.sleep(3)  # the user thinks
    shutil.copy("now.json", "before.json")
    time.sleep(1)
    for _ in range(20):
        steps.steps_launch(100_000)
    steps.steps_download(4)
"""


def test_the_pause_before_a_cell_is_not_part_of_it(launch, feedshim, build, tmp_path):
    session = [sys.executable, "-c", SESSION, build / "starvation/libsteps.so"]
    assert launch(session, env={"FEEDSHIM_JSON": "now.json"}, cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "now.json").read_text())["idle_s"] > 4
    result = feedshim("report", "--json", "--since", "before.json", "now.json", cwd=tmp_path)
    cell = json.loads(result.stdout)
    assert (cell["verdict"], cell["launches"]) == ("gpu_bound", 20)
    assert 1.9 < cell["window_s"] < 2.9
    assert sum(site["idle_s"] for site in cell["sites"]) < 0.3
