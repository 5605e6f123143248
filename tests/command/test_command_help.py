"""--help, --version, options, and the manual page."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANUAL = ROOT / "tools/man/feedshim.1"
COMMANDS = ["run", "watch", "report", "compare", "doctor", "options", "path"]


def test_version(feedshim):
    (version,) = re.findall(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert feedshim("--version").stdout == f"feedshim {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_and_flag_is_in_the_help_and_the_manuals(feedshim, command):
    assert f"\n  {command} " in feedshim("--help").stdout
    result = feedshim(command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    for manual in [MANUAL, ROOT / "docs/command.md"]:
        text = manual.read_text().replace("\\-", "-")
        for word in [f"feedshim {command}", *re.findall(r"--[a-z][a-z-]+", result.stdout)]:
            assert word in text, manual


@pytest.mark.parametrize("arguments", [[], ["python"], ["path", "x"], ["doctor", "--size=1"]])
def test_bad_usage(feedshim, arguments):
    result = feedshim(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


def test_output_that_cannot_be_written_is_a_failure(feedshim):
    with open("/dev/full", "w") as full:
        result = feedshim("path", stdout=full)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_each_variable_has_a_flag_that_takes_its_default(feedshim):
    rows = re.findall(r"^FEEDSHIM_(\w+)=.*\(default: (.*)\)", feedshim("options").stdout, re.M)
    defaults = {name: value for name, value in rows if name != "RUN_DIR"}
    assert defaults["POOL_SIZE"] == "64M"
    flags = [f"--{name.lower().replace('_', '-')}={value}" for name, value in defaults.items()]
    result = feedshim("run", *flags, "printenv", *(f"FEEDSHIM_{name}" for name in defaults))
    assert result.stdout.splitlines() == list(defaults.values())


def test_options_shows_and_checks_what_is_set(feedshim):
    result = feedshim("options", env={"FEEDSHIM_THREADS": "3", "FEEDSHIM_MODE": "\x1b[2J"})
    assert result.returncode == 1
    assert "now set to: 3\n" in result.stdout
    assert "FEEDSHIM_MODE cannot be" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_manual_page_renders_without_warnings(launch):
    result = launch(["groff", "-man", "-ww", "-Tascii", MANUAL], shim=False)
    assert (result.returncode, result.stderr) == (0, "")
