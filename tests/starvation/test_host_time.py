"""Where the host's time goes in Python: the line, the functions under it, and the named tasks."""

import shutil
import sys

import pytest
from starvation_support import PROGRAMS, PYTHONS, SIMULATED_MACHINE, lines_with, script_variables

PROGRAM = PROGRAMS / "host_time.py"
each_python = pytest.mark.parametrize("python", PYTHONS)
pytestmark = pytest.mark.both


@pytest.fixture
def case(measure, build):
    def run(python, name, program=PROGRAM):
        return measure([python, program, name], SIMULATED_MACHINE | script_variables(build))

    return run


@each_python
def test_library_functions_are_ranked_by_their_own_time(case, python):
    run = case(python, "under_a_framework")
    site = run.top_site("host_running")
    assert site["where"] in lines_with(PROGRAM, "tag: train")
    assert site["idle_s"] > 0.85 * run.report["idle_by_cause"]["host_running"]
    times = {entry["name"]: entry["idle_s"] for entry in run.report["host_functions"]}
    assert max(times, key=times.get) == "tokenise (framework.py)"
    assert 0 < times["collate (framework.py)"] < times["tokenise (framework.py)"]
    assert run.report["host_functions"][0]["where"] == site["where"]


@each_python
def test_the_thread_that_feeds_is_blamed(case, python):
    run = case(python, "on_another_thread")
    assert run.top_site("host_waiting")["where"] in lines_with(PROGRAM, "tag: loader")
    assert run.top_site("sync")["where"] in lines_with(PROGRAM, "tag: item")


@each_python
def test_a_native_thread_works_for_the_line_that_waits(case, python):
    run = case(python, "backward")
    site = run.top_site("host_waiting")
    assert site["where"] in lines_with(PROGRAM, "tag: backward")
    assert site["idle_s"] > 0.75 * run.report["idle_by_cause"]["host_waiting"]
    names = {entry["name"] for entry in run.report["host_functions"][:2]}
    assert names == {"hook (framework.py)", "backward (framework.py)"}


@each_python
def test_short_lived_threads_are_seen_before_they_call_cuda(case, python):
    run = case(python, "thread_per_request")
    assert run.main_cause == "host_running"
    assert run.top_site()["where"] in lines_with(PROGRAM, "tag: compute")


@each_python
@pytest.mark.parametrize(
    ("name", "task", "text", "tag", "action"),
    [
        ("collector", "garbage_collection", "garbage collection", "tag: collect", "freeze_heap"),
        ("gil_is_taken", "gil_wait", "waiting for the GIL", "tag: launch", "free_gil"),
    ],
)
def test_interpreter_tasks_are_named(case, python, name, task, text, tag, action):
    report = case(python, name).report
    assert report["tasks"][task]["where"] in lines_with(PROGRAM, tag)
    assert report["host_functions"][0]["name"] == text
    shares = {key: entry["idle_s"] / report["idle_s"] for key, entry in report["tasks"].items()}
    assert shares.pop(task) > 0.4
    assert max(shares.values()) < 0.05
    assert report["next_steps"][0]["action"] == action


@each_python
def test_any_path_is_read_as_it_is(case, python, tmp_path):
    program = tmp_path / "\u00e9 \u6f22 \U0001f642" / "train.py"
    program.parent.mkdir()
    shutil.copy(PROGRAM, program)
    run = case(python, "on_another_thread", program)
    assert run.top_site("host_waiting")["where"] in lines_with(program, "tag: loader")


@each_python
def test_lines_are_exact_in_a_long_file(case, python, tmp_path):
    """Its table of lines takes several reads, and has long jumps in both directions."""
    wait = "framework.wait_for_batch(  # tag: wait\n" + "\n" * 300 + "    0.1)\n"
    filler = "x = [len(str(x)) for x in range(2)] and 1 + 2\n" * 400 + "\n" * 5000
    launch = "framework.launch(10)\n"
    program = tmp_path / "long.py"
    program.write_text(
        f"import framework\nframework.start()\n{launch}{(wait + filler) * 3}{launch}"
    )
    sites = case(python, "", program).report["sites"]
    assert {s["where"] for s in sites if s["idle_s"] > 0.05} == lines_with(program, "tag: wait")


def test_warm_up_is_left_out_of_steady_times(case):
    report = case(PYTHONS[0], "warms_up").report
    [warm_up], [steady] = (
        [s for s in report["sites"] if s["where"] in lines_with(PROGRAM, tag) and s["idle_s"] > 0.2]
        for tag in ("tag: warm-up", "tag: steady")
    )
    assert warm_up["steady_idle_s"] < 0.1 * warm_up["idle_s"]
    assert steady["steady_idle_s"] == pytest.approx(
        report["steady"]["idle_by_cause"]["host_waiting"], rel=0.3
    )


def test_pytorch_compiling_saving_and_loading_are_named(measure, build, torch_python):
    program = PROGRAMS / "torch_tasks.py"
    report = measure([torch_python, program], script_variables(build), timeout=180).report
    assert report["tasks"]["compilation"]["where"] in lines_with(program, "tag: compile")
    assert report["tasks"]["checkpoint"]["where"] in lines_with(program, "tag: save")
    assert report["tasks"]["checkpoint"]["idle_s"] > 0.15
    assert report["tasks"]["loading"]["where"] in lines_with(program, "tag: load")
    forward = lines_with(program, "tag: forward")
    names = [entry["name"] for entry in report["host_functions"] if entry["where"] in forward]
    assert any(name.endswith("forward (torch/nn/modules/linear.py)") for name in names[:2])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="functions are named without their class")
def test_a_name_that_is_cut_has_a_mark(script):
    # The longest comes first. The sampler may also catch the program in a brief call.
    function = script("long_name").report["host_functions"][0]
    assert function["name"].startswith("...")
    assert function["name"].endswith("Model.convert_every_sample_to_tensors_and_pad (framework.py)")
