"""Hatchling's build hook: puts the library, the command and the manual page into a wheel.

`make wheel` names the output of `make release` in WHEEL_RELEASE_DIR and gets a manylinux wheel.
Without it, as under `pip install`, the sources are built here, for this machine alone.
"""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GLIBC = (2, 28)
GLIBC_LIBRARY = re.compile(r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux-[\w-]+\.so\.\d")
ELF_MACHINES = {"Advanced Micro Devices X86-64": "x86_64", "AArch64": "aarch64"}
LIBRARY = "libfeedshim.so"
COMMAND = "feedshim"


def missing_tools() -> list[str]:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    missing = []
    if not shutil.which(compiler[0]):
        missing.append(f"a C compiler ('{compiler[0]}' is not on PATH)")
    elif not has_header(compiler, "stdio.h"):
        missing.append("a C compiler with the C library's headers")
    elif not has_header(compiler, "jansson.h"):
        missing.append("Jansson (jansson.h was not found)")
    if not shutil.which("make"):
        missing.append("GNU Make ('make' is not on PATH)")
    return missing


def has_header(compiler: list[str], header: str) -> bool:
    flags = [os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "JANSSON_CFLAGS")]
    if shutil.which("pkg-config"):
        query = ["pkg-config", "--cflags", "jansson"]
        flags.append(subprocess.run(query, capture_output=True, text=True, check=False).stdout)
    check = [*compiler, *shlex.split(" ".join(flags)), "-fsyntax-only", "-x", "c", "-"]
    source = f"#include <{header}>\n".encode()
    return subprocess.run(check, input=source, capture_output=True, check=False).returncode == 0


def build_from_source(root: Path) -> Path:
    if sys.platform != "linux":
        sys.exit("feedshim runs on Linux only.")
    if missing := missing_tools():
        sys.exit(
            f"Building feedshim needs {' and '.join(missing)}. To get all that it needs:\n"
            "  Debian, Ubuntu: apt-get install gcc libc6-dev make libjansson-dev\n"
            "  Fedora, RHEL:   dnf install gcc make jansson-devel\n"
            "A wheel from `make wheel` needs none of them."
        )
    folder = "build/pip"  # relative, as Make cannot handle the spaces that `root` may have
    jobs = len(os.sched_getaffinity(0))
    make = ["make", f"-j{jobs}", f"BUILD={folder}", "library", "command"]
    if subprocess.run(make, cwd=root, check=False).returncode != 0:
        sys.exit("Building feedshim failed; Make's messages are above.")
    return root / folder


def manylinux_tag(binary: Path) -> str:
    """The tag that this file has earned. Exits if it needs more than an old glibc offers."""
    listing = subprocess.check_output(
        ["readelf", "--wide", "--file-header", "--dynamic", "--version-info", str(binary)],
        env={**os.environ, "LC_ALL": "C"},
        text=True,
    )
    needs = [
        name
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", listing)
        if not GLIBC_LIBRARY.fullmatch(name)
    ]
    for version in re.findall(r"Name: GLIBC_(\S+)", listing):
        numbers = version.split(".")
        if not all(map(str.isdigit, numbers)) or tuple(map(int, numbers)) > GLIBC:
            needs.append(f"GLIBC_{version}")
    policy = "manylinux_{}_{}".format(*GLIBC)
    if needs:
        sys.exit(f"{binary} is not fit for {policy}: it needs {', '.join(sorted(set(needs)))}.")
    (machine,) = re.findall(r"Machine:\s+(.*)", listing)
    return f"{policy}_{ELF_MACHINES[machine]}"


class WheelHook(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        data = {root / "tools/man/feedshim.1": "share/man/man1/feedshim.1"}
        if release := os.environ.get("WHEEL_RELEASE_DIR"):
            binaries = Path(release)
            (tag,) = {manylinux_tag(binaries / name) for name in (LIBRARY, COMMAND)}
            data[binaries / "LICENSE.jansson"] = "share/doc/feedshim/LICENSE.jansson"
        else:
            binaries = build_from_source(root)
            tag = f"linux_{platform.machine()}"
        data[binaries / LIBRARY] = f"lib/{LIBRARY}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{tag}"
        build_data["shared_scripts"] = {str(binaries / COMMAND): COMMAND}
        build_data["shared_data"] = {str(source): target for source, target in data.items()}
