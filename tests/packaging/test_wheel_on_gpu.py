"""A wheel from `make wheel`, in a fresh venv that borrows this Python's PyTorch, on a real GPU.

Takes the wheel from dist/, or from the path in WHEEL. Run with -s to see each report.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu_only

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
LIMIT_S = 90
SLOW_RANK = re.compile(r"feedshim: straggler rank (\d+)")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    wheel = os.environ.get("WHEEL") or max((ROOT / "dist").glob("feedshim-*.whl"), default=None)
    if not wheel:
        pytest.skip("needs a wheel: run `make wheel`, or set WHEEL")
    folder = tmp_path_factory.mktemp("venv")
    python = folder / "bin/python"
    # Debian's Python may lack ensurepip; then this one's pip does the installing.
    has_pip = subprocess.run([sys.executable, "-m", "venv", folder], check=False).returncode == 0
    pip = [python, "-m", "pip"] if has_pip else [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--no-index", wheel], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    ours = [path for path in sys.path if path.endswith("-packages")]
    borrowed = [f"import site; site.addsitedir({path!r})\n" for path in ours]
    (packages / "borrowed.pth").write_text("".join(borrowed))
    return folder


def shown(result):
    print(f"\n$ {' '.join(map(str, result.args))}\n{result.stdout}{result.stderr}", end="")
    print(f"[status {result.returncode}]")
    return result


def test_doctor(venv, launch):
    result = shown(launch([venv / "bin/feedshim", "doctor"], shim=False))
    assert result.returncode == 0
    assert "Likely gain" in result.stdout


def test_the_first_run(venv, launch, tmp_path):
    """As docs/first-run.md has it, outside the checkout. Side by side, which spoils the times."""
    shutil.copy(EXAMPLES / "train.py", tmp_path)
    train, run = [venv / "bin/python", "train.py"], [venv / "bin/feedshim", "run"]
    commands = [
        [*train, "--steps", "10"],
        [*run, "--json", "plain.json", "--", *train],
        [*run, "--json", "auto.json", "--loader-workers", "auto", "--", *train],
    ]
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(partial(launch, shim=False, timeout=LIMIT_S, cwd=tmp_path), commands)
        )
    for result, reports in zip(map(shown, results), (0, 1, 1)):
        assert result.returncode == 0
        assert "ms a step" in result.stdout
        assert len(re.findall(r"(?m)^feedshim: (?:GPU idle|too short)", result.stderr)) == reports
    [plain], [auto] = (
        json.loads((tmp_path / f"{name}.json").read_text())["loaders"] for name in ("plain", "auto")
    )
    assert plain["inspected"]
    assert plain["samples_decode_ahead"] > 0
    assert auto["workers_used"] > 1


def test_workers_are_added_to_a_loader(venv, check_loader):
    check_loader(venv, venv / "bin/python", "cuda")


def torchrun(venv, *arguments):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    return [
        *[venv / "bin/feedshim", "run", "--", venv / "bin/python", "-m", "torch.distributed.run"],
        *["--master-addr=127.0.0.1", f"--master-port={port}", "--nproc-per-node=2"],
        *[EXAMPLES / "torchrun_job.py", *arguments],
    ]


def descendants(pid):
    found = []
    for child in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n" in Path(f"/proc/{child}/status").read_text(errors="replace"):
                found += [int(child), *descendants(child)]
    return found


def kill_job(launcher):
    """The launcher's group, and the ranks, which torchrun starts in sessions of their own."""
    ranks = []
    for pid in descendants(launcher.pid):
        with contextlib.suppress(ProcessLookupError):
            ranks += [pid] if os.getsid(pid) != launcher.pid else []
    for victim in [*ranks, -launcher.pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)


def run_until_killed(argv, env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(argv, env=env, start_new_session=True, **pipes) as launcher:
        watchdog = threading.Timer(LIMIT_S, kill_job, [launcher])
        watchdog.start()
        output = ""
        for line in launcher.stdout:
            output += line
            if line.startswith("step 150:"):  # 7 s of training: the reports have been rewritten
                kill_job(launcher)
        watchdog.cancel()
    return subprocess.CompletedProcess(argv, launcher.returncode, "", output)


@pytest.fixture(scope="module")
def torchrun_results(venv, launch, environment):
    """Side by side, as both spend most of their time importing PyTorch."""
    env = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    endless = torchrun(venv, "--slow-rank=0", "--steps=5000")
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(run_until_killed, endless, environment(False, env))
        finished = launch(torchrun(venv, "--slow-rank=1"), shim=False, env=env, timeout=LIMIT_S)
        return {"finished": finished, "killed": killed.result()}


@pytest.mark.parametrize(
    ("ending", "status", "slow_rank"), [("finished", 0, "1"), ("killed", -signal.SIGKILL, "0")]
)
def test_torchrun_names_the_slow_rank(torchrun_results, ending, status, slow_rank):
    result = shown(torchrun_results[ending])
    assert result.returncode == status
    assert "2 ranks" in result.stderr
    assert SLOW_RANK.findall(result.stderr) == [slow_rank]
