"""NVIDIA's runtimes and cuda-bindings over NVIDIA's driver library, which answers look-ups with no
GPU. tools/deps/cuda.sh fetches them all."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NVIDIA = ROOT / ".deps/cuda"
DRIVER = NVIDIA / "driver/cuda-compat/libcuda.so.1"
FUNCTIONS = (ROOT / "shim/driver/functions.h").read_text()
HOOKED = re.findall(r"X\((cu\w+),", FUNCTIONS.partition("#define DRIVER_CALLED_FUNCTIONS")[0])
REAL = {"LD_LIBRARY_PATH": DRIVER.parent}

RUNTIME = """
import ctypes, sys
print(ctypes.CDLL(sys.argv[1]).cudaGetDeviceCount(ctypes.byref(ctypes.c_int())))
"""
BINDINGS = """
import sys
sys.path.insert(0, sys.argv[1])
from cuda.bindings import driver
print(driver.cuInit(0))
"""
VERSION = """
import ctypes
version = ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
print(version.value)
"""

pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="no real driver: run `make deps`")


@pytest.fixture(scope="module")
def driver_version(launch):
    return int(launch([sys.executable, "-c", VERSION], shim=False, env=REAL).stdout)


@pytest.fixture
def answers(launch, build):
    """answers(requests, ...) -> [request with its codes, hooked symbol or "other", owning file]."""

    def replay(requests, shim, env):
        argv = [build / "loading/lookups", "cuGetProcAddress_v2"]
        done = launch(argv, shim=shim, env=env, input=requests)
        assert (done.returncode, done.stderr) == (0, "")
        return [line.rsplit(" ", 2) for line in done.stdout.splitlines()]

    return replay


def assert_wrapped_and_never_guarded(stock, shimmed):
    assert [(answer, symbol, owner == "libfeedshim.so") for answer, symbol, owner in shimmed] == [
        (answer, symbol, symbol in HOOKED) for answer, symbol, _ in stock
    ]


@pytest.mark.parametrize("client", ["11.8", "12.1", "12.9", "13.0", "13.2", "newest", "bindings"])
def test_a_real_client_loses_nothing(
    launch, like_stock, thin_loader, answers, driver_version, tmp_path, client
):
    if not (NVIDIA / client).exists():
        pytest.skip(f"no .deps/cuda/{client}: run `make deps`")
    argv = [sys.executable, "-c", BINDINGS, NVIDIA / client]
    if client != "bindings":
        argv[2:] = RUNTIME, next((NVIDIA / client).rglob("libcudart.so.*"))
    log = tmp_path / "lookups"
    stock = launch(argv, shim=False, env=thin_loader(DRIVER) | {"THIN_LOG": log})
    done = launch(argv, env=REAL)
    assert (done.returncode, done.stdout, done.stderr) == (0, stock.stdout, "")

    requests = log.read_text()
    expected = answers(requests, False, REAL)
    assert len({symbol for _, symbol, _ in expected} & set(HOOKED)) > 50
    assert_wrapped_and_never_guarded(expected, answers(requests, True, REAL))

    for env in ({"FAKECUDA_VERSION": driver_version}, {}):
        _, errors, report = like_stock("newest", "replay", "lookup", env=env, input=requests)
        assert "warning" not in errors
        assert report["engine"]["overlapped"]["count"] == 1


@pytest.mark.parametrize("loader", ["direct", "thin"])
def test_every_version_of_a_hooked_name_gets_its_own_wrapper(
    answers, thin_loader, driver_version, loader
):
    names = sorted({symbol.partition("_")[0] for symbol in HOOKED})
    versions = [version for version in range(2000, driver_version + 1, 10) if version % 1000 < 100]
    requests = "".join(
        f"{name} {version} {flags}\n"
        for name, version, flags in itertools.product(names, versions, [0, 2])
    )
    stock = answers(requests, False, REAL)
    exported = subprocess.check_output(["nm", "-D", "--defined-only", DRIVER], text=True).split()
    assert {symbol for _, symbol, _ in stock} - {"other", "none"} == set(HOOKED) & set(exported)
    env = REAL if loader == "direct" else thin_loader(DRIVER)
    assert_wrapped_and_never_guarded(stock, answers(requests, True, env))
