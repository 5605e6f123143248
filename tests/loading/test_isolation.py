"""Libraries opened with RTLD_DEEPBIND or dlmopen do not find feedshim's exports by themselves.

Each is opened by a name that needs the caller's RUNPATH or $ORIGIN, which must still count.
"""

import json

import pytest

SEEN = {"capture": "opened\nlaunches 0 0\nend 0\n", "constructor": "new bytes\nopened\n"}
CASES = ["writer", "capture", "constructor", "before_cuda"]


def portable(*values):
    return pytest.param(*values, marks=pytest.mark.portable)


@pytest.fixture
def run(launch, build, tmp_path):
    """run(how, library, case) -> (stdout, warnings, report) of a run that matched stock."""

    def run(*arguments, also_preloaded=()):
        argv, report = [build / "loading/isolation", *arguments], tmp_path / "report.json"
        env = {"FEEDSHIM_THREADS": 1, "FEEDSHIM_JSON": report, "FEEDSHIM_REPORT": "none"}
        stock, done = (
            launch(argv, env=env | {"LD_PRELOAD": ":".join(map(str, [*shim, *also_preloaded]))})
            for shim in ([], [build / "libfeedshim.so"])
        )
        assert stock.returncode == 0, stock.stderr
        assert (done.returncode, done.stdout) == (0, stock.stdout), done.stderr
        return done.stdout, done.stderr, report.exists() and json.loads(report.read_text())

    return run


def assert_still_overlaps(warnings, report):
    assert (warnings, report["stood_down"]) == ("", None)
    assert report["engine"]["overlapped"]["count"] == 1


@pytest.mark.parametrize(
    ("how", "library", "case"),
    [
        *(("deep_lazy", "lookups.so", case) for case in CASES),
        *(("deep_now", "links.so", case) for case in CASES),
        ("deep_now", "lookups.so", "writer"),
        ("deep_lazy", "dependent.so", "constructor"),
        portable("deep_lazy", "opener.so", "constructor"),
        portable("deep_now_base_namespace", "links.so", "writer"),
    ],
)
def test_a_deep_bound_library_is_hooked(run, how, library, case):
    printed, warnings, report = run(how, library, case)
    assert printed == SEEN.get(case, "opened\nnew bytes\n")
    assert_still_overlaps(warnings, report)


@pytest.mark.parametrize(
    ("how", "library", "case"),
    [
        portable("new_namespace", "lookups.so", "writer"),
        ("new_namespace", "lookups.so", "capture"),
        portable("deep_lazy", "links.so", "constructor"),
        ("deep_now", "bare.so", "writer"),
    ],
)
def test_a_library_that_cannot_be_hooked_makes_feedshim_stand_down(run, how, library, case):
    printed, warnings, report = run(how, library, case)
    assert printed == SEEN.get(case, "opened\nnew bytes\n")
    cause = f"{library} ({'RTLD_DEEPBIND' if 'deep' in how else 'dlmopen'})"
    assert report["stood_down"] == cause
    assert (warnings.count("warning"), cause in warnings) == (1, True)


def test_a_library_from_before_cuda_makes_feedshim_stand_down_when_that_starts(run):
    printed, warnings, _ = run("new_namespace", "lookups.so", "before_cuda")
    assert (printed, warnings.count("lookups.so (dlmopen)")) == ("opened\nnew bytes\n", 1)


def test_a_deep_bound_library_is_not_led_into_another_interposer(run, build):
    interposer = build / "loading/libinterposer.so"
    printed, _, report = run("deep_now", "lookups.so", "writer", also_preloaded=[interposer])
    assert (printed, report["stood_down"]) == ("opened\nnew bytes\n", "lookups.so (RTLD_DEEPBIND)")


@pytest.mark.parametrize(
    ("how", "library"),
    [
        ("deep_now", "$ORIGIN/libnamesake.so"),
        ("deep_now", "libcuda.so.1"),
        ("deep_now", "missing.so"),
        ("lazy", "links.so"),
        ("base_namespace", "bare.so"),
    ],
)
def test_other_libraries_cost_no_speed(run, how, library):
    printed, warnings, report = run(how, library, "nothing")
    assert (printed == "opened\n") == (library != "missing.so")
    assert_still_overlaps(warnings, report)


@pytest.mark.parametrize(
    ("how", "library"), [("new_namespace", "$ORIGIN/libnamesake.so"), ("deep_lazy", "links.so")]
)
def test_nothing_is_said_in_a_process_without_cuda(run, how, library):
    assert run(how, library, "no_cuda") == ("opened\n", "", False)
