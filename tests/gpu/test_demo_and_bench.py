"""The demo and the benchmark work from end to end. Their speeds are not judged here."""

import json
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUN_BENCH = [sys.executable, ROOT / "tools" / "bench" / "run.py"]


def test_demo_without_a_gpu_says_so_and_reports(launch, build, tmp_path):
    folder = tmp_path / "a folder"
    folder.symlink_to(build)
    no_gpu = {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}
    report = tmp_path / "report.json"
    run = launch([ROOT / "examples" / "demo.sh", folder], False, no_gpu | {"FEEDSHIM_JSON": report})
    assert run.returncode == 0, run.stderr
    assert "The timings are simulated" in run.stdout.splitlines()[-1]
    without, with_shim = re.findall(r"checksum (\w{16})", run.stdout)
    assert without == with_shim
    assert "feedshim" in run.stderr
    assert json.loads(report.read_text())["uploads"]["staged_bytes"] > 0
    assert "the saving is unknown" not in run.stderr


def test_bench_writes_the_chosen_rows(launch, build, tmp_path):
    rows = ["upload/4M", "download-gap/4K", "launch"]
    rows += ["alloc/4M", "processes-4/upload/2M"]
    argv = [*RUN_BENCH, "--fake", f"--build={build}", f"--out={tmp_path}", *rows]
    run = launch(argv, False, {"FEEDSHIM_THREADS": 2, "FEEDSHIM_POOL_SIZE": "8M"})
    assert run.returncode == 0, run.stdout + run.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert sorted(results["rows"]) == sorted(rows)
    assert "WRONG" not in run.stdout
    assert list(results["rows"]["upload/4M"]["variants"]) == ["stock", "feedshim", "pinned"]
    assert results["reports"]["copies"]["uploads"]["staged_count"] > 0
    assert results["reports"]["cache"]["engine"]["alloc_cache_hit"]["count"] > 0

    table = (tmp_path / "results.md").read_text()
    assert "simulated" in table.splitlines()[0]
    again = tmp_path / "again"
    launch([*RUN_BENCH, f"--render={tmp_path}/results.json", f"--out={again}"], False)
    assert (again / "results.md").read_text() == table


def test_stock_copies_bypass_the_library(launch, build, tmp_path):
    report = tmp_path / "report.json"
    argv = [build / "bench" / "copybench", "--rounds=1", "--close-ms=20", "--max-mib=1"]
    run = launch([*argv, "upload/4K"], env={"FEEDSHIM_JSON": report})
    assert run.returncode == 0
    row = json.loads(run.stdout.splitlines()[-1])
    samples = {name: len(variant["seconds"]) for name, variant in row["variants"].items()}
    warm_up, timed, batches = 8, 32, samples["feedshim"] // 32
    assert samples == {"stock": batches * timed, "feedshim": batches * timed, "pinned": timed}
    assert batches > 1, "one round cannot settle a comparison"
    assert json.loads(report.read_text())["uploads"]["count"] == warm_up + batches * (timed + 1)


@pytest.mark.parametrize(
    ("arguments", "shim", "message"),
    [
        (["upload/4K"], False, "not hooked"),
        (["upload/5K"], True, "no row matches"),
        (["--rounds=0"], True, "--rounds takes a number"),
    ],
)
def test_copybench_refuses_to_measure_nothing(launch, build, arguments, shim, message):
    run = launch([build / "bench" / "copybench", *arguments], shim)
    assert run.returncode == 2
    assert message in run.stderr


def test_copybench_notices_a_lost_byte(launch, build):
    argv = [build / "bench" / "copybench", "--rounds=2", "--close-ms=1", "--max-mib=1"]
    argv.append("@(up|down)load/64K")
    run = launch(argv, False, {"LD_PRELOAD": build / "bench" / "lose_copies.so"})
    assert run.returncode == 1
    rows = [json.loads(line)["variants"] for line in run.stdout.splitlines()[1:]]
    assert [[name for name in row if row[name]["wrong"]] for row in rows] == [["feedshim"]] * 2
