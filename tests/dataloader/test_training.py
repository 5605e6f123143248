"""Batches, losses and weights are stock's, bit for bit, random augmentation included."""

from dataloader_support import assert_handed_over


def assert_trained(run, steps):
    assert len({loss for _, loss in run.result["steps"]}) >= steps
    assert_handed_over(run)
    assert run.loaders[0]["blocks_made"] > 0


def test_in_a_plain_loop(cases):
    assert_trained(cases.same_as_stock("training.plain_loop"), 24)


def test_under_the_hugging_face_trainer(framework_cases):
    assert_trained(framework_cases.same_as_stock("training.under_the_trainer"), 24)


def test_under_lightning(framework_cases):
    assert_trained(framework_cases.same_as_stock("training.under_lightning"), 36)
