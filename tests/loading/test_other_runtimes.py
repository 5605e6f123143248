"""Programs that a preloaded glibc library cannot serve as they are, and the way out for each."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILER = shlex.split(os.environ.get("CC", "cc"))

# Go's runtime ends the process with this system call, so no exit handler runs.
EXIT_AS_GO_DOES = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int __real_main(void);
int __wrap_main(void)
{
    __real_main();
    for (int i = 0; i < 3000 && access(getenv("FEEDSHIM_JSON"), F_OK) != 0; i++)
        usleep(10000);
    return (int)syscall(SYS_exit_group, 0);
}
"""


def build_round_trip(build, program, *flags):
    inputs = [ROOT / "tests/loading/round_trip.c", build / "libsupport.a", "-ldl", "-pthread"]
    subprocess.run([*COMPILER, f"-I{ROOT}/shim", *flags, *inputs, "-o", program], check=True)


def test_a_musl_child_needs_the_preload_removed(launch, tmp_path):
    compiler = shutil.which("musl-gcc") or pytest.skip("musl-gcc is not installed")
    program = tmp_path / "musl"
    subprocess.run([compiler, "-xc", "-", "-o", program], input=b"int main(){}", check=True)
    done = launch([program])
    assert done.returncode == 127
    assert "Error relocating" in done.stderr
    assert launch(["env", "-u", "LD_PRELOAD", program]).returncode == 0


def test_dynamic_asan_must_be_preloaded_first(launch, build, tmp_path):
    runtime = subprocess.check_output([*COMPILER, "-print-file-name=libasan.so"], text=True).strip()
    if not os.path.isabs(runtime) or "clang" in COMPILER[-1]:
        pytest.skip("the compiler does not link ASan dynamically")
    program, report = tmp_path / "round_trip", tmp_path / "report.json"
    build_round_trip(build, program, "-fsanitize=address")
    assert "ASan runtime does not come first" in launch([program]).stderr

    preload = f"{runtime}:{build / 'libfeedshim.so'}"
    env = {"LD_PRELOAD": preload, "FEEDSHIM_JSON": report, "FEEDSHIM_THREADS": 2}
    done = launch([program], env=env)
    assert (done.returncode, done.stdout) == (0, "same\n"), done.stderr
    assert json.loads(report.read_text())["uploads"]["staged_count"] == 1


def test_an_exit_as_in_go_leaves_only_the_last_snapshot(launch, build, tmp_path):
    program, report, source = (tmp_path / name for name in ("program", "report.json", "exit.c"))
    source.write_text(EXIT_AS_GO_DOES)
    build_round_trip(build, program, "-Wl,--wrap=main", source)
    done = launch([program], env={"FEEDSHIM_JSON": report})
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(report.read_text())["complete"] is False
    assert "still running, or killed" in launch([build / "feedshim", "report", report]).stdout
