import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def like_stock(launch, build, tmp_path):
    """like_stock(program, ...) -> (stdout, stderr, report) of a run that matched stock."""

    def run(program, *arguments, env=None, **options):
        argv = [build / "versions" / program, *arguments]
        report = tmp_path / "report.json"
        env = {"FEEDSHIM_THREADS": 1, "FEEDSHIM_JSON": report} | (env or {})
        stock, done = (launch(argv, shim=shim, env=env, **options) for shim in (False, True))
        assert stock.returncode == 0, stock.stderr
        assert (done.returncode, done.stdout) == (0, stock.stdout), done.stderr
        return done.stdout, done.stderr, json.loads(report.read_text())

    return run


@pytest.fixture(scope="session")
def thin_loader(tmp_path_factory):
    """thin_loader(library) -> the variables that put thin_loader.c in front of that driver."""
    made = {}

    def make(inner):
        if inner not in made:
            folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
            listing = subprocess.check_output(["nm", "-D", "--defined-only", inner], text=True)
            names = re.findall(r" T (cu[A-Z]\w+|fakecuda_\w+)$", listing, re.MULTILINE)
            command = [
                *shlex.split(os.environ.get("CC", "cc")),
                *("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic"),
                "-DFUNCTIONS(X)=" + "".join(f"X({name})" for name in names),
                *(HERE / "thin_loader.c", "-o", folder / "libcuda.so.1", "-ldl"),
            ]
            subprocess.run(command, check=True)
            made[inner] = {"LD_LIBRARY_PATH": folder, "THIN_INNER": inner}
        return made[inner]

    return make
