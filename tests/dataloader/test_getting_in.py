"""The layer starts with CUDA, whenever that is, and keeps out when it is told to or is unsure."""

import json
import sys

import pytest
from dataloader_support import CASE_VARIABLES, CASES, HERE, Run, assert_handed_over

SUMS = [16384.0 * total for total in (1, 5, 9, 13)]


@pytest.mark.parametrize(
    ("flags", "when"),
    [
        ("-I", "before"),
        ("-ES", "torch.utils.data.datapipes"),  # while `import torch` is under way
    ],
)
def test_cuda_may_start_before_pytorch_is_there(launch, torch_python, tmp_path, flags, when):
    folders = launch([torch_python, "-c", "import sys; print(*sys.path, sep='\\n')"], shim=False)
    argv = [torch_python, flags, CASES / "getting_in.py", when, *folders.stdout.split("\n")]
    report = tmp_path / "report.json"
    done = launch(argv, env=CASE_VARIABLES | {"FEEDSHIM_JSON": report}, timeout=300, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{SUMS}\n"), done.stderr
    assert_handed_over(Run(0, None, json.loads(report.read_text()), done.stderr))


def test_cuda_may_start_on_another_thread(cases):
    run = cases.run("getting_in.cuda_starts_on_another_thread", starts_cuda=False)
    assert run.result == SUMS
    assert_handed_over(run)


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_that_are_older_than_cuda_are_measured_and_the_entry_says_so(cases, persistent):
    run = cases.same_as_stock(
        "getting_in.iterator_is_older_than_cuda", persistent, starts_cuda=False
    )
    assert sum(each["batches"] for each in run.loaders) == 24
    assert "before the program first used CUDA" in run.loaders[0]["left_alone"]
    assert sum(each["handed_over"] for each in run.loaders) == (0 if persistent else 12)


def test_nothing_starts_without_cuda_or_when_switched_off(cases):
    without_cuda = cases.run("getting_in.traces", starts_cuda=False)
    assert without_cuda.report is None
    assert (without_cuda.result["module"], without_cuda.result["batches"]) == (False, SUMS)
    off = cases.run("getting_in.traces", env={"FEEDSHIM_LOADER": "off"})
    assert off.result == without_cuda.result
    assert off.report is None or off.loaders == []
    on = cases.run("getting_in.traces")
    assert (on.result["module"], on.result["hook"]) == (True, "_feedshim.hooks")


def test_the_layer_gives_no_warning(cases):
    run = cases.same_as_stock("getting_in.warnings_of_a_loop")
    assert_handed_over(run)


def test_warnings_name_the_modules_and_lines_that_they_do_on_stock(cases):
    run = cases.same_as_stock("getting_in.places_of_warnings")
    assert {"getting_in.py", "dataloader.py"} <= {file for file, _ in run.result}


@pytest.mark.parametrize("variable", ["FEEDSHIM_LOADER", "FEEDSHIM_MODE"])
def test_observing_measures_and_changes_nothing(cases, variable):
    env = {variable: "observe", "FEEDSHIM_LOADER_WORKERS": 4}
    run = cases.same_as_stock("settings.epochs", num_workers=1, env=env)
    counts = [run.loader[key] for key in ("batches", "fetches", "handed_over", "workers_used")]
    assert counts == [24, 24, 0, 1]
    assert "observe" in run.loader["left_alone"]


@pytest.mark.parametrize(
    "change", ["replace_iterator", "wrap_get_iterator", "drop_get_iterator", "bypass_the_loader"]
)
def test_an_iterator_is_served_however_it_is_made(cases, change):
    run = cases.run("getting_in.unexpected_pytorch", change, starts_cuda=False)
    assert run.result == SUMS
    assert_handed_over(run)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("drop_base_iterator", "_BaseDataLoaderIter"),
        ("drop_pinning_module", "pin_memory"),
        ("drop_dlpack", "_from_dlpack"),
        ("look_at_fetched_batches", "do not run PyTorch's own loop"),
        ("replace_pickler", "replaced multiprocessing's pickler"),
        ("wrap_reducer", "changed how PyTorch shares tensors"),
        ("limit_file_size", "ulimit -f"),
    ],
)
def test_an_unexpected_pytorch_runs_as_stock_and_the_report_says_why(cases, change, reason):
    run = cases.run("getting_in.unexpected_pytorch", change, starts_cuda=False)
    assert (run.result, run.loader["handed_over"]) == (SUMS, 0)
    assert reason in run.loader["left_alone"]


def test_torch_compile_around_the_loop_compiles_what_it_does_on_stock(cases):
    run = cases.same_as_stock("getting_in.compiled_loop", timeout=300)
    assert sum(each["handed_over"] for each in run.loaders) == 8


READ_FRAMES = """
import gc, runpy, sys
current_frames = runpy.run_path(sys.argv[1])["_current_frames"]
events = []
sys.addaudithook(lambda event, _: event == "sys._current_frames" and events.append(gc.isenabled()))
assert current_frames() and gc.isenabled()
print(events)
"""


def test_python_3_11_never_collects_while_the_sampler_reads_frames(launch):
    frames = HERE.parents[1] / "shim/dataloader/function_sampler.py"
    done = launch([sys.executable, "-c", READ_FRAMES, frames], shim=False)
    assert done.stdout == f"[{sys.version_info[:2] != (3, 11)}]\n", done.stderr


SAMPLE_A_FETCH = """
import gc, runpy, sys, threading, weakref
sampler = runpy.run_path(sys.argv[1])["FunctionSampler"]()
def fetch():
    batch = {0}
    thread = threading.Thread(target=sampler.sample)
    thread.start()
    thread.join()
    return weakref.ref(batch)
gc.set_threshold(0)
print(fetch()(), len(sampler.take()))
"""


def test_a_sample_keeps_no_batch_alive(launch):
    frames = HERE.parents[1] / "shim/dataloader/function_sampler.py"
    done = launch([sys.executable, "-c", SAMPLE_A_FETCH, frames], shim=False)
    assert done.stdout == "None 1\n", done.stderr
