"""The tests' end of case_server.py."""

import json
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CASES = HERE / "cases"
CASE_VARIABLES = {
    "PYTHONPATH": CASES,
    "OMP_NUM_THREADS": 1,  # an OpenMP team does not survive a fork
    "FAKECUDA_DEVICES": 2,  # too late in a case: PyTorch's CUDA build loads the driver on import
}
FIRST_IMPORT_S = 300
IS_LONG = "LONG_TESTS" in os.environ  # under `make test-long`


@dataclass
class Run:
    status: int  # negative: killed by that signal
    result: object  # what the case returned
    report: dict  # None without the library
    output: str  # stdout and stderr

    @property
    def loaders(self):
        return self.report["loaders"]

    @property
    def loader(self):
        [only] = self.loaders
        return only


def read_json(path):
    return json.loads(path.read_text()) if path.exists() else None


class CaseServer:
    def __init__(self, python, variables, folders, imports=()):
        self._folders = folders
        self._process = subprocess.Popen(
            [python, HERE / "case_server.py", *imports],
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def close(self):
        self._process.stdin.close()
        self._process.wait()

    def _answer(self, timeout):
        if not select.select([self._process.stdout], [], [], timeout)[0]:
            return None
        return int(self._process.stdout.readline())

    def run(
        self,
        case,
        *arguments,
        stock=False,
        env=None,
        check=True,
        timeout=90,
        starts_cuda=True,
        finalises=False,
        **options,
    ):
        """Calls cases/MODULE.FUNCTION(*arguments, **options) in a child and in an empty folder.

        Arguments and result are JSON. `check` requires status 0. With `finalises`, the child leaves
        through the whole of Python's finalisation, as a script does.
        """
        folder = self._folders.mktemp("case")
        variables = {"FEEDSHIM_JSON": folder / "report.json", **(env or {})}
        if stock:
            variables["FEEDSHIM_MODE"] = "off"
        request = {
            "case": case,
            "arguments": arguments,
            "options": options,
            "folder": str(folder),
            "env": {name: str(value) for name, value in variables.items()},
            "starts_cuda": starts_cuda,
            "finalises": finalises,
        }
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        child = self._answer(FIRST_IMPORT_S)
        assert child, "the server did not start the case"
        status = None
        try:
            status = self._answer(timeout)
        finally:
            if status is None:
                os.killpg(child, signal.SIGUSR2)  # each process prints its stacks
                time.sleep(1)
                os.killpg(child, signal.SIGKILL)
                self._answer(None)
        output = (folder / "output").read_text(errors="backslashreplace")
        if status is None or (check and status != 0):
            outcome = f"still ran after {timeout} s" if status is None else f"ended with {status}"
            pytest.fail(f"{case} (stock={stock}) {outcome}:\n{output}", pytrace=False)
        return Run(status, read_json(folder / "result"), read_json(folder / "report.json"), output)

    def same_as_stock(self, case, *arguments, **options):
        """Runs the case both ways, requires equal results, and returns the run with the layer."""
        stock = self.run(case, *arguments, stock=True, **options)
        run = self.run(case, *arguments, **options)
        assert run.result is not None
        assert run.result == stock.result, run.output
        return run


def assert_reused(run):
    """As assert_handed_over, and the last loader's blocks were used again."""
    assert_handed_over(run)
    assert run.loaders[-1]["blocks_reused"] > 0


def assert_handed_over(run):
    """Every batch of every loader came the layer's way."""
    assert run.loaders
    for loader in run.loaders:
        assert loader["left_alone"] is None
        assert loader["handed_over"] >= loader["batches"] > 0
