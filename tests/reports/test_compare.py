"""feedshim compare: the threshold and the exit status."""

import json

import pytest
from made_reports import LOADER, UPLOAD, make_report, write_reports

pytestmark = pytest.mark.sanitize


@pytest.fixture
def compare(feedshim, tmp_path):
    """Compares a 10 s job that idles for 2 s with one whose two ranks look like this."""

    def run(idle_s, window_s, *flags, status, **more):
        before = [make_report(rank, {UPLOAD: 2}) for rank in range(2)]
        after = [make_report(rank, {LOADER: idle_s}, window_s, **more) for rank in range(2)]
        folders = write_reports(tmp_path / "a", before), write_reports(tmp_path / "b", after)
        return feedshim("compare", *flags, *folders, status=status)

    return run


@pytest.mark.parametrize(
    ("idle_s", "window_s", "flags", "status", "line"),
    [
        (0, 8, [], 0, "pass: time -20.0%"),
        (2.5, 10.5, [], 0, "pass: time +5.0%"),
        (2.6, 10.6, [], 1, "FAIL: time +6.0%"),
        (2.6, 10.6, ["--threshold", "7.5 %"], 0, "pass: time +6.0%"),
        (1, 9, ["--threshold", "-20"], 1, "FAIL: time -10.0%"),
        (20, 100, ["--metric", "idle"], 0, "pass: idle share +0.0 points"),
        (3, 10, ["--metric=idle"], 1, "FAIL: idle share +10.0 points"),
    ],
)
def test_threshold(compare, idle_s, window_s, flags, status, line):
    assert line in compare(idle_s, window_s, *flags, status=status).stdout


def test_json(compare):
    result = json.loads(compare(4, 12, "--json", status=1).stdout)
    assert (result["passed"], result["change"]) == (False, 20)
    assert result["after"] == {"verdict": "host_bound", "window_s": 12, "idle_s": 4}


def test_a_killed_run_does_not_pass_as_faster(compare):
    assert "killed" in compare(1, 5, status=2, complete=False).stderr
    compare(1, 5, "--metric", "idle", status=0, complete=False)


def test_a_run_without_kernels_or_with_a_bad_file_is_refused(compare, tmp_path):
    assert "too short" in compare(0, 0, status=2).stderr
    (tmp_path / "b" / "cut.json").write_text("{")
    assert "cut.json: truncated" in compare(2, 10, status=2).stderr


def test_different_work_is_pointed_out(compare):
    assert "launch counts differ" in compare(1, 5, status=0, launches=25000).stdout


@pytest.mark.parametrize(
    "flag", ["--threshold=nan", "--threshold=", "--threshold=2,5", "--metric=x"]
)
def test_bad_values(compare, flag):
    assert flag.split("=")[0] + " takes" in compare(2, 10, flag, status=2).stderr
