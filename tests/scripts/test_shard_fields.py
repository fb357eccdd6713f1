"""Every kind of field reads shards as it reads a table, and predictions are written as they are made."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from tests.scripts.project import first_batches
from tests.scripts.shard_files import encoded, numbered_rows, numbered_spec, write_shard, write_shards
from tests.specs import spec
from tpugen.templates.runtime.shards.plain_jpeg import as_plain_jpeg
from tpugen.templates.runtime.shards.stored_crop import StoredCrop

COUNT = 96
FIELDS = """
input row = array("row", shape=(1,))
input photo = image("png", shape=(6, 8, 3), rescale=1)
input clip = audio("wav", rate=8000, seconds=0.002)
input sizes = numbers(["size"], missing="mean")
input kind = one_hot({"kind": 3})
input when = date("day")
input note = text("txt", length=3, vocabulary=30)
output animal = label("animal", classes=2, missing="skip")
output price = number("price")
output tags = labels("tags", classes=["a", "b", "c"])
output parts = mask("mask", classes=2)
"""
MODEL = """
words = GlobalAveragePooling1D()(Embedding(30, 2)(note))
x = Concatenate()([row, clip, sizes, kind, when, words])
return {"animal": Dense(2)(x), "price": Dense(1)(x), "tags": Dense(3)(x), "parts": Conv2D(2, 1)(photo)}
"""


def wav_of(samples):
    soundfile.write(file := io.BytesIO(), samples, 8000, format="WAV")
    return file.getvalue()


def varied_rows():
    dice = np.random.RandomState(0)
    photos, masks = dice.randint(0, 256, (COUNT, 6, 8, 3), "uint8"), dice.randint(0, 2, (COUNT, 6, 8), "uint8")
    rows = [
        {
            "row": [at],
            "png": encoded(photos[at]),
            "mask": encoded(masks[at]),
            "wav": wav_of(np.full(16, at / 128)),
            "size": None if at % 7 == 3 else at / 4,
            "kind": "xyz"[at % 3],
            "day": f"2020-01-{1 + at % 28:02}",
            "txt": f"w{at % 5} v{at % 4}",
            "animal": ("cat", "dog")[at % 2] if at < 10 else None,
            "price": at * 2.5,
            "tags": "a;c" if at % 2 else "b",
        }
        for at in range(COUNT)
    ]
    return rows, photos, masks


@pytest.mark.both_backends
@pytest.mark.parametrize("ending", ["parquet", "tfrecord", "tar"])
def test_a_batch_holds_what_its_rows_stored(project, monkeypatch, ending):
    rows, photos, masks = varied_rows()
    pattern = write_shards("p", ending, rows, [40, 56])
    job = project(spec(FIELDS, dataset=f'source = shards("{pattern}"); batch = 8', model=MODEL))
    assert job.script
    monkeypatch.setattr(sys.modules["_runtime.shards.feed"], "JOB_ROWS", 8)  # so that some have no `animal` at all
    sizes, prices = (np.array([row[name] for row in rows], float) for name in ("size", "price"))
    sizes[np.isnan(sizes)] = np.nanmean(sizes)
    seen, batches = [], first_batches(job.batches(), COUNT // 8)
    vocabulary = json.loads(job.fields.inputs["note"].learned["tokenizer"])["model"]["vocab"]
    for x, y in batches:
        seen += list(at := x["row"][:, 0].astype(int))
        assert (x["photo"] == photos[at]).all() and (y["parts"] == masks[at]).all()
        assert (x["clip"] == at[:, None] / 128).all()
        assert x["sizes"][:, 0] == pytest.approx((sizes[at] - sizes.mean()) / sizes.std(), abs=1e-5)
        assert (x["kind"].argmax(1) == at % 3).all()
        assert x["note"].tolist() == [[*map(vocabulary.get, rows[one]["txt"].split()), 0] for one in at]
        assert (y["animal"] == np.where(at < 10, at % 2, -1)).all()
        assert y["price"][:, 0] == pytest.approx((prices[at] - prices.mean()) / prices.std(), abs=1e-5)
        assert y["tags"].tolist() == [[1, 0, 1] if one % 2 else [0, 1, 0] for one in at]
    assert sorted(seen) == list(range(COUNT))


def test_masks_are_written_part_by_part(project, monkeypatch):
    rows, photos, _ = varied_rows()
    write_shards("p", "tar", rows, [40, 56])
    top = 'input photo = image("png", shape=(6, 8, 3), rescale=1); output parts = mask("mask", classes=2)'
    job = project(spec(top, dataset='source = shards("p-*"); validation = split(0.3); batch = 8', model="Conv2D(2, 1)"))
    assert job.train().infer().json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1], rel=1e-5)
    monkeypatch.setattr(sys.modules["_runtime.shards.shard_examples"], "PART_ROWS", 25)
    job.infer("--input", "p-*", "--output", "masks")
    written = [np.asarray(Image.open(f"masks/{at:06}.png")) for at in range(COUNT)]
    assert (written == np.asarray(job.model()(photos.astype("float32"))).argmax(-1)).all()


def test_a_tar_file_s_json_and_npy_members(project):
    def stored(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    arrays = np.arange(60, dtype="float32").reshape(10, 2, 3)
    write_shard("a.tar", [{"npy": stored(arrays[at]), "json": json.dumps({"y": at / 2})} for at in range(10)])
    top = 'input x1 = array("npy", shape=(2, 3)); output y = number("json.y")'
    whole = (
        project(spec(top, dataset='source = shards("a.tar"); batch = 2', model="Flatten(); Dense(1)"))
        .data()[0]
        .feeder.whole()
    )
    assert (np.asarray(whole.x) == arrays).all() and list(whole.y[:, 0]) == list(np.arange(10) / 2)


@pytest.mark.both_backends
def test_predictions_come_in_the_order_of_the_files_with_their_ids(project, monkeypatch):
    rows = [row | {"name": 2**60 + 7 * row["row"][0]} for row in numbered_rows(300)]
    write_shards("p", "parquet", rows, [100, 200])
    job = project(
        numbered_spec('shards("p-*", id="name")', infer='columns = {"id": "id", "y": "y.class_name"}')
    ).train()
    wanted = np.asarray(job.model()(np.arange(300.0)[:, None])).argmax(1)
    assert job.infer_script
    monkeypatch.setattr(sys.modules["_runtime.shards.shard_examples"], "PART_ROWS", 70)
    write_shards("new", "jsonl.gz", [{"row": row["row"]} for row in rows], [5, 295])
    for read, path in ((pd.read_csv, "a.csv"), (pd.read_parquet, "a.parquet")):
        found = read(job.infer("--input", "p-*", "--output", path) and path)
        assert list(found.id) == [row["name"] for row in rows] and list(found.y) == list(wanted)
    found = pd.read_json(job.infer("--input", "new-*", "--output", "a.jsonl") and "a.jsonl", lines=True)
    assert list(found.id) == list(range(300)) and list(found.y) == list(wanted)
    assert list(job.infer_script.load().predict("new-*").y) == list(wanted)
    assert list(job.infer_script.load().predict([{"row": [299]}]).y) == [wanted[-1]]
    with pytest.raises(SystemExit, match="would overwrite the input"):
        job.infer("--input", "new-*", "--output", "p-001.parquet", "--overwrite")
    write_shards("more/a/p", "parquet", rows, [100, 200])
    for given in ("more", "more/a/p-{000..001}.parquet", "**/a/*.parquet"):
        with pytest.raises(SystemExit, match="would overwrite the input"):
            job.infer("--input", given, "--output", "more/a/p-001.parquet", "--overwrite")


def test_a_bad_row_leaves_no_half_written_predictions(project):
    write_shard("p.jsonl", numbered_rows(100))
    job = project(numbered_spec('shards("p.jsonl")', train="length = 1 step")).train()
    Path("new.jsonl").write_text('{"row": [1]}\n' * 50 + "\n" + '{"row": [1, 2]}\n')
    with pytest.raises(SystemExit, match=r"row 52 of new\.jsonl"):
        job.infer("--input", "new.jsonl", "--output", "a.csv")
    assert not Path("a.csv").exists()


def cropping_job(project, pixels, crop, **options):
    write_shard("a.tar", [{"jpg": encoded(pixels, **options), "cls": at % 2} for at in range(64)])
    top = 'input photo = image("jpg", shape=(16, 16, 3), rescale=1); output y = label("cls", classes=2)'
    sections = {
        "augment": f"random_resized_crop(16, 16, {crop})",
        "model": "Flatten(); Dense(2)",
        "log": "preview = true",
    }
    return project(spec(top, dataset='source = shards("a.tar"); batch = 32', **sections))


@pytest.mark.both_backends
@pytest.mark.parametrize("ending", ["parquet", "jsonl", "tfrecord", "tar"])
def test_a_pattern_finds_the_columns_of_numbers(project, ending):
    photo = {} if ending == "jsonl" else {"file": encoded(np.zeros((2, 2), "uint8"))}
    rows = [{"f1": at, "f2": at / 2, "other": 7, "fare": at * 3.0} | photo for at in range(24)]
    dataset = f'source = shards("{write_shards("p", ending, rows, [10, 14])}"); batch = 8'
    fields = 'input row = numbers("f*", count=2)\noutput fare = number("fare")'
    job = project(spec(fields, dataset=dataset, model="Dense(1)"))
    found = np.concatenate([x for x, _ in first_batches(job.batches(), 3)])
    wanted = (np.arange(24) - 11.5) / np.arange(24).std()
    np.testing.assert_allclose(np.sort(found, 0), np.stack([wanted, wanted], 1), atol=1e-5)


def test_a_crop_has_detail_that_the_shrunk_photo_has_lost(project):
    stripes = np.zeros((256, 256, 3), "uint8")
    stripes[:, np.arange(256) // 4 % 2 == 1] = 255
    job = cropping_job(project, stripes, "scale=(1 / 256, 1 / 256), ratio=(1.0, 1.0)")
    [(crops, _)] = first_batches(job.batches())
    assert np.asarray(job.data()[0].x).std() < 5 and crops.std((1, 2, 3)).min() > 100
    assert (job.train().run / "preview.png").exists()


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_crop_has_its_area_and_its_shape_in_the_upright_photo(project, orientation):
    down, across = np.indices((120, 240))
    upright = np.stack([across, 2 * down, down * 0], -1).astype("uint8")
    (exif := Image.Exif())[0x112] = orientation
    stored = np.rot90(upright) if orientation == 6 else upright
    job = cropping_job(project, stored, "scale=(0.1, 0.3), ratio=(0.75, 1.5)", format="JPEG", quality=98, exif=exif)
    crops = np.concatenate([x for x, _ in first_batches(job.batches(), 4)])
    widths = (crops[:, :, 14, 0] - crops[:, :, 1, 0]).mean(1) * 16 / 13
    heights = (crops[:, 14, :, 1] - crops[:, 1, :, 1]).mean(1) * 16 / 13 / 2
    shares, shapes = widths * heights / (120 * 240), widths / heights
    assert 0.095 < shares.min() < 0.12 and 0.28 < shares.max() < 0.31 and 0.72 < shapes.min() < shapes.max() < 1.55
    assert np.ptp(crops[:, 8, 8, 0]) > 120 and len({crop.tobytes() for crop in crops}) == len(crops)


@pytest.mark.parametrize("sides", [(70, 40), (40, 70), (96, 96), (97, 40), (300, 200)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_large_crop_skips_no_pixel_and_is_not_shifted(sides, dtype):
    crop, (down, across) = StoredCrop(32, 32, (1, 1), (1, 1)), np.indices(sides)
    slopes = np.stack([down * 255 / sides[0], across * 255 / sides[1], down * 0], -1).astype("uint8")
    wanted = np.asarray(Image.fromarray(slopes).resize((32, 32), Image.Resampling.BILINEAR), float)
    assert np.abs(crop.resized(slopes.astype(dtype)) - wanted)[1:-1, 1:-1].max() <= 1.5
    for line in range(20, 30):
        for places in (down, across):
            assert crop.resized((255 * (places == line)).astype(dtype)[..., None]).max() > 10


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("shrinking", [1, 2, 4, 8])
def test_the_top_of_a_jpeg_is_what_pillow_decodes(subsampling, shrinking):
    small = Image.fromarray(np.random.RandomState(0).randint(40, 216, (9, 11, 3), "uint8"))
    small.resize((403, 301)).save(file := io.BytesIO(), "JPEG", subsampling=subsampling, quality=85)
    (image := Image.open(file)).draft(None, (403 // shrinking, 301 // shrinking))
    jpeg, whole = as_plain_jpeg(file.getvalue()), np.asarray(image, int)
    assert jpeg.size_at(shrinking) == image.size
    for rows in (1, 7, 16, 17, image.height):
        assert np.abs(jpeg.top(rows, shrinking)[:rows] - whole[:rows]).max() <= 5  # of the quicker transform


def test_any_other_jpeg_is_left_to_pillow():
    def saved(mode="RGB", **options):
        Image.effect_noise((64, 64), 50).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
        return file.getvalue()

    (turned := Image.Exif())[0x112], (upright := Image.Exif())[0x112] = 8, 1
    others = [saved("L"), saved("CMYK"), saved(progressive=True), saved(exif=turned), saved()[:-50], saved()[:160], b""]
    assert as_plain_jpeg(saved(exif=upright)) and not any(map(as_plain_jpeg, others))


def test_a_late_text_that_is_cut_is_named_and_a_column_named_id_has_the_ids(project, capsys):
    rows = [{"id": f"r{at}", "txt": "a b", "y": at / 2} for at in range(60)]
    write_shard("a.jsonl", rows)
    rows[50]["txt"] = "a b a b a"
    write_shard("new.jsonl", rows)
    fields = 'input note = text("txt", length=3, vocabulary=9); output y = number("y")'
    dataset, model = 'source = shards("a.jsonl"); batch = 8', "Embedding(9, 2); Flatten(); Dense(1)"
    job = project(spec(fields, dataset=dataset, model=model, train="length = 1 step")).train()
    assert "cut" not in capsys.readouterr().out
    job.infer("--input", "new.jsonl", "--output", "out.csv")
    assert "new.jsonl, are cut to 3 tokens" in capsys.readouterr().out
    assert list(pd.read_csv("out.csv").id) == [row["id"] for row in rows]


@pytest.mark.parametrize(("source", "first"), [("shards", 1), ("shards", 2), ("table", 1), ("table", 2)])
def test_ids_that_pandas_stored_as_a_counting_index_come_back(project, source, first):
    indexes = {1: pd.RangeIndex(1, 61, name="id"), 2: pd.Index([900, 700, *range(801, 859)], name="id")}
    Path("parts").mkdir()
    for at, index in enumerate([indexes[first], indexes[3 - first], pd.RangeIndex(200, 80, -2, name="id")]):
        pd.DataFrame({"a": np.array(index), "y": 1}, index).to_parquet(f"parts/{at}.parquet", row_group_size=25)
    top = 'input a = numbers(["a"]); output y = number("y")'
    job = project(
        spec(top, dataset=f'source = {source}("parts"); validation = split(0.5); batch = 8', model="Dense(1)")
    )
    parts = job.data()
    assert sum(map(len, parts)) == 180
    assert all(list(map(int, part.ids)) == part.x.ravel().tolist() for part in parts)


def test_gaps_in_new_shards_are_not_counted_by_the_first_few_rows(project, capsys):
    rows = [{"a": None if at < 20 else "uv"[at % 2], "y": 1} for at in range(100)]
    write_shard("old.jsonl", rows[20:]), write_shard("new.jsonl", [*rows[:-1], {"a": "w"}])
    top = 'input a = one_hot({"a": 4}); output y = number("y")'
    job = project(spec(top, dataset='source = shards("old.jsonl"); batch = 8', model="Dense(1)")).train()
    for predict in (lambda: job.infer("--input", "new.jsonl"), lambda: job.infer_script.load().predict("new.jsonl")):
        capsys.readouterr(), predict()
        said = capsys.readouterr().out
        assert "20 of 100 cells" in said and "such as 'w'" in said and "of 16" not in said
