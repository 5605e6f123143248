"""Jobs whose sums outgrow 64 bits, and files at and beyond the size of any real report."""

import json
import resource

import pytest
from made_reports import FIXTURE, LOADER, make_report, write_reports

DAY_S = 86400


def memory_cap(size):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def long_rank(rank, days):
    window_s = days * DAY_S
    moved = window_s * 10**9
    staged = {"count": window_s, "bytes": moved, "timed_bytes": moved, "transfer_s": window_s / 20}
    uploads = {"by_class": {"staged": staged}}
    return make_report(rank, {LOADER: 0.87 * window_s}, window_s, uploads=uploads, timeline={})


@pytest.mark.parametrize(("ranks", "days"), [(1024, 12), (2048, 120)])
def test_a_long_job_adds_up_and_reads_back(feedshim, merged, screen, tmp_path, ranks, days):
    folder = write_reports(tmp_path / "job", (long_rank(rank, days) for rank in range(ranks)))
    saved = tmp_path / "job.json"
    saved.write_text(feedshim("report", "--json", folder).stdout)
    for job in [json.loads(saved.read_text()), merged(saved)]:
        assert job["process_count"] == ranks
        assert job["window_s"] == pytest.approx(ranks * days * DAY_S)
        assert job["idle_s"] == pytest.approx(0.87 * job["window_s"])
        assert job["sites"][0]["idle_s"] == pytest.approx(job["idle_s"])
        assert job["uploads"]["bytes"] == pytest.approx(ranks * days * DAY_S * 10**9)
    assert "GPU idle 87%" in screen(saved)
    result = json.loads(feedshim("compare", "--json", folder, saved).stdout)
    assert result["after"]["window_s"] == pytest.approx(days * DAY_S)
    assert result["change"] == 0

    both = merged(saved, write_reports(tmp_path / "more", [long_rank(ranks, days)]))
    assert both["window_s"] == pytest.approx((ranks + 1) * days * DAY_S)


def test_sums_that_the_first_release_cut_off_still_open(merged, tmp_path):
    cut_off = {"process_count": 8192, "window_s": (2**64 - 1) / 1e9, "launches": 2**64 - 1}
    (tmp_path / "job.json").write_text(json.dumps(json.loads(FIXTURE.read_text()) | cut_off))
    job = merged(tmp_path / "job.json")
    assert {key: job[key] for key in cut_off} == pytest.approx(cut_off)


def test_the_merged_report_of_the_largest_job_opens(feedshim, merged, tmp_path):
    job = merged(FIXTURE)
    job["processes"] = [job["processes"][0] | {"host": "gpu-node-0123.cluster.example"}] * 2**17
    (tmp_path / "job.json").write_text(json.dumps(job, indent=2))
    feedshim("report", tmp_path / "job.json", preexec_fn=memory_cap(10**9))


@pytest.mark.parametrize(
    ("mebibytes", "cap", "message"),
    [
        (63, 10**9, "larger than 32 MiB"),
        (31, 10**9, "more values than any feedshim report has"),
        (4, 10**8, "not enough memory"),
    ],
)
def test_a_file_that_would_fill_the_memory(feedshim, tmp_path, mebibytes, cap, message):
    flat = tmp_path / "flat.json"
    flat.write_text("[" + "{}," * (mebibytes * 2**20 // 3) + "{}]")
    assert message in feedshim("report", flat, status=2, preexec_fn=memory_cap(cap)).stderr
