"""Holds shim/driver/types.h, functions.h and harmless.h against NVIDIA's newest cuda.h."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from test_forwarding import FUNCTIONS, HOOKED

SHIM = Path(__file__).parents[2] / "shim"
HEADER = SHIM.parent / ".deps/cuda/newest/nvidia/cu13/include/cuda.h"
TYPES = (SHIM / "driver/types.h").read_text()
COMPILER = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-w", f"-I{SHIM}", "-xc", "-"]
# feedshim reads the leading members of these and never makes one.
PREFIXES = {"CUmemAllocationProp"}


@pytest.fixture(scope="module")
def cuda_h():
    """Source lines that include cuda.h as the driver does, with every variant declared."""
    if not HEADER.exists():
        pytest.skip("no cuda.h in .deps/cuda: run `make deps`")
    return f'#define __CUDA_API_VERSION_INTERNAL\n#include "{HEADER}"\n'


def compile_c(source, *flags):
    done = subprocess.run(
        [*COMPILER, *flags], input=source, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, "\n".join(re.findall(".*error.*", done.stderr))
    return done.stdout


def prototypes(source):
    found = re.findall(r"CUresult\s+(cu\w+)\s*\(([^()]*)\)\s*;", compile_c(source, "-E", "-P"))
    return {name: [" ".join(one.split()) for one in listed.split(",")] for name, listed in found}


def test_constants_and_layouts(cuda_h, tmp_path):
    facts = re.findall(r"(?:X\(|#define )(CU\w+)[, ]", TYPES)
    for name in re.findall(r"^typedef [\w ]+[ *](CU\w+);", TYPES, re.MULTILINE):
        facts.append(f"sizeof({name})")
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", TYPES, re.DOTALL):
        if name not in PREFIXES:
            facts += [f"sizeof({name})", f"_Alignof({name})"]
        for member in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
            if member != "reserved":  # later toolkits carve new members out of it
                facts += [f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})"]
    assert {"CU_STREAM_LEGACY", "CUDA_SUCCESS", "offsetof(CUDA_MEMCPY3D, Depth)"} <= set(facts)

    def evaluate(include):
        prints = "".join(f'printf("%s %lld\\n", "{fact}", (long long){fact});' for fact in facts)
        source = f"{include}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{{prints}}}"
        compile_c(source, "-o", tmp_path / "facts")
        return subprocess.check_output([tmp_path / "facts"], text=True).splitlines()

    assert evaluate('#include "driver/types.h"\n') == evaluate(cuda_h)


def test_typedefs_are_the_toolkits_own(cuda_h):
    """C lets a typedef be repeated only with the same type. CUresult is an enumeration there."""
    ours = re.findall(r"^typedef .*;", TYPES.replace("typedef int CUresult;", ""), re.MULTILINE)
    assert len(ours) > 10
    compile_c(cuda_h + "\n".join(ours), "-fsyntax-only")


def same_parameter(ours, theirs):
    """A C expression. Enumerations count as `unsigned`, and `void *` stands for any pointer."""
    if re.fullmatch(r"(const )?void \*\w+", ours):
        their_type = re.sub(r"\w+$", "", theirs)
        return f"__builtin_classify_type(({their_type})0) == __builtin_classify_type((void *)0)"
    return f"__builtin_types_compatible_p(void({ours}), void({theirs}))"


def test_every_signature(cuda_h):
    ours = prototypes(
        '#include "driver/functions.h"\n'
        "#define DECLARE(symbol, parameters, ...) CUresult symbol parameters;\n"
        "#define DECLARE_HOOKED(symbol, class, ...) DECLARE(symbol, __VA_ARGS__)\n"
        "DRIVER_HOOKED_FUNCTIONS(DECLARE_HOOKED) DRIVER_CALLED_FUNCTIONS(DECLARE)\n"
    )
    assert len(ours) == (SHIM / "driver/functions.h").read_text().count("X(cu")
    theirs = prototypes(cuda_h)
    assert {name: len(theirs.get(name, [])) for name in ours} == {
        name: len(parameters) for name, parameters in ours.items()
    }
    checks = [
        f'_Static_assert({same_parameter(mine, real)}, "{name}: {mine} against {real}");'
        for name in ours
        for mine, real in zip(ours[name], theirs[name])
    ]
    compile_c(cuda_h + "\n".join(checks), "-fsyntax-only")


def test_every_function_is_hooked_or_harmless(cuda_h):
    listing = (SHIM / "driver/harmless.h").read_text()
    harmless = " ".join(re.findall(r'^ +"(.*)"', listing, re.MULTILINE)).split()
    hooked_names = {symbol.partition("_")[0] for symbol in HOOKED}
    assert len(set(harmless + HOOKED)) == len(harmless + HOOKED)

    def is_classified(symbol):
        name = symbol.partition("_")[0]
        return symbol in HOOKED or (symbol if name in hooked_names else name) in harmless

    symbols = set(re.findall(r"CUresult\s+(cu\w+)\s*\(", compile_c(cuda_h, "-E", "-P")))
    assert len(symbols) > 600
    assert sorted(symbol for symbol in symbols if not is_classified(symbol)) == []


def test_the_known_version_is_not_ahead_of_the_header(cuda_h):
    known = re.search(r"#define DRIVER_KNOWN_VERSION (\d+)", FUNCTIONS)[1]
    compile_c(f'{cuda_h}_Static_assert({known} <= CUDA_VERSION, "");', "-fsyntax-only")
