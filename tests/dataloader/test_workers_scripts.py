"""No guard fires on ordinary scripts: they get their workers, and keep them over epochs."""

import math

import pytest
from workers_support import assert_fed, workers

BATCHES = 16  # of one loader, in all epochs


@pytest.mark.parametrize(
    ("case", "batches"),
    [
        ("torchvision_datasets", 4 * BATCHES),
        ("accelerated", BATCHES),
        ("lightning_with_validation", BATCHES),
    ],
)
def test_loops(framework_cases, case, batches):
    run = framework_cases.run(f"workers_scripts.{case}", env=workers(2))
    assert run.result == batches
    assert_fed(run, 2)


@pytest.mark.parametrize("case", ["trainer_with_image_processor", "trainer_with_tokenizer"])
def test_the_trainer_reaches_stocks_loss(framework_cases, case):
    assert_fed(framework_cases.same_as_stock(f"workers_scripts.{case}", env=workers()))


@pytest.mark.parametrize(
    ("package", "case"), [("pandas", "pandas_table"), ("datasets", "trainer_with_set_transform")]
)
def test_tables(framework_cases, package, case):
    run = framework_cases.run("workers_scripts.with_package", package, case, env=workers())
    if run.result is None:
        pytest.skip(f"needs {package}")
    assert math.isfinite(run.result)
    assert_fed(run)
