"""The advice for loops without a DataLoader, and loops that tempt the report into wrong advice."""

import re

import pytest
from starvation_support import SCRIPT, lines_with

pytestmark = pytest.mark.both


def test_a_wait_inside_a_library_is_not_the_users_to_remove(script):
    run = script("library_waits_in_loop")
    assert run.top_site("sync")["library"].endswith("site-packages/framework.py")
    assert run.report["sync"]["idle_after_s"] > 0.1
    assert "remove_syncs" not in run.steps


@pytest.mark.parametrize(
    ("name", "action", "tag"),
    [("slow_loader", "hide_wait", "loader"), ("python_computes", "move_cpu_work", "compute")],
)
def test_without_a_dataloader_the_line_is_named_and_no_workers_are_advised(
    script, name, action, tag
):
    run = script(name)
    assert run.idle_share > 0.5
    assert run.report["diagnosis"]["kind"] == "none"
    assert run.steps[action]["where"] in lines_with(SCRIPT, f"tag: {tag}")
    assert "num_workers" not in run.text


def test_a_rank_blocked_in_mpi_is_told_so(measure, build):
    ranks = {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}
    run = measure([build / "starvation/shapes", "mpi"], ranks)
    assert (run.report["diagnosis"]["kind"], list(run.steps)) == ("other_ranks", ["balance_ranks"])
    assert "exchange" in run.report["diagnosis"]["where"]


def test_many_small_kernels_are_told_from_cpu_work_between_them(script):
    step = script("small_kernels").report["next_steps"][0]
    assert (step["action"], step["bound"]) == ("launch_less", "at_most")
    step = script("small_kernels_and_cpu_work").report["next_steps"][0]
    assert step["action"] == "move_cpu_work"
    assert step["where"] in lines_with(SCRIPT, "tag: sum")


@pytest.mark.fake_only
def test_offloading_is_told_that_the_same_bytes_move_again(script):
    step = script("offload").steps["copy_less"]
    assert "there and back" in step["text"]
    assert "times what the GPU ever held" in step["fact"]


@pytest.mark.fake_only
def test_a_run_that_only_loads_a_model_gets_its_time_and_rate(script):
    run = script("load_model")
    load = run.report["model_load"]
    assert load["bytes"] == 16 << 20
    assert load["seconds"] - load["copy_s"] == pytest.approx(0.15, rel=0.5)
    assert re.search(r"mostly loads a model: 16.0 MiB took \d+ ms \([\d.]+ MB/s\)", run.text)
