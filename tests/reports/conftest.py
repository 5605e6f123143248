"""The feedshim command, for the tests of `report` and `compare`."""

import json

import pytest


@pytest.fixture
def feedshim(launch, build):
    def run(*arguments, status=0, **options):
        result = launch([build / "feedshim", *arguments], shim=False, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def merged(feedshim):
    return lambda *paths: json.loads(feedshim("report", "--json", *paths).stdout)


@pytest.fixture
def screen(feedshim):
    """The text report, which has to be plain text that fits one screen."""

    def run(*paths, status=0):
        text = feedshim("report", *paths, status=status).stdout
        lines = text.removesuffix("\n").split("\n")
        assert len(lines) <= 30, text
        assert all(0 < len(line) <= 100 and line.isprintable() for line in lines), text
        return text

    return run
