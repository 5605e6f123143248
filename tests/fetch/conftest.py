import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "dataloader"))
pytest.register_assert_rewrite("dataloader_support", "fetch_checks")

from dataloader_support import CASE_VARIABLES, CASES, CaseServer  # noqa: E402

IMPORTS = "torchvision", "cv2", "pandas", "timm"


def without_folder(value):
    """Each run has a folder of its own, which Pillow 10.4 puts into errors and warnings."""
    return re.sub(r"/case\d+/", "/", value) if type(value) is str else value


def differences(stock, own, place=""):
    if type(stock) is type(own) is dict and stock.keys() == own.keys():
        for key in stock:
            yield from differences(stock[key], own[key], f"{place}[{key!r}]")
    elif type(stock) is type(own) is list and len(stock) == len(own):
        yield from differences(dict(enumerate(stock)), dict(enumerate(own)), place)
    elif without_folder(stock) != without_folder(own):
        texts = repr(stock), repr(own)
        start = max(0, next((at for at, (a, b) in enumerate(zip(*texts)) if a != b), 0) - 200)
        yield f"{place}\n  stock: {texts[0][start:][:400]}\n  own:   {texts[1][start:][:400]}"


class FetchServer(CaseServer):
    def same_as_stock(self, case, *arguments, **options):
        """Shows only where the results differ, since they are long."""
        stock = self.run(case, *arguments, stock=True, **options)
        run = self.run(case, *arguments, **options)
        assert run.result is not None
        if found := [*differences(stock.result, run.result)]:
            pytest.fail("\n".join(found[:5]), pytrace=False)
        return run


@pytest.fixture(scope="session")
def installed(torch_python):
    probe = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]))"
    return subprocess.check_output([torch_python, "-c", probe, *IMPORTS], text=True).split()


@pytest.fixture(scope="session")
def server(torch_python, environment, tmp_path_factory, installed):
    if "torchvision" not in installed:
        pytest.skip("this Python has no torchvision")
    variables = environment()
    folders = filter(None, [HERE / "cases", CASES, variables.get("PYTHONPATH")])
    variables = environment(env=CASE_VARIABLES | {"PYTHONPATH": ":".join(map(str, folders))})
    with contextlib.closing(
        FetchServer(torch_python, variables, tmp_path_factory, installed)
    ) as own:
        yield own


@pytest.fixture
def fetches(server, installed, request):
    """Runs the functions of cases/, as `cases` does in tests/dataloader."""
    for mark in request.node.iter_markers("needs"):
        if mark.args[0] not in installed:
            pytest.skip(f"this Python has no {mark.args[0]}")
    return server
