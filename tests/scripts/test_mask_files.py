"""However masks are stored, their classes are read right or named, and come back as they came."""

import numpy as np
import pytest
from PIL import Image

from tests.scripts.datasets import encoded
from tests.scripts.picture_files import AS_STORED, SEEDS, deep_png, exif, read_masks, save_files, with_palette
from tpugen.init.guess_shades import mask_classes
from tpugen.templates.runtime.predict.cells import save_picture

BOX = np.pad(np.ones((3, 4), "uint8"), ((1, 2), (2, 4)))
THREE = BOX + np.eye(6, 10, -5, "uint8") * 2
COLOURS = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])


def inked(alpha, ink, sheet=None):
    colours = np.where(alpha[..., None] > 0, ink, ink if sheet is None else sheet)
    return np.dstack([colours, alpha]).astype("uint8")


def shuffled_palette(y, colours, random):
    """As an optimizer leaves it: only the colours in use, in any order."""
    used = random.permutation(np.unique(y))
    return with_palette(np.argsort(used)[np.searchsorted(np.sort(used), y)], colours[used])


def stored_forms(count, random):
    """Each with `classes`, how a mask is drawn, and the endings that keep it."""
    colours = np.uint8([random.choice(256, count, replace=False) for _ in "rgb"]).T
    greys, deep = random.choice(256, count, replace=False), random.choice(65536, count, replace=False)
    by_colour, by_grey, by_deep = (
        {f"c{at}": shade for at, shade in enumerate(shades.tolist())} for shades in (colours, greys, deep)
    )
    every, with_alpha = ["png", "bmp", "tif", "gif"], ["png", "tif"]
    forms = {
        "values": (count, np.uint8, every),
        "values in RGB": (count, lambda y: np.uint8(np.dstack([y] * 3)), every[:3]),
        "values in 48 bits": (count, lambda y: deep_png(np.dstack([y] * 3)), ["png"]),
        "floats": (count, np.float32, ["tif"]),
        "greys": (by_grey, lambda y: np.uint8(greys[y]), every),
        "16 bits": (by_deep, lambda y: np.uint16(deep[y]), with_alpha),
        "palette": (count, lambda y: with_palette(y, colours), every[:3]),
        "palette by colour": (by_colour, lambda y: with_palette(y, colours), every),
        "own palettes": (by_colour, lambda y: shuffled_palette(y, colours, random), every),
        "own grey palettes": (count, lambda y: shuffled_palette(y, np.c_[[range(count)] * 3].T, random), every),
        "colours": (by_colour, lambda y: colours[y], every[:3]),
        "colours on a clear sheet": (by_colour, lambda y: np.uint8(np.dstack([colours[y], 255 * (y > 0)])), with_alpha),
        "values in alpha": (count, lambda y: inked(y, (0, 0, 0)), with_alpha),
    }
    if count == 2:
        forms["black and white"] = 2, lambda y: np.uint8(y * 255), every
        forms["one bit"] = 2, lambda y: y > 0, every
        forms["ink"] = 2, lambda y: inked(y * 255, colours[0]), with_alpha
        forms["ink on another colour"] = 2, lambda y: inked(y * 255, (0, 0, 0), (255, 255, 255)), with_alpha
        forms["grey ink"] = 2, lambda y: inked(y * 255, (9,)), with_alpha
    return forms


@pytest.mark.parametrize("seed", SEEDS)
def test_any_masks_keep_their_classes_in_training_in_init_and_in_predictions(tmp_path, seed):
    random = np.random.RandomState(seed)
    count = int(random.choice([2, 2, 3, 7]))
    y = random.randint(0, count, (4, 6, 10))
    y[0, 0, :count], y[1], y[2] = range(count), random.randint(count), np.minimum(y[2], 1)
    for name, (classes, draw, endings) in stored_forms(count, random).items():
        home, ending = tmp_path / name, random.choice(endings)
        found, examples, field = read_masks(home, [draw(own) for own in y], classes, ending=ending)
        assert (found == y).all(), (name, ending)

        save_picture(field.finished(y, examples)[0], str(home / "predicted.png"))
        true, predicted = Image.open(home / f"masks/00.{ending}"), Image.open(home / "predicted.png")
        if name == "palette":
            assert predicted.mode == "P" and np.array_equal(predicted, true)
        if name in ("floats", "16 bits"):
            assert np.array_equal(predicted, true)
        elif not ("ink" in name or "alpha" in name or "48" in name):
            assert np.array_equal(predicted.convert("RGB"), true.convert("RGB")), (name, ending)

        guessed, ignore = mask_classes(sorted((home / "masks").iterdir()), [])
        found = read_masks(home, [], guessed, ending=ending, ignore=ignore)[0]
        assert len(set(zip(found.flat, y.flat, strict=True))) == len(np.unique(found)) == count, (name, ending)


