"""The report's verdict and causes for loops whose truth is known.

On a GPU these need the device to themselves. On the fake driver a loaded machine stretches the
loops, so they are judged against what each measured itself, and with more room.
"""

import pytest
from starvation_support import MIB

pytestmark = pytest.mark.both

OBSERVE = {"FEEDSHIM_MODE": "observe"}
STAGING = {"FEEDSHIM_THREADS": 2}


@pytest.fixture
def batch(on_gpu):
    """About 10 ms of pinned copying."""
    return 512 * MIB if on_gpu else 4 * MIB


@pytest.fixture
def assert_true_share(on_gpu):
    def check(run):
        print(f"FIGURE idle share {run.idle_share:.3f}, truth {run.true_idle_share:.3f}")
        assert run.idle_share == pytest.approx(run.true_idle_share, abs=0.03 if on_gpu else 0.15)
        assert sum(run.report["idle_by_cause"].values()) == pytest.approx(run.report["idle_s"])

    return check


@pytest.mark.parametrize("idle_percent", [0, 25, 50, 90])
def test_planted_idle_share(loop, assert_true_share, on_gpu, idle_percent):
    period_us = 40_000
    sleep_us = period_us * idle_percent / 100
    assert_true_share(
        loop(steps=40 if on_gpu else 12, kernel_us=period_us - sleep_us, sleep_us=sleep_us)
    )


def test_a_long_run_is_sampled_less_often_and_as_truly(loop, assert_true_share):
    run = loop(steps=400, kernel_us=20_000, sleep_us=10_000)
    assert run.report["samples"] < 300 * run.report["window_s"]
    assert_true_share(run)


def test_small_download_behind_a_long_kernel(loop):
    run = loop(steps=3, kernel_us=200_000, download=4096, sync=0)
    downloads = run.report["downloads"]
    assert run.report["verdict"] == "gpu_bound"
    assert downloads["queue_wait_s"] > 0.4
    assert downloads["transfer_s"] < 0.01
    assert "overlap_copies" not in run.steps


def test_sleeping_loader(loop):
    run = loop(steps=8, sleep_us=50_000)
    assert (run.report["verdict"], run.main_cause) == ("host_bound", "host_waiting")
    assert run.report["idle_by_cause"]["host_waiting"] == pytest.approx(
        run.truth["slept_s"], rel=0.25
    )
    assert next(iter(run.steps)) == "hide_wait"


def test_python_computes(script):
    run = script("python_computes")
    assert (run.report["verdict"], run.main_cause) == ("host_bound", "host_running")


@pytest.mark.parametrize("apart_us", [0, 4, 30])
def test_tiny_kernels(loop, apart_us):
    steps = 2_000_000 // (4 * apart_us + 2)  # long enough to judge where a launch takes 0.5 us
    run = loop(steps=steps, kernel_us=0, compute_us=apart_us, sync=0)
    launch_us = run.truth["window_s"] / steps * 1e6
    print(f"FIGURE idle share {run.idle_share:.3f}, {launch_us:.1f} us a launch")
    assert (run.report["verdict"], run.main_cause) == ("host_bound", "host_running")
    assert run.report["launches"] == steps


@pytest.mark.gpu_only
def test_short_kernels_with_a_backlog_are_busy(loop):
    assert loop(steps=100_000, kernel_us=7, sync=0).report["verdict"] == "gpu_bound"


def test_pageable_uploads(loop, on_gpu):
    plan = {"steps": 40 if on_gpu else 10, "upload": (256 if on_gpu else 4) * MIB}
    observed = loop(OBSERVE, kernel_us=2000, **plan)
    assert (observed.report["verdict"], observed.main_cause) == ("copy_bound", "upload")
    assert observed.top_site()["where"].startswith("upload_batch+0x")
    estimate = observed.report["effect"]["estimated_idle_saved_s"]
    assert 0 < estimate <= observed.report["idle_s"]
    # The estimate knows real links and cores, so only a GPU can bear it out.
    if on_gpu:
        gain = observed.truth["window_s"] - loop(kernel_us=2000, **plan).truth["window_s"]
        print(f"FIGURE estimated gain {estimate:.3f} s, real gain {gain:.3f} s")
        assert estimate == pytest.approx(gain, rel=0.25)


@pytest.mark.parametrize("streams", ["legacy", "non_blocking", "per_thread"])
def test_pinned_uploads_on_the_compute_stream(loop, assert_true_share, batch, streams):
    kind = {} if streams == "legacy" else {streams: 1}
    run = loop(steps=50, upload=batch, pinned=1, kernel_us=6000, sync=0, **kind)
    assert (run.report["verdict"], run.main_cause) == ("copy_bound", "upload")
    assert "second stream" in run.steps["overlap_copies"]["text"]
    assert "pinned memory" not in run.steps["overlap_copies"]["text"]
    assert_true_share(run)


