"""Real libraries' loaders get more workers, and valid batches. Only MONAI is installed for CI."""

import math

import pytest
from workers_support import assert_fed, either_script, workers


def run_with(cases, package, **settings):
    run = cases.run("workers_libraries.run", package, **settings, timeout=300, env=workers(4))
    if run.result is None:
        pytest.skip(f"needs {package}")
    assert_fed(run, 4)
    return run


@either_script
@pytest.mark.parametrize("package", ["monai", "albumentations", "torch_geometric"])
def test_masks_fit_and_no_augmentation_repeats(framework_cases, package, num_workers):
    run = run_with(framework_cases, package, num_workers=num_workers)
    assert run.result == {"fits": True, "distinct": 32, "samples": 64}
    assert run.loader["caveat"] is None


def test_ultralytics_trains(framework_cases):
    run = run_with(framework_cases, "ultralytics")
    assert len(run.result) == 16
    assert all(map(math.isfinite, run.result))
    assert any("will not repeat" in (loader["caveat"] or "") for loader in run.loaders)
