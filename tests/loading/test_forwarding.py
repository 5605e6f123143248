"""Each hooked function reaches its own variant in the driver, whatever route led to it."""

import itertools
import re
from pathlib import Path

import pytest

FUNCTIONS = (Path(__file__).parents[2] / "shim/driver/functions.h").read_text()
HOOKED = re.findall(r"X\((cu\w+),", FUNCTIONS.partition("#define DRIVER_CALLED_FUNCTIONS")[0])
ENTRIES = ["cuGetProcAddress", "cuGetProcAddress_v2"]
# Each release that changed the ABI of a hooked function, one before all, and one not yet made.
VERSIONS = [
    0,
    2000,
    3020,
    4000,
    7000,
    10000,
    10010,
    11000,
    11030,
    11070,
    12000,
    12080,
    13000,
    13010,
    13050,
    99000,
]

pytestmark = pytest.mark.both


@pytest.fixture
def forward(launch, build):
    """forward(route) -> {symbol: (the file that holds its pointer, how its call arrived)}."""

    def run(route, driver="recorder", shim=True, **env):
        env["LD_LIBRARY_PATH"] = build / "loading" / driver
        done = launch([build / "loading/forwarding", route], shim=shim, env=env)
        assert done.returncode == 0, done.stderr
        rows = map(str.split, done.stdout.splitlines())
        return {symbol: (owner, verdict) for symbol, owner, verdict in rows}

    return run


def unexpected(calls, symbols, expected):
    return {symbol: calls[symbol] for symbol in symbols if calls[symbol] != expected}


@pytest.mark.portable
@pytest.mark.parametrize("route", ["dlsym", "linked", *ENTRIES])
def test_arguments_and_results_pass_whole(forward, route):
    assert not unexpected(forward(route, shim=False), HOOKED, ("libcuda.so.1", "whole"))
    calls = forward(route)
    assert not unexpected(calls, HOOKED, ("libfeedshim.so", "whole"))


@pytest.mark.portable
@pytest.mark.parametrize("mode", ["observe", "off", "eager"])
def test_arguments_pass_whole_in_every_mode(forward, mode):
    calls = forward("cuGetProcAddress_v2", FEEDSHIM_MODE=mode, FEEDSHIM_ALLOC_CACHE="1M")
    assert [symbol for symbol in HOOKED if calls[symbol][1] != "whole"] == []


@pytest.mark.portable
@pytest.mark.parametrize("route", ["dlsym", "linked", "cuGetProcAddress_v2"])
def test_the_driver_looks_up_its_own_names(forward, route):
    stock = forward(route, shim=False, RECORDER_LOOKS_UP="1")
    calls = forward(route, RECORDER_LOOKS_UP="1")
    assert not unexpected(calls, HOOKED, ("libfeedshim.so", "whole"))
    assert int(calls["own_lookups"][1]) == int(stock["own_lookups"][1]) >= 8


@pytest.mark.portable
def test_an_older_driver_is_hooked_as_far_as_it_goes(forward):
    stock = forward("dlsym", "old", shim=False)
    absent = {symbol for symbol in HOOKED if stock[symbol][1] == "absent"}
    assert "cuGetProcAddress_v2" in absent
    calls = forward("dlsym", "old")
    assert not unexpected(calls, absent, ("-", "absent"))
    assert not unexpected(calls, set(HOOKED) - absent, ("libfeedshim.so", "whole"))


@pytest.mark.portable
@pytest.mark.parametrize("route", ["dlsym", *ENTRIES])
def test_a_newer_abi_passes_whole_through_its_guard(forward, route):
    assert forward(route)["cuMemcpyHtoD_v3"] == ("libfeedshim.so", "whole")


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_runtimes_lookups_get_the_drivers_answers(launch, build, entry):
    names = {symbol.partition("_")[0] for symbol in HOOKED}
    others = ["-", "cuDeviceGet", "cuModuleLoadData", "cuNoSuchEntry", "cuMemcpyHtoD_v2"]
    requests = list(itertools.product(sorted(names) + others, VERSIONS, [0, 1, 2]))
    script = "".join(f"{name} {version} {flags}\n" for name, version, flags in requests)

    def replay(shim):
        done = launch([build / "loading/lookups", entry], shim=shim, input=script)
        assert done.returncode == 0, done.stderr
        return [line.rsplit(" ", 2) for line in done.stdout.splitlines()]

    stock = replay(shim=False)
    assert len(stock) == len(requests)
    assert {"cuMemcpyHtoDAsync_v2", "cuMemcpyHtoDAsync_v2_ptsz"} <= {row[1] for row in stock}

    def is_ours(answer, symbol):
        is_future = answer.startswith(("cuLaunchHostFunc 99000", "cuStreamBeginCapture 99000"))
        return symbol in HOOKED or (is_future and symbol == "other")

    expected = [
        [answer, symbol, "libfeedshim.so" if is_ours(answer, symbol) else owner]
        for answer, symbol, owner in stock
    ]
    assert [pair for pair in zip(expected, replay(shim=True)) if pair[0] != pair[1]] == []
