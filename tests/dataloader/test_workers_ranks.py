"""`feedshim run --loader-workers` around torchrun, and what the report says."""

import json
import socket

import pytest
from dataloader_support import CASE_VARIABLES, CASES, IS_LONG
from workers_support import assert_left_alone


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_two_ranks(build, launch, python, folder, script):
    """The job, and each rank's result and loaders."""
    feedshim = [build / "feedshim", "run", "--loader-workers", 2, "--keep", "reports", "--"]
    torchrun = [python, "-m", "torch.distributed.run", "--nproc_per_node=2"]
    address = ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    job = launch(
        [*feedshim, *torchrun, *address, CASES / script],
        shim=False,
        env=CASE_VARIABLES | {"GLOO_SOCKET_IFNAME": "lo", "TMPDIR": folder},
        cwd=folder,
        timeout=300,
    )
    assert job.returncode == 0, job.stderr
    results = [json.loads((folder / f"result{rank}").read_text()) for rank in range(2)]
    reports = [json.loads(path.read_text()) for path in folder.glob("reports/*/*.json")]
    return (
        job,
        results,
        [each["loaders"] for each in sorted(reports, key=lambda each: each["rank"])],
    )


def test_ranks_share_no_random_sample_and_one_falls_back(build, launch, torch_python, tmp_path):
    job, results, loaders = run_two_ranks(build, launch, torch_python, tmp_path, "workers_ranks.py")
    assert len({patch for each in results for patch in each.pop("patches")}) == 64
    assert results == [{"is_in_order": True, "sums": [sum(range(64))] * 2}] * 2

    [fed, first], [fallen_back, second] = (
        sorted(each, key=lambda x: x["dataset"]) for each in loaders
    )
    for loader in (fed, first, second):
        assert (loader["workers"], loader["workers_used"], loader["left_alone"]) == (0, 2, None)
    assert_left_alone(fallen_back, "a fetch changes dataset.fetches")
    assert fallen_back["handed_over"] >= 5
    assert "num_workers=2" in " ".join(job.stderr.split())


@pytest.mark.skipif(not IS_LONG, reason="under `make test-long`")
def test_ranks_under_lightning(build, launch, frameworks_python, tmp_path):
    script = "workers_lightning_ranks.py"
    _, results, loaders = run_two_ranks(build, launch, frameworks_python, tmp_path, script)
    assert len({patch for each in results for patch in each["patches"]}) == 2 * 64 * 3
    assert [(each["workers_used"], each["left_alone"]) for [each] in loaders] == [(2, None)] * 2
