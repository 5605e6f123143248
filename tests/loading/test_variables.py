"""The FEEDSHIM_* variables as a preloaded program meets them."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.sanitize


@pytest.fixture
def messages(launch, build):
    def run(**variables):
        env = {f"FEEDSHIM_{name}": value for name, value in variables.items()}
        done = launch([build / "loading/round_trip"], env={"FEEDSHIM_REPORT": "none"} | env)
        assert (done.returncode, done.stdout) == (0, "same\n"), done.stderr
        return done.stderr.splitlines()

    return run


def test_values_as_people_type_them_pass_in_silence(messages):
    assert messages(POOL_SIZE=' "8 MiB"\r', MODE="ON", THREADS="auto", MIN_COPY="", OLD="") == []


def test_a_bad_value_gives_one_warning(messages):
    assert messages(POOL_SIZE="-1G") == [
        'feedshim: warning: FEEDSHIM_POOL_SIZE="-1G": it is negative; using the default, 64M'
    ]


def test_an_unknown_name_gets_a_suggestion(messages):
    assert messages(TREADS="2") == [
        "feedshim: warning: FEEDSHIM_TREADS is not an option; did you mean FEEDSHIM_THREADS?"
    ]


def test_a_long_value_with_control_codes_stays_one_line_of_text(messages):
    [line] = messages(MODE="%n\x1b[2J\n" * 2000)
    assert line.isprintable()
    assert line.endswith("using the default, on")


def test_warnings_are_capped_and_follow_the_log_level(messages):
    unknown = {f"UNKNOWN_{number}": "1" for number in range(30)}
    capped = messages(**unknown)
    assert len(capped) == 21
    assert "further warnings are hidden" in capped[-1]
    assert sum("is not an option" in line for line in messages(LOG="debug", **unknown)) == 30
    assert messages(LOG="none", MODE="wrong", **unknown) == []


def test_a_stderr_that_nobody_reads_does_not_kill_the_program(launch, build):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as broken:
        done = launch([build / "loading/round_trip"], env={"FEEDSHIM_MODE": "?"}, stderr=broken)
    assert (done.returncode, done.stdout) == (0, "same\n")


def test_the_manual_lists_the_table(launch, build):
    manual = (Path(__file__).parents[2] / "docs/options.md").read_text()
    rows = [line for line in manual.splitlines() if line.startswith("| `FEEDSHIM_")]
    table = launch([build / "loading/print_options"], shim=False).stdout
    assert rows == table.splitlines(), f"docs/options.md should have these rows:\n{table}"
