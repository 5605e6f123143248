"""`feedshim run --loader-workers` around torchrun, and what the report says."""

import json
import socket

from dataloader_support import CASE_VARIABLES, CASES
from workers_support import assert_left_alone


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_one_of_two_ranks_falls_back(build, launch, torch_python, tmp_path):
    feedshim = [build / "feedshim", "run", "--loader-workers", 2, "--keep", "reports", "--"]
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc_per_node=2"]
    address = ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    job = launch(
        [*feedshim, *torchrun, *address, CASES / "workers_ranks.py"],
        shim=False,
        env=CASE_VARIABLES | {"GLOO_SOCKET_IFNAME": "lo", "TMPDIR": tmp_path},
        cwd=tmp_path,
        timeout=300,
    )
    assert job.returncode == 0, job.stderr
    for rank in range(2):
        result = json.loads((tmp_path / f"result{rank}").read_text())
        assert result == {"is_in_order": True, "sums": [sum(range(64))] * 2}

    reports = [json.loads(path.read_text()) for path in tmp_path.glob("reports/*/*.json")]
    [[fed], [fallen_back]] = [
        report["loaders"] for report in sorted(reports, key=lambda each: each["rank"])
    ]
    assert (fed["workers"], fed["workers_used"], fed["left_alone"]) == (0, 2, None)
    assert_left_alone(fallen_back, "a fetch changes dataset.fetches")
    assert fallen_back["handed_over"] >= 5
    text = " ".join(job.stderr.split())
    assert "left alone: a fetch changes dataset.fetches" in text
    assert "num_workers=2" in text
