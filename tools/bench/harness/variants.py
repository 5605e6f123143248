"""Reads variants as the command line names them, such as `auto+cores=2`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .job import Variant

REWRITES = ("tuned", "prefetch", "persistent", "gpu-decoder")
FEEDS = (*REWRITES, "gpu", "gpu-sync")
HELP = (
    "stock; feedshim; run (through `feedshim run`); auto or workers=N (FEEDSHIM_LOADER_WORKERS); "
    "baseline, baseline2, ...; tuned or tuned=N (the best rewrite); prefetch or persistent (one "
    "part of it); gpu-decoder; gpu or gpu-sync (no loader). These combine with +, also with "
    "cores=N and any VARIABLE=VALUE"
)


def add_word(variant: Variant, word: str, libraries: dict[str, Path]) -> Variant | None:
    name, equals, value = word.partition("=")
    library = variant.library or libraries["feedshim"]
    if word == "stock" or word in libraries:
        return replace(variant, library=libraries.get(word))
    if word == "run":
        return replace(variant, library=library, through_command=True)
    if word == "auto" or (name == "workers" and value.isdecimal()):
        setting = {"FEEDSHIM_LOADER_WORKERS": value or "auto"}
        return replace(variant, library=library, variables=variant.variables | setting)
    if word in FEEDS:
        return replace(variant, feed=word)
    if name == "tuned" and value.isdecimal():
        return replace(variant, feed=name, tuned_workers=int(value))
    if name == "cores" and value.isdecimal() and int(value) > 0:
        return replace(variant, cores=int(value))
    if equals and name.isidentifier() and name.isupper():
        return replace(variant, variables=variant.variables | {name: value})
    return None


def parse(text: str, libraries: dict[str, Path]) -> Variant:
    """Raises ValueError, with a message for the user."""
    variant = Variant(text)
    for word in text.split("+"):
        if not (changed := add_word(variant, word, libraries)):
            raise ValueError(f"there is no variant {word!r}. The variants are: {HELP}")
        variant = changed
    command = variant.library.with_name("feedshim") if variant.library else Path()
    if variant.through_command and not command.is_file():
        raise ValueError(f"{text!r} needs the command beside the library: {command}")
    return variant
