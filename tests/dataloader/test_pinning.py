"""With pin_memory=True the copy threads fill the pinned memory, and batches are stock's."""

import pytest
from dataloader_support import assert_handed_over


@pytest.mark.both
def test_batches_are_pinned_as_on_stock_by_the_copy_threads(cases, on_gpu):
    run = cases.same_as_stock(
        "pinning.pinned_batches", on_gpu, env={"FEEDSHIM_THREADS": 3}, starts_cuda=not on_gpu
    )
    assert_handed_over(run)
    assert run.loader["pinned_bytes"] == run.result["bytes"]
    assert run.loader["pin_s"] > 0
    for name, pinned in {"default": [True], "own_method": [True, False]}.items():
        for _, tensors in run.result["seen"][name]:
            assert [is_pinned for _, _, is_pinned in tensors] == pinned


@pytest.mark.both
def test_deterministic_algorithms_fill_no_pinned_batch(cases, on_gpu):
    run = cases.run("pinning.fills_while_pinning", on_gpu, starts_cuda=not on_gpu)
    assert run.result == [[[0, 300_001], [600_002, 900_003]], [0, 0]]
    assert run.loader["pinned_bytes"] == 16 * 300_001


def test_an_error_in_a_batchs_own_method_reaches_the_loop(cases):
    run = cases.same_as_stock("pinning.error_in_own_method")
    assert run.result == ["KeyError: 'cannot pin'"] * 2
    assert run.loader["handed_over"] == 2


def test_a_program_may_replace_pytorchs_pinning_function(cases):
    run = cases.same_as_stock("pinning.program_replaces_the_pinning_function")
    assert_handed_over(run)
    assert run.loader["pinned_bytes"] == 0


@pytest.mark.gpu_only
def test_pinned_memory_is_not_reused_under_a_queued_upload(cases):
    run = cases.run("pinning.uploads_behind_a_busy_gpu", starts_cuda=False)
    assert run.result == [[list(range(n, n + 4))] * 2 for n in range(0, 200, 4)]
    assert_handed_over(run)
    assert run.loader["pinned_bytes"] == 200 << 22
