"""Pillow's calls and torchvision's transforms give stock's bytes, strides and random numbers."""

import pytest
from dataloader_support import IS_LONG
from fetch_checks import assert_ran, shares

SEEDS = range(40 if IS_LONG else 1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.any_version
def test_pillows_calls(fetches, seed):
    assert_ran(fetches.same_as_stock("images.pillow_calls", seed, 240), resize=0.3, color=0.3)


@pytest.mark.skipif(not IS_LONG, reason="under `make test-long`")
def test_every_colour_to_and_from_hsv(fetches):
    assert_ran(fetches.same_as_stock("images.every_colour"), color=1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.any_version
def test_random_pipelines(fetches, version, seed):
    run = fetches.same_as_stock("images.pipelines", seed, 150, version)
    assert_ran(run, resize=0.1, to_tensor=0.1, color=0.005, crop=0)


@pytest.mark.any_version
def test_padded_crops_of_small_images(fetches):
    assert_ran(fetches.same_as_stock("images.small_images"), crop=0.6, to_tensor=0.7)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.any_version
def test_random_resized_crops(fetches, seed):
    assert_ran(fetches.same_as_stock("images.resized_crops", seed), resize=0.2)


def test_a_check_that_raises_turns_its_shortcut_off(fetches):
    run = fetches.same_as_stock("images.draws_that_take_no_generator")
    assert "RandomHorizontalFlip differs" in run.loader["shortcut_off"]


def test_a_v1_transform_of_a_v2_image_follows_the_return_type(fetches):
    fetches.same_as_stock("images.return_type_of_mixed_versions")


def test_normalising_in_place_is_learnt_apart(fetches):
    assert_ran(fetches.same_as_stock("images.normalised_in_place_or_not"), to_tensor=0.4)


def test_to_tensor_outside_a_compose(fetches):
    assert_ran(fetches.same_as_stock("images.to_tensor_alone"), to_tensor=0.8)


def test_a_loader_that_none_has_fitted_looks_again_in_its_sixteenth_epoch(fetches):
    assert fetches.same_as_stock("images.fits_only_later").loader["samples_to_tensor"] == 5 * 8 - 1


@pytest.mark.needs("timm")
def test_timms_transforms(fetches):
    run = fetches.same_as_stock("images.timm_transforms")
    assert_ran(run, resize=0.9, color=0.5, to_tensor=0.7)


def test_changes_hooks_and_patches_in_mid_run(fetches):
    run = fetches.same_as_stock("images.changes_in_mid_run")
    assert_ran(run, resize=0.6, to_tensor=0.6)
    assert "has been replaced" in run.loader["shortcut_off"]


def test_what_is_patched_pickles_prints_and_scripts(fetches):
    assert "to_tensor" in shares(fetches.same_as_stock("images.libraries_look_as_they_do"))


@pytest.mark.any_version
def test_a_function_that_the_program_keeps_is_still_the_librarys(fetches):
    assert_ran(fetches.same_as_stock("images.kept_functions"), resize=1, to_tensor=0.4)


def test_a_compiled_compose_has_no_graph_break(fetches):
    assert "to_tensor" in shares(fetches.same_as_stock("images.compiled_transform"))


@pytest.mark.parametrize(("name", "left"), [("PIL", {}), ("torchvision", {"resize": 0.5})])
def test_an_unknown_version_is_left_alone(fetches, name, left):
    run = fetches.same_as_stock("images.unknown_version", name)
    assert_ran(run, **left)
    assert run.loader["shortcut_off"] == f"feedshim does not know {name} 99.1.0"


def test_a_library_that_computes_otherwise_is_left_alone(fetches):
    run = fetches.same_as_stock("images.another_pillow")
    assert shares(run) == {}
    assert run.loader["shortcut_off"] == "Pillow's blend differs from feedshim's"
    assert "no shortcuts: Pillow's blend differs" in run.output


def test_the_option_turns_all_off(fetches):
    run = fetches.run("images.to_tensor_alone", env={"FEEDSHIM_FETCH": "off"})
    assert (run.loader["samples"], run.loader["samples_to_tensor"]) == (0, 0)
    assert run.loader["shortcut_off"] == "FEEDSHIM_FETCH is off"
