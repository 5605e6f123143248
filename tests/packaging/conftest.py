import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def check_loader(launch, tmp_path):
    """check_loader(prefix, python, *arguments): the feedshim there adds workers to a script."""

    def check(prefix, python, *arguments):
        script = shutil.copy(Path(__file__).with_name("loader_script.py"), tmp_path)
        run = [prefix / "bin/feedshim", "run", "--loader-workers", "auto", "--json=loader.json"]
        env = {"XDG_CACHE_HOME": tmp_path / "cache"}
        argv = [*run, "--", python, script, *arguments]
        result = launch(argv, shim=False, env=env, cwd=tmp_path, timeout=120)
        print(result.stdout, result.stderr)
        assert result.returncode == 0
        outcome = json.loads(result.stdout)
        assert outcome["total"] == 3 * 64 * 64 * sum(range(640))
        assert outcome["from_workers"] > 0
        (loader,) = json.loads((tmp_path / "loader.json").read_text())["loaders"]
        assert (loader["workers"], loader["batches"]) == (0, 80)
        assert loader["workers_used"] > 0

    return check
