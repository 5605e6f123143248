"""The library's memcpy and memmove, on each C library and beside tools that replace them too."""

import ctypes.util
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("moves.c")


@pytest.fixture
def shared_calls(launch, build, tmp_path):
    """Requires the right bytes, and returns how many calls the workers shared."""

    def run(*argv, **env):
        report = tmp_path / "report.json"
        options = {"FEEDSHIM_JSON": report, "FEEDSHIM_THREADS": 2, "FEEDSHIM_REPORT": "none"}
        done = launch(argv or [build / "loading/moves"], env=options | env, timeout=180)
        assert (done.returncode, done.stdout) == (0, "same\n"), done.stderr
        return json.loads(report.read_text())["engine"]["shared_memcpy"]["count"]

    return run


@pytest.mark.portable
@pytest.mark.both
def test_large_moves_are_shared_unless_they_overlap(shared_calls):
    assert shared_calls() == 3


@pytest.mark.portable
def test_a_library_may_move_bytes_before_this_one_is_relocated(shared_calls, build):
    assert shared_calls(LD_PRELOAD=f"{build}/libfeedshim.so:{build}/loading/libearly_move.so") == 3


def test_moves_beside_jemalloc(shared_calls, build):
    jemalloc = ctypes.util.find_library("jemalloc") or pytest.skip("jemalloc is not installed")
    assert shared_calls(LD_PRELOAD=f"{jemalloc}:{build}/libfeedshim.so") == 3


def test_moves_under_valgrind(shared_calls, build):
    valgrind = shutil.which("valgrind") or pytest.skip("valgrind is not installed")
    argv = [valgrind, "-q", "--error-exitcode=9", "--read-inline-info=no", build / "loading/moves"]
    assert shared_calls(*argv, FAKECUDA_MEMORY="64M") == 3


def test_moves_in_a_program_with_static_asan(shared_calls, build, tmp_path):
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-o", tmp_path / "moves"]
    compiler += ["-fsanitize=address", "-static-libasan", "-pthread"]
    if subprocess.run([*compiler, "-xc", "-"], input=b"int main(){}", check=False).returncode:
        pytest.skip("the compiler has no static ASan runtime")
    inputs = [f"-I{SOURCE.parents[2]}/shim", SOURCE, build / "libsupport.a", "-ldl"]
    subprocess.run([*compiler, *inputs], check=True)
    # Some versions of ASan have a memmove of their own, and pass on only the two calls of memcpy.
    assert shared_calls(tmp_path / "moves", ASAN_OPTIONS="detect_leaks=0") in (2, 3)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_no_compiler_makes_memmove_call_itself(name, level):
    compiler = shutil.which(name) or pytest.skip(f"{name} is not installed")
    shim = SOURCE.parents[2] / "shim"
    argv = [compiler, level, "-D_GNU_SOURCE", "-fPIC", f"-I{shim}", "-S", "-o", "-"]
    assembly = subprocess.check_output([*argv, shim / "hooks/memcpy.c"], text=True)
    assert "__memmove_chk" in assembly
    assert not re.search(r"\t(callq?|jmpq?|bl?)\s+\*?mem(cpy|move)\b", assembly)
