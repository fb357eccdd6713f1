"""What each augmentation does to pixels and labels, seen through a script's own pipeline."""

import colorsys
import re
from importlib import import_module

import numpy as np
import pytest

from tests.scripts.project import BACKEND, first_batches, save_arrays
from tests.specs import spec
from tpugen.language.words import words_of

DATASET = 'source = npz("data.npz"); validation = npz("data.npz", x="x_test", y="y_test"); classes = 2; shuffle = false; batch = 200'
# Red counts columns and green rows, so a pixel tells where it came from.
RAMP = np.dstack([*np.meshgrid(np.arange(17) * 10 + 40, np.arange(17) * 10 + 40), np.full((17, 17), 100)]).astype(
    "uint8"
)


pytestmark = pytest.mark.both_backends


@pytest.fixture
def augmented(project):
    """Two epochs of one batch, in raw pixel units, with the first epoch's labels."""

    def run(operations, images=RAMP, scaling="rescale = 1 / 255"):
        x = np.broadcast_to(images, (200, *images.shape[-3:]))
        np.savez("data.npz", x_train=x, y_train=np.arange(200) % 2, x_test=x, y_test=np.arange(200) % 2)
        job = project(spec(dataset=f"{DATASET}; shape = (17, 17, 3); {scaling}", augment=operations))
        [loop] = job.loops()
        (first, labels), (second, _) = first_batches(loop.run.batches, 2)
        assert not np.array_equal(first, second), "each epoch draws anew"
        assert len({each.tobytes() for each in first}) > 1, "each example draws its own"
        assert np.array_equal(first_batches(loop.run.batches, first_step=1)[0][0], second), "the step decides"
        held_out = first_batches(loop.validation)[0][0]
        # Compiled, as JAX's batches are: XLA rounds a standardized value in its own way.
        prepare = import_module("jax").jit(job.fields.input.prepare) if BACKEND == "jax" else job.fields.input.prepare
        assert np.array_equal(held_out, prepare(x)), "validation is spared"
        if labels.ndim == 1:
            assert labels.tolist() == [0, 1] * 100
        return first * 255 if "rescale" in scaling else first, labels

    return run


def assert_spans(values, low, high):
    slack = (high - low) / 10
    assert low - slack / 10 <= values.min() < low + slack and high - slack < values.max() <= high + slack / 10


def slopes(x):
    """How far the source moves for one pixel to the right, at the centre."""
    return (x[:, 8, 9, :2] - x[:, 8, 7, :2]).T / 20


@pytest.mark.parametrize(
    ("mode", "corners"), [("horizontal", {(40, 40), (200, 40)}), ("vertical", {(40, 40), (40, 200)})]
)
def test_random_flip(augmented, mode, corners):
    assert set(map(tuple, augmented(f'random_flip("{mode}")')[0][:, 0, 0, :2].round())) == corners


def test_pad_and_random_crop(augmented):
    x, _ = augmented("pad(2); random_crop(17, 17)")
    assert set(map(tuple, x[:, 8, 8, :2].round())) == {(a, b) for a in range(100, 141, 10) for b in range(100, 141, 10)}
    assert (x[x[:, 8, 8, 0] < 115, :, 0] == 0).all()


def test_blanks_are_zero_after_standardizing_too(augmented):
    x, _ = augmented("cutout(4)", scaling="standardize = true")
    assert set((np.abs(x).max(-1) < 1e-4).sum((1, 2))) <= {16, 17}


def test_random_rotate(augmented):
    x, _ = augmented("random_rotate(30 degrees)")
    assert_spans(np.degrees(np.arctan2(*slopes(x)[::-1])), -30, 30)
    np.testing.assert_allclose(x[:, 8, 8], np.broadcast_to(RAMP[8, 8], (200, 3)), atol=0.01)


def test_random_zoom(augmented):
    assert_spans(slopes(augmented("random_zoom(0.2)")[0])[0], 0.8, 1.2)


def test_random_shift(augmented):
    assert_spans((augmented("random_shift(0.2)")[0][:, 8, 8, :2] - 120) / 170, -0.2, 0.2)


def test_random_resized_crop(augmented):
    assert_spans(slopes(augmented("random_resized_crop(17, 17, scale=(0.25, 0.81), ratio=(1, 1))")[0])[0], 0.5, 0.9)


def test_random_brightness(augmented):
    change = augmented("random_brightness(0.1)")[0] - RAMP
    assert_spans(change, -25.5, 25.5)
    assert change.std((1, 2, 3)).max() < 1e-3


def test_random_contrast(augmented):
    x, _ = augmented("random_contrast(0.3)")
    assert_spans(slopes(x)[0], 0.7, 1.3)
    np.testing.assert_allclose(x[..., 0].mean((1, 2)), 120, atol=0.01)


def test_random_saturation(augmented):
    corner = augmented("random_saturation(0.2)")[0][:, 0, 0]
    assert_spans((corner[:, 2] - corner[:, 0]) / 60, 0.8, 1.2)


def test_random_hue(augmented):
    hues, _, values = np.transpose([colorsys.rgb_to_hsv(*each) for each in augmented("random_hue(0.1)")[0][:, 0, 0]])
    assert_spans(hues, 2 / 3 - 0.1, 2 / 3 + 0.1)
    np.testing.assert_allclose(values, 100, atol=0.01)


def test_gaussian_noise(augmented):
    assert (augmented("gaussian_noise(0.04)")[0] - RAMP).std() == pytest.approx(0.04 * 255, rel=0.02)


def test_cutout(augmented):
    x, _ = augmented("cutout(5)")
    blank = (x == 0).all(-1)
    assert set(blank.sum((1, 2))) == {25} and blank.any(0).mean() > 0.9


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_labels_are_mixed_as_the_pixels_are(augmented, name):
    x, labels = augmented(f"{name}(1.0)", np.broadcast_to(np.uint8(np.arange(200) % 2 * 255), (3, 17, 17, 200)).T)
    np.testing.assert_allclose(labels[:, 1], x.mean((1, 2, 3)) / 255, atol=1e-4)
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)
    assert 0.3 < ((labels[:, 1] > 0.02) & (labels[:, 1] < 0.98)).mean() < 0.6
    assert np.isin(x.round(), (0, 255)).all() == (name == "cutmix")


def test_rand_augment(augmented):
    x, _ = augmented("rand_augment(1, 0.5)")
    assert 0 <= x.min() <= x.max() <= 255.001
    assert 15 < len({each.round().tobytes() for each in x}) <= 21  # 9 operations with two signs, 2 with one, and none
    assert 0.02 < (np.abs(x - RAMP).max((1, 2, 3)) < 0.01).mean() < 0.2


def test_every_augmentation_is_tested():
    with open(__file__, encoding="utf-8") as file:
        text = file.read()
    assert [name for name in words_of("augmentation") if not re.search(rf'["\' ]{name}["(]', text)] == []


def test_an_autoencoder_s_target_is_moved_but_not_corrupted(project):
    data = save_arrays(shape=(8, 8))
    dataset = 'source = npz("data.npz"); shape = (8, 8); shuffle = false; batch = 100'
    text = spec(
        'task = "autoencoder"',
        dataset=dataset,
        model="Dense(8)",
        train='length = 1 epoch; loss = "mse"',
        augment='random_flip("vertical"); gaussian_noise(0.02)',
    )
    x, y = map(np.round, *first_batches(project(text).batches()))
    flipped = (y == data["x_train"][:, ::-1]).all((1, 2))
    assert (flipped | (y == data["x_train"]).all((1, 2))).all() and flipped.any()
    assert (x - y).std() == pytest.approx(5.1, rel=0.1)
