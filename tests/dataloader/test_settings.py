"""The hand-over gives stock's batches under each of the loader's settings."""

from dataloader_support import assert_handed_over


def test_forked_workers(cases):
    run = cases.same_as_stock("settings.epochs", num_workers=2)
    assert_handed_over(run)
    assert run.loader["batches"] == 24
