"""Images keep their depth, on one scale for the whole data set, and every file is used or counted."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.scripts.datasets import encoded
from tests.scripts.listings import named
from tests.scripts.picture_files import AS_STORED, SEEDS, deep_png, deep_tiff, exif, read_photos, save_files
from tests.scripts.project import needs_exports, tf
from tests.specs import spec
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.photo import Images, Photo
from tpugen.templates.runtime.loading.new_images import given_image_rows
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.columns import ColumnRows
from tpugen.templates.runtime.sources.folders import folder_rows

RAMP = np.linspace(0, 1, 60).reshape(6, 10)


def deep_forms(random):
    """Each with its values, and how they are written."""
    top, turn = int(random.choice([200, 1000, 4095, 16383, 65535])), int(random.randint(1, 9))
    whole = random.randint(0, top + 1, (3, 6, 10, 3)) // np.reshape([1, 3, 40], (3, 1, 1, 1))
    floats = np.float32((whole / top - random.choice([0, 0.5])) * random.choice([1e-3, 1, 1.4, 1.6, 255, 3e4]))
    grey, stored, opaque = whole[..., 0], AS_STORED[turn], np.full((6, 10), 65535)
    return {
        "PNG": (grey, lambda x: encoded(np.uint16(stored(x)), exif=exif(turn))),
        "TIFF": (grey, lambda x: encoded(np.uint16(stored(x)), "TIFF", exif=exif(turn))),
        "big-endian TIFF": (grey, lambda x: encoded(x.astype(">u2"), "TIFF")),
        "signed TIFF": (grey - top // 3, lambda x: encoded(np.int32(x), "TIFF", compression="tiff_lzw")),
        "float TIFF": (floats[..., 0], lambda x: encoded(x, "TIFF")),
        "PNG with alpha": (grey, lambda x: deep_png(np.dstack([x, opaque]))),
        "RGB PNG": (whole, deep_png),
        "RGBA PNG": (whole, lambda x: deep_png(np.dstack([x, opaque]))),
        "RGB TIFF": (whole, lambda x: deep_tiff(stored(x), *random.choice(["<", ">"], 1), random.rand() < 0.5, turn)),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_any_deep_images_keep_every_value_on_one_scale(tmp_path, seed):
    for name, (values, write) in deep_forms(np.random.RandomState(seed)).items():
        save_files(tmp_path / name, map(write, values))
        found, fields = read_photos(tmp_path / name, values.shape[1:])
        [(black, white)] = fields.input.learned["pixel_ranges"].values()
        assert np.allclose(found, (values - np.float64(black)) * 255 / (white - black), 1e-6, 0), name
        assert len(np.unique(found)) == len(np.unique(values)), name
        assert found.min() > -26 and found.max() < 281 and np.ptp(found) > 10, name
        alone = read_photos(tmp_path / name / "02.png", values.shape[1:], fields)[0]
        assert (alone[0] == found[2]).all(), name


@pytest.mark.parametrize("seed", SEEDS)
def test_any_folder_of_8_bit_images_keeps_its_bits_and_counts_its_other_files(tmp_path, seed, capsys):
    random, wanted = np.random.RandomState(seed), {}
    modes = {"PNG": ["1", "L", "P", "RGB", "RGBA", "LA"], "BMP": ["1", "L", "P", "RGB"], "GIF": ["L", "P"]}
    modes |= {"TIFF": ["1", "L", "P", "RGB", "RGBA", "CMYK"], "WEBP": ["RGB"], "JPEG": ["L", "RGB", "CMYK"]}
    for index in range(12):
        kind = random.choice(list(modes))
        image = Image.fromarray(random.randint(0, 256, (6, 10, 3), "uint8")).convert(random.choice(modes[kind]))
        name = f"{index % 2}/{index}{random.choice([f'.{kind}', f'.{kind.lower()}', '', '.dat'])}"
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.save(tmp_path / name, kind)
        wanted[name] = np.asarray(Image.open(tmp_path / name).convert("RGB"))
    others = random.choice(["a.txt", "b.json", "LICENSE", ".DS_Store", "._1.png", "Thumbs.db"], seed % 7, False)
    for name in others:
        (tmp_path / "0" / name).write_text("no image")
    examples = read_fields(folder_rows(str(tmp_path)), Fields(photo=Photo("file", (6, 10, 3))))
    found = np.asarray(examples.x)
    assert found.dtype == np.uint8 and list(examples.ids) == sorted(wanted)
    assert (found == [wanted[name] for name in sorted(wanted)]).all()
    said = capsys.readouterr().out
    assert sum(map(int, re.findall(r"skipped (\d+) file", said))) == len(others) and said.count("\n") <= 2


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_deep_image_is_fitted_as_its_8_bit_twin_is(tmp_path, fit, channels):
    pixels = np.random.RandomState(0).randint(0, 256, (12, 20, 4), "uint8")
    pixels[..., 3] = 255 if channels == 4 else pixels[..., 3]
    save_files(tmp_path, [pixels, deep_png(pixels.astype(int) * 257)])
    plain, deep = read_photos(tmp_path, None, Fields(photo=Photo("file", (8, 8, channels), fit)))[0]
    assert np.abs(plain - deep).max() < 1.6


def test_images_in_memory_keep_their_depth():
    scans = [Image.fromarray(np.uint16(RAMP * top)) for top in (4095, 300)]
    fields, wanted = Fields(photo=Photo("scan", (6, 10))), np.array(scans) * (255 / 4095)
    for cells in (scans, list(map(encoded, scans)), np.array(scans), list(np.array(scans))):
        assert np.allclose(read_fields(ColumnRows("rows", {"scan": cells}), fields).x, wanted)


@pytest.mark.parametrize(
    ("training", "new", "said"),
    [
        (np.uint8(RAMP * 255), np.uint16(RAMP * 4095), "0 to 4095, on a scale that no training image has"),
        (np.uint8(RAMP * 255), np.float32(RAMP), "0 to 1, on a scale that no training image has"),
        (np.uint16(RAMP * 4000), np.uint16(RAMP * 65535), "far beyond the training images' 0 to 4095"),
        (np.float32(RAMP), np.float32(RAMP * 255), "far beyond the training images' 0 to 1"),
        (np.float32(RAMP), np.float32(RAMP * np.nan), "holds NaN"),
    ],
)
def test_a_new_image_on_another_scale_is_named(tmp_path, training, new, said):
    save_files(tmp_path / "old", [training], "tif"), save_files(tmp_path / "new", [new], "tif")
    with pytest.raises(ValueError, match=f"new/00.tif: .*{said}"):
        read_photos(tmp_path / "new", None, read_photos(tmp_path / "old", (6, 10))[1])


def test_a_run_that_stored_no_scale_goes_on_reading_8_bits(tmp_path, capsys):
    save_files(tmp_path, [np.uint16(RAMP * 4095), np.float32(RAMP), np.float32(RAMP * 200)], "tif")
    (fields := Fields(photo=Photo("file", (6, 10)))).follow({"data": {}})
    found = read_photos(tmp_path, None, fields)[0]
    assert found.dtype == np.uint8 and np.abs(found - [RAMP * 4095 / 257, RAMP * 255, RAMP * 200]).max() < 0.51
    assert capsys.readouterr().out.count("rounded to 8 bits") == 1 and not fields.input.learned


@pytest.mark.parametrize("colours", [1, 3])
def test_a_stored_run_of_arrays_takes_16_bits_and_names_12(project, colours):
    script = project(spec(dataset='source = builtin("mnist"); batch = 4')).infer_script
    (fields := script.make_fields()).follow({"data": {}})
    for top in (65535, 4095):
        save_files(
            str(top), [deep_png(np.full((28, 28, 3), top)) if colours == 3 else np.full((28, 28), top, "uint16")]
        )

    def read(folder):
        return np.asarray(script.read_input(folder, fields).x)

    assert (read("65535") == 255).all()
    with pytest.raises(ValueError, match=r"4095/00\.png: .* to 4095, on a scale that no training image has"):
        read("4095")


def test_new_images_never_settle_the_scale(tmp_path):
    save_files(tmp_path, [np.float32(RAMP * 1.6)], "tif")
    fields = Fields(input=Images((6, 10)))
    with pytest.raises(ValueError, match="on a scale that no training image has"):
        np.asarray(read_fields(given_image_rows(str(tmp_path), fields), fields).x)


def test_frames_that_are_left_out_are_told_of_once(tmp_path, capsys):
    pages = [Image.new("L", (10, 6), shade) for shade in (10, 20)]
    save_files(tmp_path, [encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:])] * 2, "tif")
    assert (read_photos(tmp_path, (6, 10))[0] == 10).all() and capsys.readouterr().out.count("only its first") == 1


@needs_exports
@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_a_run_predicts_and_exports_on_its_training_scale(project):
    for name, start in (("dim", 300), ("lit", 3000)):
        save_files(f"scans/{name}", [np.full((4, 4), start + at, "uint16") for at in range(4)])
    save_files("new", [np.full((4, 4), value, "uint16") for value in (700, 701)])
    dataset = (
        'source = image_folder("scans"); shape = (4, 4, 1); classes = ["dim", "lit"]; rescale = 1 / 255; batch = 4'
    )
    job = project(spec(dataset=dataset, save='export = ["saved_model"]', augment="random_brightness(0.1)")).train()
    x = np.float32([700, 701]).repeat(16).reshape(2, 4, 4, 1) / 4095
    scores = np.exp(np.asarray(job.model()(x)))
    wanted = scores / scores.sum(1, keepdims=True)
    assert np.allclose(job.infer_script.load().predict("new").iloc[:, -1], wanted.max(1), atol=1e-6)
    saved = tf.saved_model.load(job.run / "saved_model")
    assert np.allclose(saved.serve(x * 255), wanted, atol=1e-6)


@pytest.mark.full
def test_a_deep_target_comes_back_on_its_own_scale(project):
    scans = np.random.RandomState(0).randint(0, 4096, (8, 4, 4)).astype("uint16")
    save_files("noisy", scans), save_files("clean", scans)
    form = "shape=(4, 4, 1), rescale=1 / 255"
    top = f'input noisy = image("noisy", {form}); output clean = image("clean", {form}, loss="mse")'
    model = 'Conv2D(1, 1, kernel_initializer="ones")'
    job = project(named(top, dataset='source = paired(noisy="noisy", clean="clean"); batch = 4', model=model))
    job.train().infer("--input", "noisy", "--output", "out.csv")
    found = [np.asarray(Image.open(path)) for path in sorted(Path("out-images").iterdir())]
    assert np.abs(np.array(found, int) - scans).max() < 20


def test_dark_images_and_floats_of_whole_numbers_are_read_on_the_training_scale(project, capsys):
    dark, bright = np.uint16(RAMP * 200), np.uint16(RAMP * 60000)
    save_files("scans/dark", [dark] * 2), save_files("scans/bright", [bright] * 2)
    dataset = 'source = image_folder("scans"); shape = (6, 10, 1); classes = 2; rescale = 1 / 255; batch = 4'
    job = project(spec(dataset=dataset, train="length = 1 step")).train()
    predict = job.infer_script.load().predict
    for pixels, forms in ((dark, ["scans/dark", dark[None]]), (bright, [np.float32([bright]), [np.float64(bright)]])):
        scores = np.exp(job.model()(pixels[None, ..., None] / 65535))
        for given in forms:
            assert np.allclose(predict(given).iloc[:, -1], scores.max() / scores.sum(), atol=1e-6)
    said = "Warning: scans/dark has values from 0 to 200, but the model was trained on values from 0 to 60000."
    assert said in capsys.readouterr().out
    for scaled in (bright / 65535, bright / 257, bright // 257 * 1.0):
        with pytest.raises(ValueError, match="on a scale that no training image has"):
            predict(scaled[None])


def test_twelve_bit_colours_in_a_pillow_image_keep_their_depth_or_are_named(project):
    photos = np.random.RandomState(0).randint(0, 4096, (4, 6, 10, 3))
    save_files("scans/a", map(deep_png, photos[:2])), save_files("scans/b", map(deep_png, photos[2:]))
    dataset = 'source = image_folder("scans"); shape = (6, 10, 3); classes = 2; rescale = 1 / 255; batch = 4'
    job = project(spec(dataset=dataset, train="length = 1 step")).train()
    predict, scores = job.infer_script.load().predict, np.exp(job.model()(photos[:1] / 4095))
    with Image.open("scans/a/00.png") as image:
        for given in ([image], [{"file": image}]):
            assert np.allclose(predict(given).iloc[:, -1], scores.max() / scores.sum(), atol=1e-6)
        for cut in ([image.convert("RGB")], [image], np.asarray(image)[None]):
            with pytest.raises(ValueError, match="0 to 15, as if only the top 8 bits"):
                predict(cut)


def test_a_pillow_image_keeps_its_palette_and_orientation(project):
    greys = np.random.RandomState(0).randint(0, 256, (4, 6, 6), "uint8")
    save_files("scans/a", greys[:2]), save_files("scans/b", greys[2:])
    dataset = 'source = image_folder("scans"); shape = (6, 6, 1); classes = 2; rescale = 1 / 255; batch = 4'
    job = project(spec(dataset=dataset, train="length = 1 step")).train()
    (indexed := Image.fromarray(255 - greys[0])).putpalette(np.arange(256, dtype="uint8")[::-1].repeat(3).tobytes())
    Path("turned.png").write_bytes(encoded(AS_STORED[6](greys[0]), exif=exif(6)))
    scores = np.exp(job.model()(greys[:1, ..., None] / 255))
    found = job.infer_script.load().predict([indexed, Image.open("turned.png")])
    assert np.allclose(found.iloc[:, -1], scores.max() / scores.sum(), atol=1e-6)
