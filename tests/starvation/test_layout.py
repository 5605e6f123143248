"""The offsets at which feedshim reads an interpreter's memory, against that one's own headers."""

import subprocess
from pathlib import Path

import pytest
from starvation_support import PROGRAMS, PYTHONS

SHIM = PROGRAMS.parents[2] / "shim"


@pytest.mark.parametrize("python", PYTHONS)
def test_offsets_are_those_of_the_headers(python, tmp_path):
    ask = "import sysconfig; print(sysconfig.get_paths()['include'])"
    headers = Path(subprocess.check_output([python, "-c", ask], text=True).strip())
    if not (headers / "internal").is_dir():
        pytest.skip(f"{python} has no headers")
    sources = ["-xc", PROGRAMS / "layout_check.c.in", SHIM / "python/layout.c"]
    folders = [f"-I{folder}" for folder in (headers, headers / "internal", SHIM)]
    subprocess.run(["cc", "-w", *folders, *sources, "-o", tmp_path / "check"], check=True)
    assert subprocess.check_output([tmp_path / "check"], text=True) == ""
