"""feedshim run around jobs that do not use CUDA."""

import os
import shutil
from pathlib import Path

import pytest

NO_REPORT = "feedshim: no report: no process of this job used CUDA on this machine\n"


@pytest.mark.parametrize("status", [0, 3, 127, 255])
def test_streams_and_status_pass_through(feedshim, scratch, status):
    result = feedshim("run", "--", "sh", "-c", f"cat; echo two >&2; exit {status}", input="one")
    assert (result.returncode, result.stdout, result.stderr) == (status, "one", "two\n" + NO_REPORT)
    assert not list(scratch.iterdir())


def test_arguments_arrive_whole(feedshim):
    arguments = ["--mode", "", "a b", "--", "*", "--help"]
    assert feedshim("run", "printf", "%s\n", *arguments).stdout.splitlines() == arguments


def test_the_job_gets_the_callers_descriptors_and_no_others(feedshim, launch):
    listing = ["ls", "/proc/self/fd"]
    for prepare in [None, lambda: os.close(0)]:
        stock = launch(listing, shim=False, preexec_fn=prepare)
        assert feedshim("run", *listing, preexec_fn=prepare).stdout == stock.stdout


def test_a_stream_that_the_job_closes_is_closed(start):
    launcher = start("run", "sh", "-c", "exec >&-; read -r line", stdin=-1)
    assert launcher.stdout.read() == ""
    assert launcher.poll() is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["no-such-program"], 127, "cannot run 'no-such-program': No such file"),
        (["--report=none", "no\x1bsuch"], 127, "cannot run 'no\\x1bsuch'"),
        (["/dev/null"], 126, "cannot run '/dev/null': Permission denied"),
        ([], 125, "no command"),
        (["--mode=on", "--"], 125, "no command"),
        (["--mode"], 125, "--mode needs a value"),
        (["--json", "--", "echo"], 125, "--json needs a value"),
        (["--mode", "fast", "echo"], 125, "--mode cannot be 'fast'"),
        (["--pool-size=-1", "echo"], 125, "--pool-size cannot be '-1'"),
        (["--json=%z", "echo"], 125, "--json cannot be '%z'"),
        (["--pool-sise=1M", "echo"], 125, "did you mean --pool-size?"),
        (["--keep=/dev/null/x", "echo"], 125, "cannot make a folder in '/dev/null/x'"),
    ],
)
def test_own_failures(feedshim, scratch, arguments, status, message):
    result = feedshim("run", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert message in line
    assert not list(scratch.iterdir())


def test_a_bad_variable_is_refused_unless_a_flag_replaces_it(feedshim):
    env = {"FEEDSHIM_POOL_SIZE": "lots"}
    refused = feedshim("run", "echo", env=env)
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "FEEDSHIM_POOL_SIZE cannot be 'lots'" in refused.stderr
    result = feedshim("run", "--pool-size", "32 MiB", "printenv", "FEEDSHIM_POOL_SIZE", env=env)
    assert result.stdout == "32 MiB\n"


def test_an_existing_preload_is_kept_and_ours_is_not_doubled(feedshim, build):
    library = build / "libfeedshim.so"
    env = {"LD_PRELOAD": f"libm.so.6 {library}:libdl.so.2"}
    result = feedshim("run", "printenv", "LD_PRELOAD", env=env)
    assert result.stdout == f"libm.so.6:libdl.so.2:{library}\n"


@pytest.mark.parametrize("name", ["my tools", "a:b", "$LIB"])
def test_a_folder_that_ld_preload_cannot_name(launch, build, tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    for file in ["feedshim", "libfeedshim.so"]:
        shutil.copy(build / file, folder)
    env = {"XDG_CACHE_HOME": tmp_path / "cache", "TMPDIR": folder}
    result = launch([folder / "feedshim", "run", "cat", "/proc/self/maps"], shim=False, env=env)
    assert f"{folder}/libfeedshim.so" in result.stdout
    assert result.stderr == NO_REPORT

    link = Path(launch([folder / "feedshim", "path"], shim=False, env=env).stdout.strip())
    assert link.resolve() == folder / "libfeedshim.so"

    link.parent.chmod(0o777)  # others could now swap the link, so it must go elsewhere
    env["HOME"] = tmp_path
    safer = Path(launch([folder / "feedshim", "path"], shim=False, env=env).stdout.strip())
    assert safer.parent.parent == tmp_path / ".cache"


def test_a_missing_library_is_named(launch, build, tmp_path):
    result = launch([shutil.copy(build / "feedshim", tmp_path), "run", "echo"], shim=False)
    assert (result.returncode, result.stdout) == (125, "")
    assert f"cannot find libfeedshim.so in {tmp_path}" in result.stderr


def test_the_library_is_found_through_a_link_to_the_command(launch, build, tmp_path):
    (tmp_path / "feedshim").symlink_to(build / "feedshim")
    assert launch([tmp_path / "feedshim", "path"], shim=False).stdout == f"{build}/libfeedshim.so\n"
