"""The fake driver exposes the mistakes that the other tests count on it to expose."""

import resource
import signal

import pytest


@pytest.fixture
def probe(build, launch):
    def no_core_file():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run(name, env=None):
        return launch([build / "fakecuda/probe", name], False, env, preexec_fn=no_core_file)

    return run


@pytest.mark.both
@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("pinned_source_changed", 2),
        ("pageable_source_changed", 1),
        ("race_of_legacy_and_blocking", 0b10),
        ("legacy_query_beside_blocking_work", 600),
        ("global_capture_beside_query", 901),
        ("local_capture_beside_query", 0),
    ],
)
def test_answers_as_a_real_driver(probe, name, answer):
    run = probe(name)
    assert (run.stdout, run.stderr) == (f"{answer}\n", "")


def test_unordered_streams_run_in_both_orders(probe):
    assert probe("race_of_unordered_streams", {"FAKECUDA_LATE_US": 100_000}).stdout == f"{0b11}\n"


def test_a_destroyed_handle_is_reused(probe):
    assert probe("handle_is_reused").stdout == "1\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("query_destroyed_stream", "a destroyed stream is used"),
        ("query_event_after_reset", "a destroyed event is used"),
        ("use_before_stream_allocates", "not yet allocated"),
    ],
)
def test_undefined_use_aborts(probe, name, message):
    run = probe(name)
    assert run.returncode == -signal.SIGABRT
    assert message in run.stderr


def test_the_host_cannot_read_device_addresses(probe):
    assert probe("host_reads_device_address").returncode == -signal.SIGSEGV


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"FAKECUDA_FAIL": "cuEventCreate,cuStreamCreate=800"}, "CUDA_ERROR_NOT_PERMITTED"),
        ({"FAKECUDA_HIDE": "cuStreamCreate"}, "CUDA_ERROR_NOT_SUPPORTED"),
        ({"FAKECUDA_DEVICES": 0}, "CUDA_ERROR_NO_DEVICE"),
        ({"FAKECUDA_MEMORY": "1M"}, "CUDA_ERROR_OUT_OF_MEMORY"),
        ({"FAKECUDA_MEMORY": "lots"}, "FAKECUDA_MEMORY=lots is not a number"),
    ],
)
def test_variables_take_effect(probe, env, message):
    assert message in probe("handle_is_reused", env).stderr
