"""Real libraries' loaders give stock's batches, in reused blocks and without /dev/shm."""

import pytest
from dataloader_support import assert_handed_over


@pytest.fixture
def library_cases(framework_cases, frameworks_python, launch):
    probe = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    needed = ["monai", "webdataset", "torchdata"]
    if launch([frameworks_python, "-c", probe, *needed], shim=False).returncode:
        pytest.skip("needs MONAI, webdataset and torchdata: run `make deps`")
    return framework_cases


def test_torchvision_v2_monai_webdataset_and_torchdata(library_cases):
    case, options = "libraries.every_library", {"starts_cuda": False, "timeout": 300}
    run = library_cases.run(case, True, **options)
    if run.result == "no namespace":
        pytest.skip("this machine gives no private mount namespace")
    assert run.result == library_cases.run(case, False, stock=True, **options).result
    assert [len(batches) for batches in run.result.values()] == [12] * 4
    assert_handed_over(run)
    reused = [each["blocks_reused"] > 0 for each in run.loaders if each["batches"] > 3]
    assert reused == [True] * 4
