"""DataLoader batches, which the library reads through a second mapping."""

import pytest
from scenario_runner import UPLOADS, Case, Runner, parametrize

ALIASED = "engine.aliased.count"


# Most depend on the kernel alone, and would show nothing more on a GPU.
@parametrize(
    Case("batch_replaced_at_same_address", {UPLOADS: 4, ALIASED: 3}, eager=True, sanitize=True),
    Case(
        "batch_replaced_at_same_address",
        {ALIASED: 0},
        {"FEEDSHIM_BATCH_ALIAS": "off"},
        "off",
        gpu=False,
    ),
    Case("batch_in_named_file", {ALIASED: 1}, gpu=False),
    Case("batch_uploaded_again", {UPLOADS: 2, ALIASED: 1}, gpu=False),
    Case("batch_spans_two_mappings", {UPLOADS: 1, ALIASED: 0}),
    Case("batch_private", {UPLOADS: 1, ALIASED: 0}, gpu=False),
    Case("batch_read_only", {UPLOADS: 1}, gpu=False),
    Case("batch_locked", {UPLOADS: 1}),
    Case("batch_in_ordinary_file", {UPLOADS: 1, ALIASED: 0}, gpu=False),
    Case("batch_in_other_shared_file", {UPLOADS: 1, ALIASED: 0}, gpu=False),
    Case("batch_then_fork", {ALIASED: 1}),
    Case("batch_without_procmap_query", {UPLOADS: 3, ALIASED: 1}, gpu=False),
)
def test_same_as_stock(request, case):
    Runner(request).compare(case)


@pytest.mark.both
def test_job_that_just_fits_shared_memory_still_fits(request, launch):
    script = 'mount -t tmpfs -o size=8m tmpfs /dev/shm && exec "$@"'
    private_shm = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    trial = launch([*private_shm, "true"], shim=False)
    if trial.returncode != 0:
        pytest.skip(f"needs a mount namespace of its own: {trial.stderr}")
    Runner(request).compare(
        Case("batch_one_at_a_time", {UPLOADS: 4, ALIASED: 0}, prefix=private_shm)
    )
