"""The metrics, held against Prometheus's own promtool and node_exporter."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURE = ROOT / "tests/reports/schema1.json"
REPORT = json.loads(FIXTURE.read_text())
SAMPLE = re.compile(r"(feedshim_\w+)\{(.*)\} (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
ODD_NAME = 'a"} 1\nevil{b="\\n\x1b \u00e9'


def find_tool(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:{ROOT}/.deps/usr/bin")
    return path or pytest.skip(f"needs {name}: run `make deps`")


@pytest.fixture
def promtool(launch):
    tool = find_tool("promtool")

    def run(*arguments, **options):
        result = launch([tool, *arguments], shim=False, **options)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.fixture
def scrape(tmp_path):
    """Gets the page of a node_exporter on loopback that serves the files in tmp_path."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = [
        *[find_tool("prometheus-node-exporter"), f"--web.listen-address={address}"],
        *["--collector.disable-defaults", "--collector.textfile"],
        f"--collector.textfile.directory={tmp_path}",
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get():
        with direct.open(f"http://{address}/metrics", timeout=30) as page:
            text = page.read().decode()
        assert "\nnode_textfile_scrape_error 0\n" in text
        return text

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            assert any("Listening on" in line for line in exporter.stderr)
            yield get
        finally:
            exporter.kill()


def samples(text):
    """(name, labels, value) for each of our lines. One with a timestamp fails."""
    lines = [SAMPLE.fullmatch(line) for line in text.split("\n") if line.startswith("feedshim_")]
    return [
        (
            name,
            {key: re.sub(r"\\(.)", r"\1", text) for key, text in LABEL.findall(labels)},
            float(n),
        )
        for name, labels, n in (line.groups() for line in lines)
    ]


def values(text, name, **wanted):
    return [
        value
        for found, labels, value in samples(text)
        if found == f"feedshim_{name}" and wanted.items() <= labels.items()
    ]


@pytest.fixture
def metrics_of(feedshim, tmp_path):
    def run(*reports):
        for index, members in enumerate(reports):
            (tmp_path / f"{index}.json").write_text(json.dumps(REPORT | members))
        result = feedshim("report", "--prometheus", tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_a_report_of_the_first_release(metrics_of, promtool):
    text = metrics_of({})
    promtool("check", "metrics", input=text)
    for cause, seconds in REPORT["idle_by_cause"].items():
        assert values(text, "gpu_idle_seconds_total", cause=cause) == [seconds]
    assert values(text, "copied_bytes_total", direction="upload") == [REPORT["uploads"]["bytes"]]
    assert values(text, "gpu_quiet_seconds") == [0]
    assert not re.search(r"\.py:\d", text)


def test_steps_and_gpus(metrics_of, promtool):
    devices = [
        {"ordinal": 0, "uuid": "GPU-a", "window_s": 0.1, "idle_s": 0.05},
        {"ordinal": 3, "uuid": "GPU-b", "window_s": 9, "idle_s": 2, "idle_by_cause": {"upload": 2}},
    ]
    loaders = [{"batches": 70, "wait_s": 1.5}, {"batches": 5, "wait_s": 0.25}]
    text = metrics_of({"rank": 3, "devices": devices, "loaders": loaders})
    promtool("check", "metrics", input=text)
    assert values(text, "steps_total", rank="3", UUID="GPU-b") == [75]
    assert values(text, "loader_wait_seconds_total", UUID="GPU-b") == [1.75]
    assert values(text, "gpu_idle_seconds_total", UUID="GPU-b", cause="upload") == [2]
    assert values(text, "gpu_idle_seconds_total", UUID="GPU-a", cause="unknown") == [0.05]


def test_odd_names_stay_text_and_no_series_repeats(metrics_of, promtool, scrape, tmp_path):
    odd = {"host": ODD_NAME, "script": ODD_NAME}
    text = metrics_of(odd, odd | {"started_unix_ms": REPORT["started_unix_ms"] + 1, "launches": 7})
    promtool("check", "metrics", input=text)
    (tmp_path / "odd.prom").write_text(text)
    page = scrape()
    shown = ODD_NAME.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    assert values(page, "kernel_launches_total", host=shown, program=shown) == [7]
    assert "\nevil" not in page


def test_the_alert_rules(promtool):
    promtool("check", "rules", ROOT / "examples/alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_node_exporter_serves_a_running_job(job, start, scrape, promtool, tmp_path):
    job(2, "--keep", tmp_path / "kept")
    metrics = tmp_path / "feedshim.prom"
    watch = start("watch", "--interval=0.1", "--prometheus", metrics, tmp_path / "kept")
    counters = {}
    rises = 0
    while True:
        assert watch.stdout.readline()
        page = scrape()
        for name, labels, value in samples(page):
            if name.endswith("_total"):
                before = counters.get((name, *labels.values()), value)
                assert value >= before, (name, labels)
                counters[(name, *labels.values())] = value
                rises += value > before
        if min(values(page, "kernel_launches_total", rank="1"), default=0) > 5:
            (tmp_path / "0").write_text("slow")
            (tmp_path / "1").write_text("hang")
        if max(values(page, "gpu_quiet_seconds", rank="1"), default=0) > 6:
            break
        time.sleep(0.05)
    assert rises > 10
    gpu = {"UUID": "GPU-00102030-4050-6070-8090-a0b0c0d0e0f0", "program": "steered_rank.py"}
    assert values(page, "gpu_idle_seconds_total", rank="0", cause="host_waiting", **gpu)[0] > 1
    assert values(page, "gpu_quiet_seconds", rank="0")[0] < 4
    promtool("check", "metrics", input=metrics.read_text())

    watch.terminate()
    assert watch.wait() == -signal.SIGTERM
    assert not list(tmp_path.glob("*.prom*"))
    assert samples(scrape()) == []


@pytest.mark.parametrize("flags", [["--json"], ["--since", FIXTURE]])
def test_flags_that_do_not_go_with_metrics(feedshim, flags):
    result = feedshim("report", "--prometheus", *flags, FIXTURE)
    assert (result.returncode, result.stdout) == (2, "")
    assert flags[0] in result.stderr
