"""Every sentence of the promise and the contract has a test in sentences.txt, or a mark."""

import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
PAGES = ["docs/guarantees.md", "docs/dev/contract.md"]
UNTESTED = "†"


def sentences(page):
    """Each table row, list item and paragraph, cut at its full stops. A row reads across."""
    page = re.sub(r"^#.*|^\|.*\n\|[-|]+$", "", page, flags=re.MULTILINE)
    page = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", page)
    for block in re.split(r"\n\n|\n(?=\||- )", page):
        text = " ".join(block.replace("|", " ").split())
        yield from filter(None, re.split(rf"(?<=\.) |(?<=\.{UNTESTED}) ", text))


def read_evidence(listing):
    lines = [line for line in listing.splitlines() if line and not line.startswith("#")]
    return {words: names.split() for words, _, names in (line.partition(" => ") for line in lines)}


def faults(page, evidence, known):
    claims = list(sentences(page))
    for claim in claims:
        if UNTESTED not in claim and not any(words in claim for words in evidence):
            yield f"no test and no {UNTESTED}: {claim}"
    for words, names in evidence.items():
        count = sum(words in claim for claim in claims)
        if count != 1:
            yield f"in {count} sentences: {words}"
        if not names:
            yield f"names no test: {words}"
        yield from (f"no such test: {name}" for name in names if name not in known | {"-"})


def find_all(pattern, files):
    return {name for file in TESTS.glob(files) for name in re.findall(pattern, file.read_text())}


def test_every_sentence_has_a_test_or_a_mark():
    known = find_all(r"(?m)^ *def (test_\w+)\(", "**/test_*.py")
    known |= find_all(r"START_TEST\((\w+)\)", "unit/test_*.c")
    known |= find_all(r'\{"(\w+)",\s+\.run', "scenarios/program/*.c")
    page = "\n".join((TESTS.parent / name).read_text() for name in PAGES)
    evidence = read_evidence((TESTS / "guarantees/sentences.txt").read_text())
    assert not (found := list(faults(page, evidence, known))), "\n".join(found)


@pytest.mark.parametrize(
    ("page", "listing", "expected"),
    [
        ("It holds. It may.† So\ndoes this.", "holds => real\nSo does => real", []),
        ("| A | B |\n|---|---|\n| One | two. Three |", "One two => real", ["Three"]),
        ("It holds.", "holds => gone", ["no such test: gone"]),
        ("It holds.", "holds", ["names no test"]),
        ("It holds. It holds on.", "holds => real", ["in 2 sentences"]),
        ("It may.†", "holds => real", ["in 0 sentences"]),
    ],
)
def test_the_check_finds_each_kind_of_gap(page, listing, expected):
    found = list(faults(page, read_evidence(listing), {"real"}))
    assert len(found) == len(expected)
    assert all(part in fault for part, fault in zip(expected, found))
