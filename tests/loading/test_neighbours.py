"""The library beside programs that never use CUDA, and beside other tools that hook a process."""

import ctypes.util
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.both


def test_a_shell_pipeline_sees_no_trace_of_it(launch, tmp_path):
    script = """
        seq 1000 | sort -rn | head -n 2; yes | head -n 1
        ls /proc/self/task | wc -l; ls /proc/self/fd
        grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status; exit 3
    """
    env = {
        "FEEDSHIM_JSON": tmp_path / "out/%p.json",
        "FEEDSHIM_TRACE": tmp_path / "trace",
        "FEEDSHIM_POOL_SIZE": "not a size",
        "FEEDSHIM_LOG": "debug",
    }
    stock, shimmed = (
        launch(["sh", "-c", script], shim=shim, env=env, cwd=tmp_path) for shim in (False, True)
    )
    assert (shimmed.returncode, shimmed.stdout, shimmed.stderr) == (3, stock.stdout, "")
    assert not list(tmp_path.iterdir())
    assert launch(["grep", "-q", "libfeedshim", "/proc/self/maps"]).returncode == 0


@pytest.fixture
def assert_staged(launch, build, tmp_path):
    def run(program=build / "loading/round_trip", **env):
        report = tmp_path / "report.json"
        done = launch([program], env={"FEEDSHIM_JSON": report, "FEEDSHIM_THREADS": 2} | env)
        assert (done.returncode, done.stdout) == (0, "same\n"), done.stderr
        totals = json.loads(report.read_text())
        assert totals["uploads"]["staged_bytes"] == totals["downloads"]["staged_bytes"] == 4 << 20

    return run


@pytest.mark.portable
@pytest.mark.sanitize
def test_copies_are_staged_under_this_c_library(assert_staged):
    assert_staged()


@pytest.mark.parametrize("neighbour_first", [True, False])
@pytest.mark.parametrize("name", ["jemalloc", "interposer"])
def test_beside_another_preload(assert_staged, build, name, neighbour_first):
    neighbour = build / "loading/libinterposer.so"
    if name == "jemalloc":
        neighbour = ctypes.util.find_library(name) or pytest.skip("jemalloc is not installed")
    order = [str(neighbour), str(build / "libfeedshim.so")]
    assert_staged(LD_PRELOAD=":".join(order if neighbour_first else reversed(order)))


def test_in_a_program_with_static_asan(assert_staged, build, tmp_path):
    """Such a program calls dlsym before its own string functions and malloc can work."""
    program = tmp_path / "round_trip"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-fsanitize=address", "-static-libasan", "-pthread", "-o", program]
    empty = subprocess.run(
        [*compiler, *flags, "-xc", "-"], input=b"int main(){}", capture_output=True, check=False
    )
    if empty.returncode:
        pytest.skip("the compiler has no static ASan runtime")
    inputs = [ROOT / "tests/loading/round_trip.c", build / "libsupport.a", "-ldl"]
    subprocess.run([*compiler, *flags, f"-I{ROOT}/shim", *inputs], check=True)
    # The real driver maps memory in ASan's shadow gap, and never frees some of its own.
    assert_staged(program, ASAN_OPTIONS="protect_shadow_gap=0:detect_leaks=0")
