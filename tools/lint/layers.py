"""Fails on an include or an import against the layers, and on any cycle of them between modules.

Usage: layers.py [ROOT]. A module is a Python file, or a C file with the header of the same name.
docs/dev/architecture.md describes the layers.
"""

from __future__ import annotations

import argparse
import ast
import os
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

# Top to bottom. A folder may include its own files, and those of the rows under its own.
LIBRARY_LAYERS = [
    ["shim/hooks"],
    ["shim/dataloader"],
    ["shim/dataloader/transport", "shim/fetch"],
    ["shim/copy"],
    ["shim/copy/pools"],
    ["shim/copy/workers"],
    ["shim/copy/hazards"],
    ["shim/publish"],
    ["shim/stats"],
    ["shim/stats/sampler"],
    ["shim/stats/sites"],
    ["shim/stats/records"],
    ["shim/driver", "shim/python", "shim/report"],
    ["shim/common"],
]
COMMAND_LAYERS = [
    ["tools/feedshim"],
    ["tools/feedshim/launch", "tools/feedshim/probe", "tools/feedshim/watch"],
    ["tools/feedshim/job"],
    ["tools/feedshim/cli"],
    ["shim/driver", "shim/report"],
    ["shim/common"],
]
# The embedded Python, by its files and folders in PACKAGE. All may use its __init__.py.
PACKAGE = Path("shim/dataloader")
PYTHON_LAYERS = [
    ["hooks", "bootstrap"],
    ["added"],
    ["iterators"],
    ["inspection"],
    ["safety"],
    ["fetcher"],
    ["transport", "fetch"],
    ["state"],
    ["measure", "code"],
    ["frames", "function_sampler", "worker_memory"],
    ["bridge", "native", "remote", "signals"],
]

# Downward includes that are refused too: (from this folder or one inside it, of this one, why).
REFUSED = [
    ("shim/copy", "shim/publish", "copying and publishing do not use each other"),
    ("shim/fetch", "shim/driver", "it also runs in DataLoader workers, which have no CUDA"),
    ("shim/copy/workers", "shim/driver", "the copy threads make no CUDA call"),
    ("shim/dataloader/transport", "shim/driver", "the transport makes no CUDA call"),
    ("shim/dataloader/hooks", "shim/dataloader/safety", "only added workers use the guards"),
]

SOURCE_ROOTS = ["shim", "tools/feedshim"]  # also the compiler's -I folders
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Include(NamedTuple):
    """Both paths are relative to the repository's root."""

    source: Path
    line: int
    header: Path

    def __str__(self) -> str:
        verb = "imports" if self.source.suffix == ".py" else "includes"
        return f"{self.source}:{self.line}: {verb} {self.header}"


def find_sources(root: Path) -> list[Path]:
    found = (path for top in SOURCE_ROOTS for path in (root / top).rglob("*.[chS]"))
    return sorted(path.relative_to(root) for path in (*found, *(root / PACKAGE).rglob("*.py")))


def read_includes(root: Path, source: Path) -> Iterator[Include]:
    """The includes of the project's own files, looked up in the compiler's order."""
    for number, line in enumerate((root / source).read_text("utf-8").split("\n"), 1):
        if match := INCLUDE.match(line):
            for folder in [str(source.parent), *SOURCE_ROOTS]:
                header = Path(os.path.normpath(Path(folder, match[1])))
                if (root / header).is_file():
                    yield Include(source, number, header)
                    break


def read_imports(root: Path, source: Path) -> Iterator[Include]:
    """The relative imports, also those inside functions."""
    for node in ast.walk(ast.parse((root / source).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = source.parents[node.level - 1] / (node.module or "").replace(".", "/")
            for name in node.names:
                paths = [module / f"{name.name}.py", module / name.name / "__init__.py"]
                paths += [Path(f"{module}.py"), module / "__init__.py"]
                used = next((path for path in paths if (root / path).is_file()), None)
                if used and PACKAGE / "__init__.py" not in (source, used):
                    yield Include(source, node.lineno, used)


def part_of(path: Path) -> str:
    """What a layer lists: a C file's folder, or a Python file or folder at the top of PACKAGE."""
    if path.suffix != ".py":
        return str(path.parent)
    return str(PACKAGE / path.relative_to(PACKAGE).parts[0].removesuffix(".py"))


def parts_under(path: Path) -> set[str] | None:
    """The other parts that this file may use; None if it is in no layer."""
    python = [[str(PACKAGE / name) for name in row] for row in [["__init__"], *PYTHON_LAYERS]]
    for layers in [python] if path.suffix == ".py" else [LIBRARY_LAYERS, COMMAND_LAYERS]:
        for depth, row in enumerate(layers):
            if part_of(path) in row:
                return {lower for lower_row in layers[depth + 1 :] for lower in lower_row}
    return None


def layer_faults(sources: list[Path], includes: list[Include]) -> Iterator[str]:
    for part in sorted({part_of(source) for source in sources if parts_under(source) is None}):
        yield f"{part}: is in no layer; add it to tools/lint/layers.py"
    for include in includes:
        user, used = part_of(include.source), part_of(include.header)
        allowed = parts_under(include.source)
        if allowed is not None and used != user and used not in allowed:
            yield f"{include}, against the layers: {used} is not under {user}"
        for inside, refused, reason in REFUSED:
            if used == refused and Path(user).is_relative_to(inside):
                yield f"{include}, against the layers: {reason}"


def cycle_faults(includes: list[Include]) -> Iterator[str]:
    """Reports a cycle, cuts it and looks again, so that one run shows every separate cycle."""
    uses: dict[Path, dict[Path, Include]] = {}
    for include in includes:
        user, used = (
            path if path.suffix == ".py" else path.with_suffix("")
            for path in (include.source, include.header)
        )
        if user != used:
            uses.setdefault(user, {}).setdefault(used, include)
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            modules = error.args[1][::-1]
        steps = [uses[user].pop(used) for user, used in zip(modules, modules[1:])]
        yield "\n  ".join(["a cycle between modules:", *map(str, steps)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path())
    root = parser.parse_args().root
    sources = find_sources(root)
    if not sources:
        parser.error(f"no C sources in {' or '.join(str(root / top) for top in SOURCE_ROOTS)}")
    includes = [
        include
        for source in sources
        for include in (read_imports if source.suffix == ".py" else read_includes)(root, source)
    ]
    faults = [*layer_faults(sources, includes), *cycle_faults(includes)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
