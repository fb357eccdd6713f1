"""A plain script's augmentations do what their names say, anew for each image and each epoch."""

import colorsys

import numpy as np
import pytest

from tests.scripts.plain import fitted_batches
from tests.specs import spec

pytestmark = pytest.mark.both_backends
COUNT, ROWS, COLUMNS = 64, 21, 31
# Red tells a pixel's row, and green its column.
RAMPS = np.dstack([*np.mgrid[:ROWS, :COLUMNS] * 4 + 60, np.full((ROWS, COLUMNS), 90)]).astype("uint8")


@pytest.fixture
def augmented(project):
    def draw(operations, image=RAMPS):
        """Two epochs of copies of one image."""
        np.savez("data.npz", x_train=np.stack([image] * COUNT), y_train=np.arange(COUNT) % 2)
        dataset = f'source = npz("data.npz"); shape = {image.shape}; classes = 2; batch = {COUNT}'
        batches, _ = fitted_batches(project(spec(dataset=dataset, augment=operations), runtime="none"), 2)
        first, second = (np.float64(batch[0]) for batch in batches)
        assert np.ptp(first, axis=0).max() > 1 and np.abs(first - second).max() > 1
        return np.concatenate([first, second])

    return draw


def geometry(images):
    """Near the centre: where in the old image it lies, and the steps there for a step down and one across."""
    places = (images[..., :2] - 60) / 4 - [ROWS // 2, COLUMNS // 2]
    centre = places[:, ROWS // 2, COLUMNS // 2]
    return centre, places[:, ROWS // 2 + 1, COLUMNS // 2] - centre, places[:, ROWS // 2, COLUMNS // 2 + 1] - centre


def assert_spans(values, low, high):
    slack = (high - low) / 8
    assert low - 1e-3 <= values.min() < low + slack and high - slack < values.max() <= high + 1e-3


@pytest.mark.parametrize("columns", [COLUMNS, ROWS])
@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
def test_flips_pads_and_crops(augmented, mode, columns):
    padded = np.pad(RAMPS[:, :columns], [(1, 1), (1, 1), (0, 0)], mode)
    views = [
        padded[::down, ::across][top : top + ROWS, left : left + columns]
        for down in (1, -1)
        for across in (1, -1)
        for top in range(3)
        for left in range(3)
    ]
    operations = f'random_flip("horizontal_and_vertical"); pad(1, mode="{mode}"); random_crop({ROWS}, {columns})'
    seen = {np.uint8(image).tobytes() for image in augmented(operations, RAMPS[:, :columns])}
    assert seen <= {view.tobytes() for view in views} and len(seen) > 30


def test_rotation(augmented):
    centre, down, across = geometry(augmented("random_rotate(30 degrees)"))
    assert np.abs(centre).max() < 1e-3 and down == pytest.approx(across[:, ::-1] * [1, -1], abs=1e-3)
    assert np.hypot(*down.T) == pytest.approx(1, abs=1e-3)
    assert_spans(np.degrees(np.arctan2(*across.T)), -30, 30)


def test_zoom(augmented):
    centre, down, across = geometry(augmented("random_zoom(0.2)"))
    assert np.abs(centre).max() < 1e-3 and down == pytest.approx(across[:, ::-1], abs=1e-3)
    assert_spans(down[:, 0], 0.8, 1.2)


def test_shift(augmented):
    centre, down, _ = geometry(augmented("random_shift(0.2)"))
    assert np.abs(down - [1, 0]).max() < 1e-3 and abs(np.corrcoef(centre.T)[0, 1]) < 0.3
    assert_spans(centre[:, 0], -0.2 * ROWS, 0.2 * ROWS)
    assert_spans(centre[:, 1], -0.2 * COLUMNS, 0.2 * COLUMNS)


def test_resized_crop(augmented):
    images = augmented(f"random_resized_crop({ROWS}, {COLUMNS}, scale=(0.1, 0.3), ratio=(0.5, 2))")
    centre, down, across = geometry(images)
    tall, wide = down[:, 0] * ROWS, across[:, 1] * COLUMNS
    assert_spans(tall * wide / (ROWS * COLUMNS), 0.1, 0.3)
    assert_spans(np.log2(wide / tall), -1, 1)
    assert_spans(centre[:, 1] / ((COLUMNS - wide) / 2), -1, 1)


def test_brightness(augmented):
    change = (augmented("random_brightness(0.1)") - RAMPS).reshape(2 * COUNT, -1)
    assert np.ptp(change, axis=1).max() < 1e-3
    assert_spans(change[:, 0], -25.5, 25.5)


@pytest.mark.parametrize(
    ("name", "fixed"), [("contrast", RAMPS.mean((0, 1))), ("saturation", (RAMPS @ [0.299, 0.587, 0.114])[..., None])]
)
def test_contrast_and_saturation(augmented, name, fixed):
    images, away = augmented(f"random_{name}(0.3)"), RAMPS - fixed
    factors = ((images - fixed) * away).sum((1, 2, 3)) / (away**2).sum()
    assert np.abs(fixed + factors[:, None, None, None] * away - images).max() < 0.05
    assert_spans(factors, 0.7, 1.3)


def test_hue(augmented):
    before = colorsys.rgb_to_hsv(*RAMPS[0, -1] / 255)
    after = np.array([colorsys.rgb_to_hsv(*image[0, -1] / 255) for image in augmented("random_hue(0.1)")])
    assert np.abs(after[:, 1:] - before[1:]).max() < 1e-4
    assert_spans(after[:, 0] - before[0], -0.1, 0.1)
