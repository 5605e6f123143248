"""Real programs give the same bits with the library as without it, and their copies are staged.

A framework takes many seconds to start, so one process runs many cases, and all the processes
that the selected tests need start together. Run this file without xdist.
"""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu_only

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = Path(__file__).parents[2] / "examples"
TIMEOUT_S = 90

# A set thread count keeps the library from stepping aside on a machine as crowded as this.
SIDES = {
    "stock": None,
    "defaults": {},
    "staging": {"FEEDSHIM_THREADS": 2},
    "eager": {"FEEDSHIM_THREADS": 2, "FEEDSHIM_MODE": "eager"},
    "no_layer": {"FEEDSHIM_THREADS": 2, "FEEDSHIM_LOADER": "off"},
}
COMMON = {
    "OMP_NUM_THREADS": 1,
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "TORCHINDUCTOR_COMPILE_THREADS": 1,
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


@dataclass
class Group:
    argv: list  # a leading "{build}" stands for the build folder
    cases: list = field(default_factory=list)
    sides: tuple = ("staging",)
    env: dict = field(default_factory=dict)
    ranks: int = 1


def python(program, cases, **options):
    return Group([sys.executable, PROGRAMS / f"{program}_cases.py"], cases.split(), **options)


def torchrun(case, ranks):
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return Group([*launcher, *meeting, PROGRAMS / "torch_cases.py"], [case], ranks=ranks)


def native(*argv):
    return Group(list(argv), sides=("defaults",))


def loaders(strategy):
    cases, env = "forked_workers spawned_workers", {"SHARING_STRATEGY": strategy}
    return python("torch", cases, env=env, sides=("staging", "no_layer"))


GROUPS = {
    "torch": python(
        "torch",
        "copies non_blocking threads_and_streams cudnn cusparse cuda_graph profiler",
        sides=("defaults", "staging", "eager"),
    ),
    "compile": python("torch", "compiled"),
    "expandable": python(
        "torch",
        "expandable_segments non_blocking",
        env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    ),
    "file_descriptor": loaders("file_descriptor"),
    "file_system": loaders("file_system"),
    "nccl": torchrun("ddp_nccl", 1),
    "gloo": torchrun("ddp_gloo", 2),
    "cupy": python("cupy", "set_and_get asarray_and_product", sides=("defaults",)),
    "jax": python("jax", "transfers_and_jit", sides=("defaults",)),
    "static": native("{build}/examples/loop-static", 8),
    "shared": native("{build}/examples/loop-shared", 8),
    "per_thread": native("{build}/examples/loop-per-thread", 8),
    "driver_api": native("{build}/examples/driver_loop", 8),
    "cuda12": native("{build}/cuda12/runtime_copies"),
    "sanitizer": Group(
        ["compute-sanitizer", "--error-exitcode=1", "{build}/examples/loop-static", 4]
    ),
    "example": Group(
        [
            sys.executable,
            EXAMPLES / "train.py",
            "--steps=8",
            "--batch-size=32",
        ],
        sides=("defaults",),
    ),
}
NOT_COMPARED = ("sanitizer", "example")


@dataclass
class Outcome:
    status: object
    log: str
    reports: list

    def digests(self, case):
        return dict(re.findall(rf"case {case} (\d+) ([0-9a-f]{{24}}) ", self.log))

    def total(self, *keys):
        values = self.reports
        for key in keys:
            values = [value[key] for value in values]
        return sum(values)

    def __str__(self):
        paths = [
            {key: report[key] for key in ("uploads", "downloads", "engine")}
            for report in self.reports
        ]
        used = re.sub(r"'\w+': \{'count': 0, 'bytes': 0\},? ?", "", str(paths))
        return f"status {self.status}\n{self.log[-5000:]}\n{used}"


@pytest.fixture(scope="module")
def outcome(request, launch, build, tmp_path_factory):
    """outcome(group, side) waits for that process."""
    futures = {}

    def run(name, side, folder):
        group = GROUPS[name]
        argv = [str(word).replace("{build}", str(build)) for word in group.argv + group.cases]
        if name == "cuda12" and not Path(argv[0]).exists():
            pytest.skip("needs `make cuda12-program`")
        if name == "sanitizer" and not shutil.which(argv[0]):
            pytest.skip("needs compute-sanitizer")
        env = COMMON | group.env | (SIDES[side] or {})
        env |= {"FEEDSHIM_JSON": folder / "%p.json", "TORCHINDUCTOR_CACHE_DIR": folder / "cache"}
        with (folder / "log").open("w") as log:
            try:
                status = launch(
                    argv, side != "stock", env, TIMEOUT_S, stdout=log, stderr=log
                ).returncode
            except pytest.fail.Exception:
                status = f"none: still running after {TIMEOUT_S} s"
        reports = [json.loads(path.read_text()) for path in folder.glob("*.json")]
        return Outcome(status, (folder / "log").read_text(errors="replace"), reports)

    def start(name):
        for side in GROUPS[name].sides + (() if name in NOT_COMPARED else ("stock",)):
            if (name, side) not in futures:
                folder = tmp_path_factory.mktemp(f"{name}-{side}")
                futures[name, side] = pool.submit(run, name, side, folder)

    def wait(name, side):
        start(name)
        return futures[name, side].result()

    with ThreadPoolExecutor(len(GROUPS) * len(SIDES)) as pool:
        # An xdist worker does not know which tests it will be given.
        if not hasattr(request.config, "workerinput"):
            for item in request.session.items:
                if item.path == request.path:
                    start(item.callspec.params["group"])
        yield wait


def sides_of(*names):
    return [(name, side) for name in names for side in GROUPS[name].sides]


@pytest.mark.parametrize(
    ("group", "side", "case"),
    [(name, side, case) for name, side in sides_of(*GROUPS) for case in GROUPS[name].cases],
)
def test_same_bits_as_stock(outcome, group, side, case):
    stock, shimmed = outcome(group, "stock"), outcome(group, side)
    assert len(stock.digests(case)) == GROUPS[group].ranks, f"fails without feedshim: {stock}"
    assert shimmed.digests(case) == stock.digests(case), str(shimmed)


@pytest.mark.parametrize("group", ["static", "shared", "per_thread", "driver_api", "cuda12"])
def test_same_checksum_as_stock(outcome, group):
    runs = [outcome(group, side) for side in ("stock", "defaults")]
    stock, shimmed = (re.findall(r"checksum (\w{16})", run.log) for run in runs)
    assert stock, str(runs[0])
    assert shimmed == stock, str(runs[1])
    if group == "cuda12":
        assert re.search(r"runtime 12\d{3}\n", runs[1].log)


@pytest.mark.parametrize(("group", "side"), sides_of(*GROUPS))
def test_ends_cleanly_with_a_report_for_each_rank(outcome, group, side):
    run = outcome(group, side)
    assert run.status == 0, str(run)
    assert [report["complete"] for report in run.reports] == [True] * GROUPS[group].ranks, str(run)
    assert run.total("uploads", "passed", "failed", "count") == 0, str(run)
    assert run.total("downloads", "passed", "failed", "count") == 0, str(run)


# JAX pins its own transfers.
@pytest.mark.parametrize(("group", "side"), sides_of(*(name for name in GROUPS if name != "jax")))
def test_copies_are_staged(outcome, group, side):
    run = outcome(group, side)
    assert run.total("uploads", "staged_bytes") > 0, str(run)
    if group != "example":
        assert run.total("downloads", "staged_bytes") > 0, str(run)


@pytest.mark.parametrize(
    ("group", "side", "event"),
    [
        ("torch", "staging", "overlapped"),
        ("expandable", "staging", "overlapped"),
        ("torch", "eager", "returned_early"),
    ],
)
def test_fast_path_is_taken(outcome, group, side, event):
    run = outcome(group, side)
    assert run.total("engine", event, "count") > 0, str(run)


@pytest.mark.parametrize("group", ["file_descriptor", "file_system"])
def test_batches_are_handed_over(outcome, group):
    run = outcome(group, "staging")
    loaders = [loader for report in run.reports for loader in report["loaders"]]
    assert loaders, str(run)
    assert all(loader["handed_over"] == loader["batches"] > 0 for loader in loaders), loaders


@pytest.mark.parametrize("group", ["sanitizer"])
def test_compute_sanitizer_finds_no_error(outcome, group):
    run = outcome(group, "staging")
    assert "ERROR SUMMARY: 0 errors" in run.log, str(run)
