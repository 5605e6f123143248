"""Sentences of the promise and the contract that no other test bears out."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

START = """
import ctypes as c, resource, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cuda, context, device = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_uint64()
size = c.c_size_t(4 << 20)
host = c.create_string_buffer(size.value)
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(c.byref(device), size) == 0
def upload(source=host, count=size):
    return cuda.cuMemcpyHtoD_v2(device, source, count)
"""
BESIDE_A_SLOW_COPY = """
def other():
    cuda.cuCtxSetCurrent(context)
    stream = c.c_void_p()
    cuda.cuStreamCreate(c.byref(stream), 1)
    for _ in range(4):
        cuda.cuMemcpyHtoDAsync_v2(device, host, size, stream)
thread = threading.Thread(target=other)
thread.start()
while thread.is_alive():
    upload()
"""


@pytest.fixture
def run(launch, tmp_path):
    def run_script(script, shim=True, **env):
        env = {"FEEDSHIM_THREADS": 2, "FEEDSHIM_JSON": tmp_path / "report.json"} | env
        return launch([sys.executable, "-c", START + script], shim=shim, env=env)

    return run_script


@pytest.mark.parametrize(
    ("reason", "script", "env"),
    [
        ("small", "upload()", {"FEEDSHIM_MIN_COPY": "5M"}),
        ("observe", "upload()", {"FEEDSHIM_MODE": "observe"}),
        ("calibration", "for _ in range(20): upload()", {"FEEDSHIM_THREADS": "auto"}),
        ("pool_busy", BESIDE_A_SLOW_COPY, {"FAKECUDA_PINNED_GBPS": 0.1}),
    ],
    ids=lambda value: value if str(value).isidentifier() else "",
)
def test_a_passed_copy_is_counted_under_its_reason(run, tmp_path, reason, script, env):
    done = run(script, **env)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["uploads"]["passed"][reason]["count"]


def test_refused_and_batched_copies_are_not_counted(run, tmp_path):
    script = """
assert upload(count=c.c_size_t(size.value + 1)) == 1
stream = c.c_void_p()
cuda.cuStreamCreate(c.byref(stream), 1)
arrays = [c.byref(value) for value in (device, c.c_uint64(c.addressof(host)), size)]
assert cuda.cuMemcpyBatchAsync_v2(*arrays, c.c_size_t(1), None, None, c.c_size_t(0), stream) == 0
"""
    assert run(script).returncode == 0
    uploads = json.loads((tmp_path / "report.json").read_text())["uploads"]
    assert uploads["staged_count"] == sum(way["count"] for way in uploads["passed"].values()) == 0


@pytest.mark.parametrize("shim", [False, True])
def test_a_bad_host_pointer_ends_the_process(run, shim):
    assert run("upload(c.c_void_p(4096))", shim).returncode == -signal.SIGSEGV


def test_a_weak_reference_gives_error_3_without_a_driver(launch, tmp_path):
    source = b"__attribute__((weak)) int cuInit(int); int main() { return cuInit ? cuInit(0) : 9; }"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    program = tmp_path / "weak"
    subprocess.run(
        [*compiler, "-fPIE", "-pie", "-xc", "-", "-o", program], input=source, check=True
    )
    assert [launch([program], shim=shim).returncode for shim in (False, True)] == [9, 3]
