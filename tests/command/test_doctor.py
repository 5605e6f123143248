import os
import pty
import re
import shutil
import sys

import pytest

QUICK = ["doctor", "--size", "8M"]
STAGING = {"FEEDSHIM_THREADS": "2"}


def test_a_working_machine(feedshim, scratch):
    result = feedshim(*QUICK, "--device=1", env=STAGING | {"FAKECUDA_DEVICES": "2"})
    assert (result.returncode, result.stderr) == (0, "")
    labels = [line[:10].strip() for line in result.stdout.splitlines()]
    assert {"Driver", "GPU 0", "GPU 1", "CPUs", "/dev/shm", "upload", "download"} <= set(labels)
    assert int(re.search(r"Hooks +working: (\d+)%", result.stdout)[1]) > 50
    assert "(simulated) on GPU 1, copies of 8 MiB" in result.stdout
    assert "say nothing about a GPU" in result.stdout
    assert "Likely gain" not in result.stdout
    assert not list(scratch.iterdir())


def test_stock_rates_are_measured_without_the_library(feedshim, build, tmp_path):
    """Only calls made by the library fail here, and the user's own report file stays unwritten."""
    env = STAGING | {
        "LD_PRELOAD": build / "libfeedshim.so",
        "FEEDSHIM_JSON": tmp_path / "mine.json",
        "FAKECUDA_FAIL": "cuMemHostAlloc",
        "FAKECUDA_FAIL_CALLER": "libfeedshim",
    }
    assert feedshim(*QUICK, env=env).returncode == 0
    assert not (tmp_path / "mine.json").exists()


def test_it_says_why_copies_were_not_staged(feedshim):
    result = feedshim(*QUICK, env={"FEEDSHIM_MIN_COPY": "1G"})
    assert "working: 0%" in result.stdout
    assert "left to the driver: small" in result.stdout


def test_hooks_that_do_not_take(launch, build, tmp_path):
    (tmp_path / "libfeedshim.so").write_text("not a library")
    result = launch([shutil.copy(build / "feedshim", tmp_path), *QUICK], shim=False)
    assert result.returncode == 1
    assert "DO NOT TAKE" in result.stdout
    assert "GB/s" not in result.stdout.partition("Hooks")[2]


def test_no_driver(feedshim, launch):
    env = {"LD_LIBRARY_PATH": None}
    load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
    if launch(load, shim=False, env=env).returncode == 0:
        pytest.skip("this machine has a driver")
    result = feedshim("doctor", env=env)
    assert (result.returncode, result.stderr) == (1, "")
    (line,) = result.stdout.splitlines()
    assert "no NVIDIA driver" in line


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ([], {"FAKECUDA_DEVICES": "0"}, "cuInit"),
        ([], {"FAKECUDA_MEMORY": "4M"}, "cuMemAlloc"),
        (["--device", "5"], {}, "no such GPU"),
    ],
)
def test_cuda_failures_are_named(feedshim, arguments, env, message):
    result = feedshim(*QUICK, *arguments, env=env)
    assert result.returncode == 1
    assert re.search(f"FAILED without feedshim: .*{message}", result.stdout)


def test_progress_on_a_terminal(feedshim):
    screen, terminal = pty.openpty()
    feedshim(*QUICK, stderr=terminal)
    os.close(terminal)
    assert b"(1 of 2)" in os.read(screen, 4096)
    os.close(screen)
