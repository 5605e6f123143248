"""Files that are read and decoded ahead give what stock reads at the call."""

import pytest
from dataloader_support import IS_LONG
from fetch_checks import assert_ran, needs_two_cpus, shares

pytestmark = needs_two_cpus
SEEDS = range(30 if IS_LONG else 1)
LAYOUTS = ["list", "rows", "array", "records", "numbers", "index", "masks", "nested"]
READERS = ["pillow", "folder", pytest.param("cv2", marks=pytest.mark.needs("cv2"))]


@pytest.mark.parametrize(
    "layout", [*LAYOUTS, pytest.param("frame", marks=pytest.mark.needs("pandas"))]
)
def test_paths_are_learnt(fetches, layout):
    run = fetches.same_as_stock("files.laid_out", layout, shuffle=layout != "rows")
    assert_ran(run, decode_ahead=0.9)


@pytest.mark.parametrize("sampler", ["random", "sequential", "subset", "distributed"])
def test_the_next_batch_is_foreseen_without_moving_the_sampler(fetches, sampler):
    assert_ran(fetches.same_as_stock("files.sampled", sampler), decode_ahead=0.9)


@pytest.mark.parametrize("habit", ["tiny", "draft", "size"])
def test_nothing_is_decoded_ahead_in_vain(fetches, habit):
    run = fetches.same_as_stock("files.in_vain", habit)
    assert "read_ahead" in shares(run) or not run.loader["ahead_cpu_s"]


@pytest.mark.any_version
@pytest.mark.parametrize("place", ["attribute", "table", "class", "module"])
def test_an_open_that_the_dataset_keeps_is_still_pythons(fetches, place):
    assert fetches.same_as_stock("files.kept_open", place).result == [[True] * 4] * 2


@pytest.mark.any_version
@pytest.mark.parametrize("place", ["attribute", "default"])
def test_an_open_that_the_datasets_helper_keeps_is_still_pythons(fetches, place):
    assert fetches.same_as_stock("files.open_kept_by_a_helper", place).result == [[True] * 4] * 2


@pytest.mark.any_version
def test_the_search_for_open_runs_no_code_of_the_programs(fetches):
    assert fetches.same_as_stock("files.objects_that_notice_a_look").result[1] == []


@pytest.mark.any_version
@pytest.mark.parametrize("place", ["closure", "partial", "slot", "set"])
def test_an_open_that_is_kept_outside_a_dictionary_is_still_pythons(fetches, place):
    assert fetches.same_as_stock("files.wrapped_open", place).result == [[True] * 4] * 2


@pytest.mark.needs("cv2")
def test_the_fetching_thread_shares_opencvs_work_and_the_others_is_counted(fetches):
    run = fetches.same_as_stock("files.slow_decodes", starts_cuda=False)
    assert 0.1 < shares(run)["decode_ahead"] < 0.8
    assert run.loader["ahead_cpu_s"] > run.loader["fetch_cpu_s"] / 10


def test_short_epochs_start_no_thread(fetches):
    run = fetches.same_as_stock("files.short_epochs")
    assert 0 < run.loader["samples_decode_ahead"] <= 2 * 16
    assert run.loader["samples_resize"] == 4 * 16


def test_short_epochs_take_no_shortcut_in_new_workers(fetches):
    run = fetches.same_as_stock("files.short_epochs", num_workers=1)
    assert (run.loader["samples"], run.loader["samples_resize"]) == (4 * 16, 2 * 16)


def test_an_epoch_of_few_heavy_samples_is_not_short(fetches):
    run = fetches.run("files.short_epochs", 0.016, num_workers=1)
    assert run.loader["samples_resize"] == 4 * 16


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("allows_truncated", [False, True])
@pytest.mark.any_version
def test_damaged_and_rewritten_files_in_pillow(fetches, allows_truncated, seed):
    run = fetches.same_as_stock("files.odd_files", seed, allows_truncated)
    assert shares(run)["decode_ahead"] > 0.2
    assert "differs" not in (run.loader["shortcut_off"] or "")


@pytest.mark.needs("cv2")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", [[], [-1]])
def test_damaged_and_rewritten_files_in_opencv(fetches, flags, seed):
    run = fetches.same_as_stock("files.odd_files_in_opencv", seed, flags)
    assert_ran(run, decode_ahead=0.01)
    assert any(not line.startswith("file") for line in run.result[1])


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}])
@pytest.mark.any_version
def test_an_image_folder(fetches, options):
    run = fetches.same_as_stock("files.image_folder", **options)
    assert "shortcuts, by share of samples: decoded ahead" in run.output
    assert run.loader["ahead_cpu_s"] > 0
    assert_ran(run, decode_ahead=0.8, resize=0.9, to_tensor=0.9, stack=0.6)


