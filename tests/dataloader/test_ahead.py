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
def test_a_pinned_batch_overlaps_a_busy_stream(run, on_gpu):
    assert count(run("behind_a_busy_stream", on_gpu), "overlapped") == 6


@pytest.mark.both
@pytest.mark.parametrize("way", ["at_once", "after_the_next_batch", "by_a_download", "on_a_thread"])
def test_a_loop_may_fill_a_pinned_batch_while_its_upload_waits(run, on_gpu, way):
    assert count(run("filled_while_its_upload_waits", on_gpu, way), "overlapped") == 0


@pytest.mark.both
@pytest.mark.parametrize("way", ["another_stream", "a_later_wait"])
def test_a_trial_speaks_for_its_own_stream_alone(run, on_gpu, way):
    assert count(run("gated_after_a_trial", on_gpu, way), "overlapped") == 0


def test_no_trial_is_passed_where_a_touch_cannot_be_seen(run):
    done = run("filled_while_its_upload_waits", False, "on_a_thread", True)
    if done.result == "no io_uring":
        pytest.skip("needs io_uring")
    assert count(done, "overlapped") == 0


@pytest.mark.both
def test_each_upload_of_the_tried_batch_is_tried(run, on_gpu):
    assert count(run("gated_within_the_tried_batch", on_gpu), "overlapped") == 0


@pytest.mark.both
def test_a_new_stream_inherits_nothing_with_its_handle(run, on_gpu):
    done = run("gated_under_a_reused_handle", on_gpu)
    assert done.result > 0 or on_gpu
    assert count(done, "overlapped") == 0


@pytest.mark.parametrize("is_first_busy", [False, True])
def test_one_gpus_default_stream_does_not_speak_for_anothers(run, is_first_busy):
    assert count(run("gated_on_the_second_gpu", is_first_busy), "overlapped") == 0


@pytest.mark.both
def test_a_trial_stays_due_until_an_upload_finds_work(run, on_gpu):
    assert run("busy_in_every_other_step", on_gpu).result


def test_a_trial_that_finds_no_work_lapses(run):
    assert run("busy_only_once").result == [True, True]


def test_a_trial_can_fall_due_in_the_step_in_which_one_lapsed(run):
    assert run("busy_again_as_a_trial_lapses").result


def test_the_stream_of_a_batchs_largest_upload_earns_the_trust(run):
    assert count(run("tried_on_two_streams"), "overlapped") == 1


@pytest.mark.both
@pytest.mark.parametrize("kind", ["method", "table"])
def test_a_kernel_from_before_the_hand_over_may_write_a_pinned_batch(run, on_gpu, kind):
    assert count(run("written_by_an_earlier_kernel", on_gpu, kind), "overlapped") == 0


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
