"""The layer check of `make lint`, on small made-up source trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools/lint/layers.py"


@pytest.fixture
def check(tmp_path):
    """check({path: [included names]}) -> the finished check of a tree of those files."""

    def run(files):
        for name, headers in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f'#include "{header}"\n' for header in headers))
        argv = [sys.executable, CHECK, tmp_path]
        return subprocess.run(argv, capture_output=True, text=True, check=False, timeout=60)

    return run


def test_downward_includes_pass(check):
    done = check(
        {
            "shim/hooks/init.c": ["dataloader/bridge.h", "common/log.h", "stdio.h"],
            "shim/dataloader/bridge.c": ["dataloader/bridge.h", "python/interpreter.h"],
            "shim/dataloader/bridge.h": [],
            "shim/python/interpreter.h": ["common/log.h"],
            "shim/common/log.h": [],
            "tools/feedshim/main.c": ["cli/cli.h"],
            "tools/feedshim/cli/cli.h": ["common/log.h"],
        }
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "spelling", "header"),
    [
        ("shim/common/a.c", "report/b.h", "shim/report/b.h"),
        ("shim/common/a.h", "../report/b.h", "shim/report/b.h"),
        ("shim/copy/pools/a.c", "copy/b.h", "shim/copy/b.h"),
        ("shim/copy/a.c", "dataloader/b.h", "shim/dataloader/b.h"),
        ("shim/dataloader/a.S", "hooks/b.h", "shim/hooks/b.h"),
        ("shim/driver/a.c", "python/b.h", "shim/python/b.h"),
        ("shim/copy/hazards/a.c", "publish/b.h", "shim/publish/b.h"),
        ("shim/copy/workers/a.c", "driver/b.h", "shim/driver/b.h"),
        ("shim/hooks/a.c", "cli/b.h", "tools/feedshim/cli/b.h"),
        ("tools/feedshim/a.c", "stats/b.h", "shim/stats/b.h"),
        ("tools/feedshim/job/a.c", "b.h", "tools/feedshim/b.h"),
        ("tools/feedshim/probe/a.c", "launch/b.h", "tools/feedshim/launch/b.h"),
    ],
)
def test_an_include_against_the_layers_fails(check, source, spelling, header):
    done = check({source: ["stdio.h", spelling], header: []})
    assert done.returncode == 1
    assert done.stderr.startswith(f"{source}:2: includes {header}, against the layers")


@pytest.mark.parametrize("folder", ["shim/copy", "tools/feedshim/job"])
@pytest.mark.parametrize("names", ["ab", "abc"])
def test_a_cycle_fails_and_each_step_is_named(check, folder, names):
    steps = list(zip(names, names[1:] + names[0]))
    headers = {f"{folder}/{name}.h": [] for name in names}
    done = check(headers | {f"{folder}/{a}.c": [f"{a}.h", f"{b}.h"] for a, b in steps})
    assert done.returncode == 1
    title, *lines = done.stderr.splitlines()
    assert title == "a cycle between modules:"
    assert sorted(lines) == [f"  {folder}/{a}.c:2: includes {folder}/{b}.h" for a, b in steps]


def test_separate_cycles_are_all_shown(check):
    done = check({f"shim/common/{a}.h": [f"{b}.h"] for a, b in ["ab", "ba", "cd", "dc"]})
    assert done.stderr.count("a cycle between modules") == 2


def test_a_folder_in_no_layer_fails(check):
    done = check({"shim/extra/a.c": []})
    assert done.returncode == 1
    assert "shim/extra: is in no layer" in done.stderr


def test_a_tree_without_sources_fails(check):
    done = check({})
    assert done.returncode == 2
    assert "no C sources" in done.stderr