def test_an_image_folder_in_a_spawned_worker(fetches):
    options = {"num_workers": 1, "multiprocessing_context": "spawn", "persistent_workers": True}
    run = fetches.run("files.image_folder", **options)
    forked = fetches.run(
        "files.image_folder", stock=True, **options | {"multiprocessing_context": "fork"}
    )
    assert run.result == forked.result
    assert_ran(run, decode_ahead=0.8, resize=0.9, to_tensor=0.9, stack=0.6)


def test_an_image_folder_in_an_added_worker(fetches):
    added = {"FEEDSHIM_LOADER_WORKERS": 1}
    run = fetches.run("files.image_folder", env=added)
    assert (
        run.result
        == fetches.run("files.image_folder", env=added | {"FEEDSHIM_FETCH": "off"}).result
    )
    assert (run.loader["workers_used"], run.loader["left_alone"]) == (1, None)
    assert_ran(run, decode_ahead=0.7, resize=0.9, to_tensor=0.9, stack=0.6)


@pytest.mark.needs("pandas")
def test_learning_the_paths_changes_nothing_that_added_workers_would_notice(fetches):
    run = fetches.run("files.laid_out", "frame", env={"FEEDSHIM_LOADER_WORKERS": 1})
    assert run.loader["left_alone"] is None
    assert_ran(run, decode_ahead=0.7)


def test_an_image_folder_with_damaged_and_rewritten_files(fetches):
    run = fetches.same_as_stock("files.image_folder", is_damaged=True)
    assert "truncated" in run.result[2][0]
    assert shares(run)["decode_ahead"] > 0.5


def test_the_programs_code_in_an_image_folder_gets_finished_results(fetches):
    assert shares(fetches.same_as_stock("files.watched_folder"))["decode_ahead"] > 0.8


@pytest.mark.parametrize("name", ["Compose", "open", "stack", "decoder"])
def test_an_image_folder_whose_calls_are_patched_in_mid_epoch(fetches, name):
    assert "decode_ahead" in shares(fetches.same_as_stock("files.patched_folder", name))


def test_a_pipe_is_not_read_ahead(fetches):
    assert_ran(fetches.same_as_stock("files.pipe_among_the_files"), decode_ahead=0.8)


def test_reading_ahead_starts_when_fetches_wait_and_stops_if_they_still_do(fetches):
    run = fetches.same_as_stock("files.arrays", 0.003)
    assert shares(run)["read_ahead"] >= 4 / 12
    assert shares(run)["read_ahead"] <= 9 / 12


@pytest.mark.parametrize("reader", READERS)
def test_a_forked_child_goes_on_with_the_iterator(fetches, reader):
    run = fetches.same_as_stock("upsets.forks", reader)
    assert len(run.result[2]) >= 2
    assert "decode_ahead" in shares(run)


@pytest.mark.parametrize("reader", READERS)
def test_errors_from_signal_handlers_reach_the_loop(fetches, reader):
    run = fetches.run("upsets.interruptions", reader)
    assert run.result == {"raised": 20, "caught": 20}, run.output
    assert "decode_ahead" in shares(run)


def test_loaders_on_several_threads(fetches):
    assert "to_tensor" in shares(fetches.same_as_stock("upsets.two_threads"))


@pytest.mark.parametrize(
    "case", ["one_iterator_on_two_threads", "image_loaded_in_mid_call", "image_in_a_traceback"]
)
def test_upsets_within_a_fetch(fetches, case):
    assert "decode_ahead" in shares(fetches.same_as_stock(f"upsets.{case}"))


def test_a_loader_inside_a_fetch(fetches):
    assert "to_tensor" in shares(fetches.same_as_stock("upsets.loader_in_a_fetch"))


@pytest.mark.parametrize("reader", READERS)
def test_threads_and_memory_end_with_the_iterator(fetches, reader):
    during, after, has_same_descriptors, mappings = fetches.run(
        "upsets.all_ends_with_the_iterator", reader
    ).result
    assert during > 0
    assert (after, has_same_descriptors, mappings) == (0, True, 0)


@pytest.mark.needs("cv2")
def test_the_interpreter_exits_while_opencv_decodes(fetches):
    run = fetches.run(
        "upsets.exits_in_mid_epoch", "cv2", finalises=True, env={"FEEDSHIM_REPORT": "none"}
    )
    assert (run.result, run.output) == (32, "")
