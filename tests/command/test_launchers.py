"""Real launchers that start several ranks inside one Slurm task."""

import json
import re
import sys
from pathlib import Path

import pytest

JOB = Path(__file__).with_name("launched_job.py")
# As `srun --pty bash` leaves them.
ONE_TASK = {
    "SLURM_JOB_ID": 4711,
    "SLURM_JOB_NAME": "bash",
    "SLURM_NTASKS": 1,
    "SLURM_PROCID": 0,
    "SLURM_LOCALID": 0,
    "SLURM_NODEID": 0,
    "SLURM_STEP_NUM_NODES": 1,
    "SLURM_STEP_TASKS_PER_NODE": 1,
}
ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": 1}


@pytest.mark.parametrize(
    ("launcher", "python"),
    [("lightning", "frameworks_python"), ("spawn", "torch_python"), ("fork", "torch_python")],
)
def test_the_slow_rank_is_named(feedshim, build, tmp_path, request, launcher, python):
    job = [request.getfixturevalue(python), JOB, build / "starvation/libsteps.so", launcher, 1]
    env = ONE_TASK | ON_LOOPBACK
    result = feedshim("run", "--keep=kept", *job, env=env, cwd=tmp_path, timeout=240)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"feedshim: straggler rank (\d+)", result.stderr) == ["1"], result.stderr
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("kept/*/*.json")]
    assert sorted(report["rank"] for report in reports) == [0, 1]


def test_variables_that_are_set_after_cuinit_count(launch, build, tmp_path):
    script = """if True:
        import ctypes, os, sys
        steps = ctypes.CDLL(sys.argv[1])
        steps.steps_init(), steps.steps_load()
        os.environ.update(LOCAL_RANK="0", NODE_RANK="0", WORLD_SIZE="2")
        steps.steps_launch(100)
    """
    report = tmp_path / "report.json"
    argv = [sys.executable, "-c", script, build / "starvation/libsteps.so"]
    assert launch(argv, env={"FEEDSHIM_JSON": report}).returncode == 0
    assert json.loads(report.read_text())["rank"] == 0