def test_an_empty_mask_with_no_alpha_may_lie_among_those_with_it(tmp_path):
    found = read_masks(tmp_path, [inked(BOX * 255, (255, 255, 255)), BOX * 0], 2)[0]
    assert (found == [BOX, BOX * 0]).all()


def test_a_photo_that_was_cut_out_is_its_alpha(tmp_path):
    photos = np.random.RandomState(0).randint(0, 256, (30, 6, 10, 3))
    assert (read_masks(tmp_path, [np.uint8(np.dstack([x, BOX * 255])) for x in photos], 2)[0] == BOX).all()


@pytest.mark.parametrize(
    ("masks", "classes", "said"),
    [
        ([BOX * 0, BOX * 0], 2, "hold only the value 0, so a single class"),
        ([BOX * 0 + 255], 2, "hold only the value 255, so a single class"),
        ([np.where(THREE == 2, 255, THREE)], 2, r"00.png has the value 1 and \S+00.png has 255.*`ignore=255`"),
        ([BOX, BOX * 255], 2, r"00.png has the value 1 and \S+01.png has 255.*`ignore=255`"),
        ([inked(THREE * 100, (255, 255, 255))], 2, "00.png has the value 100 in its alpha channel"),
        ([np.uint8(np.dstack([THREE, 255 * (np.indices((6, 10))[1] > 2)]))], 3, "both where it is transparent and"),
        (
            [with_palette(THREE, COLOURS), with_palette(THREE, COLOURS[[0, 2, 1]])],
            3,
            r"Index 1 is the colour \(128, 0, 0\) in the palette of \S+00.png, but the colour \(0, 128, 0\)",
        ),
    ],
)
def test_masks_that_could_mislead_are_named(tmp_path, masks, classes, said):
    with pytest.raises(ValueError, match=said):
        read_masks(tmp_path, masks, classes)


def test_the_void_is_ignored_where_the_spec_or_init_says_so(tmp_path):
    found = read_masks(tmp_path, [np.where(THREE == 2, 255, THREE)], 2, ignore=255)[0]
    assert (found[0] == np.where(THREE == 2, -1, THREE.astype(int))).all()
    assert mask_classes([tmp_path / "masks/00.png"], []) == (2, 255)


def test_the_reading_is_the_data_sets_and_not_each_files(tmp_path):
    """By its greys, the second file would fit too, with its classes swapped."""
    greys = np.c_[[[1, 0, 200]] * 3].T
    assert (read_masks(tmp_path, [with_palette(THREE, greys), with_palette(BOX, greys)], 3)[0] == [THREE, BOX]).all()


def turned(pixels, orientation, kind="PNG"):
    return encoded(AS_STORED[orientation](pixels), kind, exif=exif(orientation))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_a_mask_on_a_photos_stored_pixels_is_named_with_the_orientation(tmp_path, kind):
    photos = [turned(BOX, 6, kind), turned(BOX, 3, kind)]
    assert (read_masks(tmp_path, [BOX, BOX], 2, photos)[0] == BOX).all()
    assert (read_masks(tmp_path, [turned(BOX, 6), turned(BOX, 3)], 2, photos)[0] == BOX).all()
    with pytest.raises(
        ValueError, match=r"00.png is 6 x 10 pixels, but its image is 10 x 6 once its EXIF orientation 6"
    ):
        read_masks(tmp_path, [np.rot90(BOX), BOX], 2, photos)


@pytest.mark.parametrize(("orientation", "mask"), [(3, BOX), (6, BOX[:, :6])])
def test_an_orientation_that_no_size_gives_away_is_named(tmp_path, orientation, mask):
    with pytest.raises(ValueError, match=f"00.png has the EXIF orientation {orientation}, and the mask may be"):
        read_masks(tmp_path, [mask], 2, [turned(mask, orientation)], size=mask.shape)


def test_init_names_masks_of_one_class(tmp_path):
    save_files(tmp_path, [inked(BOX * 0 + 255, (9, 9, 9))])
    with pytest.raises(ValueError, match="no classes to tell apart"):
        mask_classes([tmp_path / "00.png"], [])


def test_init_sees_the_colours_where_one_palette_mask_was_saved_without_it(tmp_path):
    (mask := Image.fromarray(THREE.astype("uint8"))).putpalette([0, 0, 0, 0, 128, 0, 128, 0, 0])
    mask.save(tmp_path / "0.png"), mask.convert("RGB").save(tmp_path / "1.png")
    classes, _ = mask_classes(sorted(tmp_path.glob("*.png")), [])
    assert list(classes.values()) == ["#000000", "#008000", "#800000"]
