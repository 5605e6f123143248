"""What the library shows to the dynamic loader."""

import re
import subprocess

import pytest
from test_forwarding import HOOKED

pytestmark = pytest.mark.portable

GLIBC = {
    "libc.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "ld-linux-x86-64.so.2",
    "ld-linux-aarch64.so.1",
}
# The library never ends the program, handles its signals, prints on stdout or changes its state.
FORBIDDEN = {
    *("exit", "_exit", "abort", "__assert_fail", "signal", "sigaction", "raise", "kill"),
    *("stdout", "printf", "puts", "putchar", "setlocale", "setenv", "chdir", "strtok", "rand"),
}


def readelf(option, file):
    return subprocess.check_output(["readelf", "--wide", option, file], text=True)


def symbols(file, defined):
    rows = [line.split() for line in readelf("--dyn-syms", file).splitlines()]
    return {
        row[7].partition("@")[0]
        for row in rows
        if len(row) > 7 and row[4] in ("GLOBAL", "WEAK") and (row[6] != "UND") == defined
    }


def needed(file):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", file)))


def test_exports_are_the_hooks_and_a_few_of_the_c_library(build):
    overridden = {"dlsym", "dlopen", "dlmopen", "__gmon_start__", "memcpy", "memmove"}
    for_python = "feedshim_load_python"
    assert symbols(build / "libfeedshim.so", defined=True) == {*overridden, *HOOKED, for_python}


def test_only_the_c_library_is_needed(build):
    assert {"libc.so.6"} <= needed(build / "libfeedshim.so") <= GLIBC


def test_it_imports_nothing_that_disturbs_the_program(build):
    imports = symbols(build / "libfeedshim.so", defined=False)
    assert "pthread_create" in imports
    assert not imports & FORBIDDEN
    assert "GLIBC_PRIVATE" not in readelf("--version-info", build / "libfeedshim.so")


def test_it_asks_little_of_the_loader(build):
    segments = readelf("--program-headers", build / "libfeedshim.so")
    assert re.search(r"GNU_STACK.* RW ", segments)
    # Static TLS comes out of every thread's stack, and dlopen has little of it to give.
    thread_local = re.search(r"TLS(?: +\S+){4} +(\S+)", segments)
    assert int(thread_local[1], 16) <= 512
    assert not re.search("TEXTREL|RPATH|RUNPATH", readelf("--dynamic", build / "libfeedshim.so"))


@pytest.mark.release
@pytest.mark.parametrize("name", ["libfeedshim.so", "feedshim"], ids=["library", "the_command"])
def test_a_release_needs_only_glibc_2_28(build, name):
    versions = re.findall(r"Name: (\S+)", readelf("--version-info", build / name))
    assert versions
    for version in versions:
        number = re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", version)
        assert number and int(number[1]) <= 28, version
    assert needed(build / name) <= GLIBC | {"libm.so.6"}