@pytest.mark.parametrize("streams", ["blocking", "non_blocking"])
def test_prefetcher_hides_its_copies(loop, batch, streams):
    run = loop(
        steps=15, upload=batch, pinned=1, prefetch=1, kernel_us=40_000, sync=0, **{streams: 1}
    )
    assert run.report["verdict"] == "gpu_bound"


@pytest.mark.parametrize("streams", ["blocking", "non_blocking"])
def test_prefetcher_that_cannot_keep_up(loop, batch, streams):
    run = loop(steps=40, upload=batch, pinned=1, prefetch=1, kernel_us=2000, sync=0, **{streams: 1})
    assert (run.report["verdict"], run.main_cause) == ("copy_bound", "upload")


def test_staged_upload_behind_kernels_is_not_starvation(loop, on_gpu):
    run = loop(STAGING, steps=10, upload=(64 if on_gpu else 4) * MIB, kernel_us=60_000, sync=0)
    assert run.report["engine"]["overlapped"]["count"] > 0
    assert run.report["verdict"] == "gpu_bound"
    assert run.report["uploads"]["queue_wait_s"] > 0.1


def test_passed_upload_behind_kernels_is_split(loop, assert_true_share, on_gpu):
    run = loop(OBSERVE, steps=12, upload=(256 if on_gpu else 4) * MIB, kernel_us=40_000, sync=0)
    assert run.report["uploads"]["queue_wait_s"] == pytest.approx(11 * 0.04, rel=0.3)
    assert run.main_cause == "upload"
    assert_true_share(run)


def test_allocation_in_the_loop(loop, on_gpu):
    steps = 10_000 if on_gpu else 2000
    run = loop(steps=steps, allocate=MIB * 4, kernel_us=0, sync=0)
    allocations = run.report["allocations"]["device"]
    assert run.report["verdict"] == "alloc_bound"
    assert (allocations["count"], allocations["frees"]) == (steps + 1, steps)
    assert allocations["seconds"] > run.truth["window_s"] / 2
    assert run.steps["reuse_allocations"]["where"].startswith("run_step+0x")


def test_rare_stall_is_among_the_worst_gaps(loop):
    run = loop(steps=151, kernel_us=2000, sleep_us=100_000, sleep_every=50)
    assert len(run.truth["sleeps_at_s"]) == 3
    for start in run.truth["sleeps_at_s"]:
        gap = min(run.report["gaps"], key=lambda gap: abs(gap["start_s"] - start))
        assert gap["start_s"] == pytest.approx(start, abs=0.04)
        assert 0.07 < gap["length_s"] < 0.2
        assert gap["cause"] == "host_waiting"


@pytest.mark.parametrize(
    "plan",
    [{"graph": 1, "non_blocking": 1}, {"non_blocking": 1}, {"blocking": 1}, {"per_thread": 1}],
    ids="+".join,
)
def test_every_kind_of_launch_is_busy(loop, plan):
    run = loop(steps=4, kernels=4, kernel_us=20_000, sync=0, **plan)
    assert run.report["verdict"] == "gpu_bound"
    assert run.report["window_s"] == pytest.approx(run.truth["window_s"], rel=0.2)


def test_start_up_and_tail_are_apart(loop, on_gpu):
    startup_s, steps = (20, 50) if on_gpu else (1, 3)
    run = loop(startup_us=startup_s * 1e6, steps=steps, kernel_us=100_000, sync=0, tail_us=500_000)
    assert run.report["verdict"] == "gpu_bound"
    assert run.truth["startup_s"] - 0.05 < run.report["startup_s"] < run.truth["startup_s"] + 0.9
    assert run.report["window_s"] == pytest.approx(run.truth["window_s"], abs=0.1)


def test_one_kernel_is_too_short(loop):
    assert loop(steps=1, kernel_us=10).report["verdict"] == "too_short"


@pytest.mark.fake_only
def test_each_device_has_its_own_idle_time(loop):
    run = loop({"FAKECUDA_DEVICES": 2}, devices=2, steps=8, kernel_us=60_000)
    shares = [device["idle_s"] / device["window_s"] for device in run.report["devices"]]
    assert shares == pytest.approx([run.true_idle_share, (1 + run.true_idle_share) / 2], abs=0.15)
    assert run.idle_share == pytest.approx(sum(shares) / 2, abs=0.03)


@pytest.mark.sanitize
def test_measuring_goes_on_across_resets(loop):
    run = loop(OBSERVE, steps=3, non_blocking=1, upload=MIB, kernel_us=50_000, renew=1)
    assert run.report["window_s"] - run.report["idle_s"] > 0.1
    assert run.report["allocations"]["device"]["peak_bytes"] == MIB + 1


@pytest.mark.fake_only
def test_a_driver_that_does_not_answer_gives_no_verdict(loop):
    refusal = {"FAKECUDA_FAIL": "cuStreamQuery", "FAKECUDA_FAIL_CALLER": "libfeedshim"}
    run = loop(refusal, steps=10, sleep_us=20_000)
    assert (run.report["verdict"], run.report["idle_s"]) == ("too_short", 0)
    assert run.report["unmeasured_s"] == pytest.approx(run.report["window_s"])
