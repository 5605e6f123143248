"""What `make` prints: short lines, whole commands with V=1, and nothing with -s."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def output_of_make(launch, tmp_path):
    def run(*arguments):
        # `true` stands in for the compiler and the archiver: only make's own output matters here.
        argv = ["make", "--no-print-directory", f"BUILD={tmp_path}", "CC=true", "AR=true"]
        done = launch([*argv, *arguments], shim=False, env={"V": None}, cwd=ROOT)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_one_short_line_for_each_file(output_of_make, tmp_path):
    *steps, last = output_of_make().splitlines()
    assert "  CC     shim/common/log.c" in steps
    assert f"  LD     {tmp_path}/libfeedshim.so" in steps
    assert [step for step in steps if not re.fullmatch(r"  [A-Z]+ +\S+", step)] == []
    assert last.startswith(f"Built {tmp_path}/libfeedshim.so and {tmp_path}/feedshim ")


def test_whole_commands_on_request(output_of_make):
    output = output_of_make("V=1")
    assert re.search(r"^true .* -std=c11 .* shim/common/log\.c$", output, re.MULTILINE)
    assert "  CC " not in output


def test_silence_on_request(output_of_make):
    assert output_of_make("-s", "test-programs") == ""
