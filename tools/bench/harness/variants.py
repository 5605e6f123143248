"""Reads variants as the command line names them, such as `auto+cores=2`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .job import Variant

DEFAULT = "stock,feedshim,auto,tuned,gpu"
HELP = (
    "stock; feedshim; auto or workers=N (FEEDSHIM_LOADER_WORKERS); tuned or tuned=N (the script "
    "rewritten, on stock); gpu (no loader); baseline, baseline2, ... Each may be followed by "
    "+cores=N and by any +VARIABLE=VALUE"
)


def parse_base(text: str, libraries: dict[str, Path]) -> Variant:
    word, _, count = text.partition("=")
    if text == "stock":
        return Variant(text)
    if text in libraries:
        return Variant(text, libraries[text])
    if text == "auto" or (word == "workers" and count.isdecimal()):
        setting = {"FEEDSHIM_LOADER_WORKERS": count or "auto"}
        return Variant(text, libraries["feedshim"], variables=setting)
    if text in ("tuned", "gpu"):
        return Variant(text, feed=text)
    if word == "tuned" and count.isdecimal():
        return Variant(text, feed="tuned", tuned_workers=int(count))
    raise ValueError(f"there is no variant {text!r}. The variants are: {HELP}")


def parse(text: str, libraries: dict[str, Path]) -> Variant:
    """Raises ValueError, with a message for the user."""
    base, *additions = text.split("+")
    variant = replace(parse_base(base, libraries), name=text)
    for addition in additions:
        name, equals, value = addition.partition("=")
        if name == "cores" and value.isdecimal() and int(value) > 0:
            variant = replace(variant, cores=int(value))
        elif equals and name.isidentifier() and name.isupper():
            variant = replace(variant, variables={**variant.variables, name: value})
        else:
            raise ValueError(f"in {text!r}, {addition!r} is neither cores=N nor VARIABLE=VALUE")
    return variant
