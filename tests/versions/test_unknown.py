"""A function that feedshim does not know makes it stand down when it is called, and no sooner."""

import pytest

FUTURE = {"FAKECUDA_VERSION": 99000}


def assert_stood_down(errors, report, name):
    [warning] = [line for line in errors.splitlines() if "feedshim: warning:" in line]
    assert name in warning
    assert report["stood_down"].startswith(name)
    assert f"stood down at {name}" in " ".join(errors.split())


@pytest.mark.parametrize(
    ("program", "symbol", "route"),
    [
        pytest.param("unknown", "cuLaunchHostFunc_future", "lookup", marks=pytest.mark.sanitize),
        ("unknown", "cuLaunchHostFunc_future", "dlsym"),
        ("unknown", "cuFutureWorkAsync", "lookup"),
        ("unknown", "cuFutureWorkAsync", "default"),
        ("unknown", "cuFutureWorkAsync", "next"),
        ("unknown", "cuFutureWorkAsync", "linked"),
        ("unknown_sealed", "cuFutureWorkAsync", "linked"),
        ("unknown", "cuLaunchHostFunc_future", "pointer"),
        pytest.param("unknown", "cuFutureWorkAsync", "plugin", marks=pytest.mark.sanitize),
    ],
)
def test_an_unknown_writer_is_met_by_every_route(like_stock, build, program, symbol, route):
    route = build / "versions/plugin.so" if route == "plugin" else route
    printed, errors, report = like_stock(program, symbol, route, env=FUTURE)
    assert printed == "new bytes\n"
    assert report["engine"]["overlapped"]["count"] == report["uploads"]["staged_count"] == 1
    assert_stood_down(errors, report, symbol.partition("_")[0])


@pytest.mark.parametrize("route", ["lookup", "dlsym", "linked"])
def test_an_unknown_capture_survives(like_stock, route):
    printed, errors, report = like_stock("unknown", "capture", route, env=FUTURE)
    assert printed == "launches 0 0\nend 0\n"
    assert_stood_down(errors, report, "cuStreamBeginCapture")


def test_an_unknown_form_is_told_apart_behind_a_thin_loader(like_stock, thin_loader, build):
    env = FUTURE | thin_loader(build / "fakecuda/libcuda.so.1")
    printed, errors, report = like_stock("unknown", "cuLaunchHostFunc", "lookup", env=env)
    assert (printed, report["engine"]["overlapped"]["count"]) == ("new bytes\n", 1)
    assert_stood_down(errors, report, "cuLaunchHostFunc")


@pytest.mark.sanitize
def test_standing_down_does_not_wait_for_a_copy_that_waits_for_the_call(like_stock):
    printed, errors, report = like_stock("unknown", "release", "lookup", env=FUTURE)
    assert printed == "released\n"
    assert_stood_down(errors, report, "cuFutureWorkAsync")


@pytest.mark.sanitize
def test_an_unknown_writer_is_met_in_a_plugins_constructor(like_stock, build):
    plugin = build / "versions/lone.so"
    printed, errors, report = like_stock("unknown", "constructor", plugin, env=FUTURE)
    assert printed == "new bytes\n"
    assert_stood_down(errors, report, "cuFutureWorkAsync")


def test_examining_a_plugin_keeps_the_order_of_constructors(like_stock, build):
    plugin = build / "versions/plugin.so"
    printed, _, _ = like_stock("unknown", "cuFutureWorkAsync", plugin, env=FUTURE)
    assert "constructed too early" not in printed


@pytest.mark.sanitize
def test_a_child_forked_during_a_look_up_can_open_a_library(like_stock, build):
    printed, _, _ = like_stock("unknown", "fork", build / "versions/base.so", env=FUTURE)
    assert printed == "status 0\n"


def test_an_unknown_function_that_only_asks_costs_nothing(like_stock):
    _, errors, report = like_stock("unknown", "ask", "lookup", env=FUTURE)
    assert "warning" not in errors
    assert (report["stood_down"], report["engine"]["overlapped"]["count"]) == (None, 1)


@pytest.mark.parametrize("holding", ["idle", pytest.param("busy", marks=pytest.mark.sanitize)])
@pytest.mark.parametrize("cache", ["0", "64M"])
def test_standing_down_gives_device_memory_back(like_stock, holding, cache):
    env = FUTURE | {"FEEDSHIM_ALLOC_CACHE": cache}
    printed, _, report = like_stock("unknown", "allocate", holding, env=env)
    assert printed == "allocation 0\n"
    assert report["own_memory"]["device_staging"]["peak_bytes"] > 0


@pytest.mark.parametrize("feedshim_first", [True, False])
def test_another_interposer_hides_a_writer_only_from_behind(launch, build, feedshim_first):
    order = [build / "libfeedshim.so", build / "versions/interposer.so"]
    preload = ":".join(map(str, order if feedshim_first else reversed(order)))
    argv = [build / "versions/newest", "cuLaunchHostFunc_v2", "linked"]
    done = launch(argv, env={"LD_PRELOAD": preload, "FEEDSHIM_THREADS": 1})
    assert done.stdout == "new bytes\n"
    assert ("feedshim: warning" in done.stderr) == feedshim_first


def test_mode_off_says_nothing(launch, build):
    argv = [build / "versions/unknown", "capture", "lookup"]
    done = launch(argv, env=FUTURE | {"FEEDSHIM_MODE": "off"})
    assert (done.returncode, done.stderr) == (0, "")
