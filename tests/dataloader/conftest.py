import contextlib

import pytest

pytest.register_assert_rewrite("dataloader_support")

from dataloader_support import CASE_VARIABLES, CaseServer  # noqa: E402


@pytest.fixture(scope="session")
def cases(torch_python, environment, tmp_path_factory):
    """Runs the functions of cases/: see CaseServer.run and same_as_stock."""
    server = CaseServer(torch_python, environment(env=CASE_VARIABLES), tmp_path_factory)
    with contextlib.closing(server):
        yield server


@pytest.fixture(scope="session")
def framework_cases(frameworks_python, environment, tmp_path_factory):
    """The same, with the Hugging Face Trainer and Lightning imported."""
    variables = environment(env=CASE_VARIABLES | {"HF_HUB_OFFLINE": 1})
    imports = ["transformers.trainer", "lightning"]
    server = CaseServer(frameworks_python, variables, tmp_path_factory, imports)
    with contextlib.closing(server):
        yield server
