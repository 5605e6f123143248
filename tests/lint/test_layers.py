"""The layer check of `make lint`, on small made-up source trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools/lint/layers.py"


@pytest.fixture
def check(tmp_path):
    """check({path: [included names, or lines of Python]}) -> the finished check of that tree."""

    def run(files):
        for name, headers in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            form = "{}\n" if path.suffix == ".py" else '#include "{}"\n'
            path.write_text("".join(map(form.format, headers)))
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


@pytest.mark.parametrize(
    ("source", "line", "used", "passes"),
    [
        ("added/a.py", "from ..transport import b", "transport/b.py", True),
        ("added/a.py", "from ..safety.b import name", "safety/b.py", True),
        ("state.py", "from . import exports", "__init__.py", True),
        ("transport/a.py", "from ..added.b import name", "added/b.py", False),
        ("transport/a.py", "def f(): from .. import fetcher", "fetcher.py", False),
        ("safety/a.py", "from ..added import Name", "added/__init__.py", False),
        ("hooks.py", "from .safety import b", "safety/b.py", False),
    ],
)
def test_the_embedded_python_has_layers_too(check, source, line, used, passes):
    source, used = f"shim/dataloader/{source}", f"shim/dataloader/{used}"
    done = check({source: [line], used: []})
    assert done.returncode == (0 if passes else 1)
    assert passes or done.stderr.startswith(f"{source}:1: imports {used}, against the layers")


def test_a_cycle_of_imports_fails(check):
    folder = "shim/dataloader/added"
    done = check({f"{folder}/a.py": ["from . import b"], f"{folder}/b.py": ["from .a import name"]})
    assert done.stderr.startswith("a cycle between modules:")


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
