"""The next batch goes to the GPU ahead of the loop, and is used only if nothing has touched it."""

import pytest

USED, WASTED = 1, 2

pinned_or_not = pytest.mark.parametrize("pins", [True, False], ids=["pinned", "pageable"])


@pytest.fixture
def run(cases, build):
    def run_case(name, *arguments, env=None, **options):
        variables = {"STEPS_LIBRARY": build / "starvation/libsteps.so", "FEEDSHIM_THREADS": 2}
        return cases.run(
            f"ahead.{name}", *arguments, env=variables | (env or {}), starts_cuda=False, **options
        )

    return run_case


def count(done, event):
    return done.report["engine"][event]["count"]


@pytest.mark.both
@pinned_or_not
def test_a_batch_that_anything_has_written_is_uploaded_anew(run, on_gpu, pins):
    done = run("every_writer", on_gpu, pins)
    assert len(done.result) == (18 if pins else 14)
    for name, outcomes in done.result.items():
        assert USED not in outcomes and outcomes[-1] == WASTED, name
    assert count(done, "uploaded_ahead") >= count(done, "wasted_ahead") / 2 > 0


@pytest.mark.both
def test_a_write_before_the_hand_over_is_seen(run, on_gpu):
    outcomes = run("written_while_it_waits", on_gpu).result
    assert USED not in outcomes and WASTED in outcomes


def test_a_write_that_was_queued_while_pinning_is_waited_for(run):
    assert run("downloads_as_it_is_pinned").result == [True] * 8


def test_nothing_goes_ahead_whose_pages_may_be_registered(run):
    if (used := run("beside_io_uring").result) == "no io_uring":
        pytest.skip("needs io_uring")
    assert used == 0


def test_a_batch_that_is_read_early_is_unpickled_when_asked_for(run):
    done = run("unpickled_when_asked_for")
    assert done.result == [[number + 1, number % 4 == 3] for number in range(40)]
    assert count(done, "uploaded_ahead") > 0


@pytest.mark.parametrize(
    ("pins", "env"), [(False, {}), (True, {}), (False, {"FEEDSHIM_LOADER_WORKERS": 2})]
)
def test_a_loop_that_bypasses_next_keeps_few_batches(run, pins, env):
    assert run("taken_past_next", pin_memory=pins, num_workers=1, env=env).result < 8


@pytest.mark.both
@pinned_or_not
def test_each_tensor_and_slices_of_them_on_any_stream(run, on_gpu, pins):
    done = run("parts_on_two_streams", on_gpu, pins)
    assert done.result == 3
    assert count(done, "uploaded_ahead") > 2 * 3  # a page fault may cost a step its last part


@pytest.mark.parametrize("habit", ["changes", "never_uploads"])
def test_a_loop_that_cannot_gain_soon_stops_paying(run, on_gpu, habit):
    assert 0 < run("habit", on_gpu, habit, 60).result <= 4


@pytest.mark.both
def test_a_pinned_batch_in_a_named_tuple_goes_ahead(run, on_gpu):
    assert run("in_a_named_tuple", on_gpu).result


@pytest.mark.both
@pytest.mark.parametrize("way", ["at_once", "after_the_next_batch", "by_a_download", "on_a_thread"])
def test_a_loop_may_fill_a_pinned_batch_while_its_upload_waits(run, on_gpu, way):
    done = run("filled_while_its_upload_waits", on_gpu, way)
    assert count(done, "overlapped") == 0 < count(done, "wasted_ahead")


@pytest.mark.both
@pytest.mark.parametrize("way", ["a_wait", "another_stream", "a_reused_handle"])
def test_an_idle_stream_says_nothing_of_the_next_upload(run, on_gpu, way):
    done = run("gated_between_two_uploads", on_gpu, way)
    assert count(done, "overlapped") == 0 < count(done, "wasted_ahead")


@pytest.mark.parametrize("obstacle", ["a_gate", "a_write"])
def test_a_pinned_batch_waits_in_vain_only_once(run, obstacle):
    first, *later = run("queries_of_three_uploads", obstacle).result
    assert first > 1 and later == [1, 1]


@pytest.mark.both
@pytest.mark.parametrize("kind", ["method", "table"])
def test_a_kernel_from_before_the_hand_over_may_write_a_pinned_batch(run, on_gpu, kind):
    done = run("written_by_an_earlier_kernel", on_gpu, kind)
    assert count(done, "overlapped") == count(done, "uploaded_ahead") == 0


@pinned_or_not
def test_a_program_that_fills_the_card_gets_all_of_it(run, pins):
    assert run("fills_the_card", pins).result == 0


@pytest.mark.both
@pinned_or_not
def test_a_capture_is_not_spoilt(run, on_gpu, pins):
    assert run("captures_a_graph", on_gpu, pins).result


@pytest.mark.both
@pytest.mark.parametrize(("pins", "persistent"), [(True, True), (False, True), (True, False)])
def test_a_new_epoch_never_gets_the_last_ones_batch(run, on_gpu, pins, persistent):
    assert count(run("breaks", on_gpu, pins, persistent), "uploaded_ahead") >= 6


@pinned_or_not
def test_it_follows_the_loop_to_another_gpu(run, pins):
    assert run("two_gpus", pins).result


@pinned_or_not
def test_the_context_may_end_meanwhile(run, pins):
    assert "misuse" not in run("context_ends", pins).output


@pytest.mark.both
@pytest.mark.parametrize(("pins", "num_workers"), [(False, 0), (True, 1)])
def test_added_workers_batches_go_ahead_too(run, on_gpu, pins, num_workers):
    done = run(
        "written_now_and_then", on_gpu, pins, num_workers, env={"FEEDSHIM_LOADER_WORKERS": 2}
    )
    assert USED not in done.result
    assert (done.loader["workers_used"], done.loader["left_alone"]) == (2, None)


@pytest.mark.parametrize("env", [{"FEEDSHIM_DEVICE_POOL_SIZE": 0}, {"FEEDSHIM_MODE": "observe"}])
def test_it_can_be_turned_off(run, on_gpu, env):
    done = run("plain", on_gpu, False, 12, env=env)
    assert done.result == count(done, "wasted_ahead") == 0
