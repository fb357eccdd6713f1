"""ONNX files and services give infer.py's answers."""

import base64
import http.client
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import tpugen
from tests.scripts import test_forecasts_ahead as forecasts
from tests.scripts import test_tags_and_spans as words
from tests.scripts.box_files import box_spec, drawn_photos, listed
from tests.scripts.listings import BODY, HEADS, homes, named, save_photos
from tests.scripts.project import needs_exports
from tests.scripts.serving import in_base64, serving
from tests.scripts.shard_files import write_shard
from tests.scripts.test_predicting import COLUMNS, EVERY_KIND, as_export_takes
from tests.scripts.tiny_language import write_tokenizer
from tests.specs import spec

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("tf2onnx")
pytestmark = [pytest.mark.both_backends, needs_exports]
BOTH = 'export = ["onnx", "service"]'
BRIEFLY = "length = 3 epochs; optimizer = Adam(0.02)"


def records(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def inferred(job, given):
    job.infer("--input", given, "--output", "out.jsonl")
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def assert_same(got, wanted, left_out=()):
    assert len(got) == len(wanted) > 0
    for own, theirs in zip(got, wanted, strict=True):
        assert list(own) == list(theirs)
        for key in own.keys() - set(left_out):
            is_inexact = np.asarray(theirs[key]).dtype.kind == "f"
            assert own[key] == (pytest.approx(theirs[key], rel=1e-4, abs=1e-5) if is_inexact else theirs[key]), key


def run_onnx(job, **given):
    session = onnxruntime.InferenceSession(job.run / "model.onnx")
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, given), strict=True))


def pixels_of(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))


def test_a_table_with_gaps_unseen_values_and_photos(project):
    frame = homes().assign(**{"1st floor (m²)": lambda rows: rows.area + 1e10})
    frame.to_csv("homes.csv", index=False)
    save_photos(frame)
    model = f"{BODY}; Concatenate()([x, ranks, kind, day, GlobalAveragePooling2D()(photo)]); {HEADS}"
    job = project(named(EVERY_KIND, model=model, save=BOTH, infer=f'{COLUMNS}; threshold = highest("f1")')).train()
    rows = frame[10:50].drop(columns=["price", "sold"])
    rows.loc[10, ["city", "heating"]], rows.loc[11, ["area", "1st floor (m²)"]] = "unseen", np.nan
    rows.loc[12, ["city", "listed"]], rows.loc[13, "city"] = None, " KÖLN"
    rows.to_csv("new.csv", index=False)
    wanted = pd.DataFrame(inferred(job, "new.csv"))

    batch = {port["name"]: as_export_takes(rows, port) for port in job.json("export")["inputs"]}
    got = run_onnx(job, **{key: np.char.decode(own) if own.dtype.kind == "S" else own for key, own in batch.items()})
    np.testing.assert_allclose(got["price"], wanted.price, rtol=1e-5)
    np.testing.assert_allclose(got["sold_probabilities"], wanted[["p_no", "p_yes"]], atol=1e-5)
    assert got["sold"].tolist() == wanted.sold.tolist() and len(got) == 3

    asked = [row | {"photo": in_base64(f"photos/{row['id']}.png")} for row in records(rows)]
    with serving(job.run / "service") as service:
        assert_same(service.predictions(asked), records(wanted.astype({"id": int})))
        assert "unseen" in str(service.post(asked[:1])[1]["notes"]) and service.predictions([]) == []
        path = str(Path(f"photos/{rows.id[10]}.png").absolute())
        for column, cell in [
            ("area", "big"),
            ("area", 10**400),
            ("listed", "never"),
            ("photo", path),
            ("photo", "AAAA"),
        ]:
            status, reply = service.post([asked[3], asked[4] | {column: cell}])
            assert (status, reply["row"], reply["column"]) == (422, 1, column), reply
        status, reply = service.post([{key: cell for key, cell in asked[3].items() if key != "area"}])
        assert (status, reply["column"]) == (422, "area")
        assert [service.send(body)[0] for body in (b"{", b"\xff", b"[" * 10**5, b"[]", b'{"rows": [1]}')] == [
            400,
            400,
            400,
            422,
            422,
        ]
        pair = [asked[3] | {"id": 2**63 + 1, "area": "1.125"}, asked[4] | {"id": 2, "area": 38}]
        assert [str(own["id"]) for own in service.predictions(pair)] == [str(2**63 + 1), "2"]
        assert service.post([pair[0], pair[1] | {"area": "38,5"}])[0] == 422
        assert service.post([{}] * 10_001)[0] == 413
        connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=5)
        connection.request("POST", "/predict", headers={"Content-Length": str(2**40)})
        assert connection.getresponse().status == 413
    listed = (job.run / "service/requirements.txt").read_text()
    assert all("==" in line for line in listed.split()) and "keras" not in listed and "onnxruntime" in listed
    assert "homes.csv" not in (job.run / "service/learned.json").read_text()


def of_text(project):
    write_tokenizer("tiny")
    texts = ["so good!", "so bad", "!", "good good so good and more than fits"]
    write_shard("rows.jsonl", [{"said": text, "mood": "good" in text} for text in texts * 6])
    fields = 'input own = text("said", length=6, vocabulary=9); input bytes = text("said", length=9, tokenizer="tiny", vocabulary=264)'
    fields += '; output mood = label("mood", classes=["false", "true"])'
    model = "a = GRU(4)(Embedding(own.size, 4)(own)); Embedding(bytes.size, 4)(bytes); MultiHeadAttention(2, 2)(x, x)"
    model += '; Concatenate()([a, GlobalMaxPooling1D()(x)]); Dense(1, activation="sigmoid")'
    return project(words.job_text(fields, model, train=BRIEFLY, save=BOTH)), [
        {"said": own} for own in [*texts, "new", ""]
    ]


def of_tags(project):
    write_shard("rows.jsonl", words.tagged_rows(40).to_dict("records"))
    job = project(words.job_text(words.TAGGED, words.TAGGER, train=BRIEFLY, save=BOTH))
    return job, records(words.tagged_rows(9, 30)[["tokens"]])


def of_spans(project):
    write_shard("rows.jsonl", words.pointed_rows(32))
    job = project(words.job_text(words.POINTED, words.POINTER, save=BOTH))
    return job, records(pd.DataFrame(words.pointed_rows(5))[["question", "context"]])


def of_series(project):
    rows = forecasts.write_sales(40)
    fields = forecasts.FIELDS.format(forecasts.BAND).replace("ahead", "sales")
    job = project(forecasts.job_text(fields, "x = Dense(3)(plan) + history[:, :1]", save=BOTH))
    return job, records(rows.assign(sales=rows.sales.where(rows.day < "2024-02-07")))


def of_short_table(project):
    homes().fillna({"area": 1})[["area", "rooms", "price"]].to_csv("homes.csv", index=False)
    dataset = 'source = csv("homes.csv", target="price", numbers=["area", "rooms"]); standardize = true; batch = 8'
    job = project(spec('task = "regression"', dataset=dataset, model="Dense(1)", train=BRIEFLY, save=BOTH))
    return job, [{"area": 50, "rooms": 2}, {"rooms": "3", "area": 70.5}]


@pytest.mark.parametrize("case", [of_text, of_tags, of_spans, of_series, of_short_table])
@pytest.mark.ci_takes(1, rotating=True)
@pytest.mark.full_on_jax
def test_rows_get_infer_s_answers(project, case):
    job, rows = case(project)
    write_shard("new.jsonl", rows)
    wanted = inferred(job.train(), "new.jsonl")
    with serving(job.run / "service") as service:
        assert_same(service.predictions(rows), wanted)


def of_sound(project):
    for at in range(12):
        soundfile.write(f"{at}.wav", np.sin(np.arange(900 + 90 * at) * (1 + at % 2) / 4) / 2, 8000 + 3025 * (at > 9))
    write_shard("rows.jsonl", [{"file": f"{at}.wav", "pitch": at % 2} for at in range(12)])
    fields = 'input given = audio("file", rate=8000, seconds=0.2); output pitch = label("pitch", classes=2)'
    model = "MelSpectrogram(fft_length=128, sequence_stride=64, sampling_rate=8000, num_mel_bins=8); Rescaling(0.01)"
    model += '; Flatten(); Dense(1, activation="sigmoid")'
    return project(words.job_text(fields, model, train=BRIEFLY, save=BOTH)), "file", "given", ["0.wav", "11.wav"]


def of_boxes(project):
    write_shard("rows.jsonl", listed(drawn_photos(32)))
    job = project(box_spec(fit="pad", train="length = 30 epochs; optimizer = Adam(0.01)", save=BOTH))
    return job, "image", "photo", [row["image"] for row in listed(drawn_photos(3, 1), "new")]


def of_masks(project):
    rows = listed(photos := drawn_photos(16))
    for at, (image, *_) in enumerate(photos):
        Image.fromarray(np.uint8(np.asarray(image)[..., 0] > 100)).save(f"mask{at}.png")
    write_shard("rows.jsonl", [{"image": row["image"], "mask": f"mask{at}.png"} for at, row in enumerate(rows)])
    fields = 'input photo = image("image", shape=(16, 16, 3), rescale=1 / 255); output red = mask("mask", classes=2)'
    model = 'Conv2D(4, 3, strides=2, padding="same"); Conv2DTranspose(2, 3, strides=2, padding="same")'
    return project(words.job_text(fields, model, save=BOTH)), "image", "photo", [row["image"] for row in rows[:3]]


def of_short_photos(project):
    for at, (image, *_) in enumerate(drawn_photos(12)):
        Path(f"photos/{'ab'[at % 2]}").mkdir(parents=True, exist_ok=True)
        image.save(f"photos/{'ab'[at % 2]}/{at}.jpg")
    dataset = 'source = image_folder("photos"); shape = (12, 12, 3); classes = 2; rescale = 1 / 255; batch = 4'
    model = 'Conv2D(2, 3); MaxPooling2D(); Flatten(); Dense(2, activation="softmax")'
    job = project(spec(dataset=dataset, model=model, train=BRIEFLY, save='export = ["saved_model", "onnx", "service"]'))
    return job, None, "image", ["photos/a/0.jpg", "photos/b/1.jpg"]


@pytest.mark.parametrize("case", [of_sound, of_boxes, of_masks, of_short_photos])
@pytest.mark.ci_takes(1, rotating=True)
@pytest.mark.full_on_jax
def test_files_get_infer_s_answers(project, case):
    job, column, name, paths = case(project)
    wanted = job.train().infer_script.load().predict([{column: path} for path in paths] if column else paths)
    with serving(job.run / "service") as service:
        got = pd.DataFrame(service.predictions([{name: in_base64(path)} for path in paths]))
        assert service.post([{name: str(Path(paths[0]).absolute())}])[0] == 422
    assert list(got) == list(wanted) and len(got) == len(wanted)
    for heading in wanted.columns.drop("id"):
        for own, theirs in zip(got[heading], wanted[heading], strict=True):
            if np.ndim(theirs) > 1:
                assert pixels_of(own).shape == theirs.shape and np.mean(pixels_of(own) != theirs) < 0.01
            else:
                assert own == (
                    theirs if isinstance(theirs, str) else pytest.approx(theirs, abs=0.02 if heading == "box" else 1e-4)
                )


@pytest.mark.full
def test_a_layer_that_does_not_convert_stops_the_run_before_it_trains(project):
    Path("own.py").write_text(
        "import keras\n\nclass Spread(keras.Layer):\n    def call(self, x):\n"
        "        return keras.ops.erfinv(keras.ops.tanh(x))\n"
    )
    job = project(spec(model='Flatten(); python("own.py:Spread"); Dense(classes)', save=BOTH))
    with pytest.raises(SystemExit, match="ONNX lacks this model's Erfinv"):
        job.train()
    assert not (job.run / "history.json").exists()


@pytest.mark.parametrize(
    "sections, said",
    [
        ({"dataset": 'source = builtin("digits"); validation = folds(3); batch = 8'}, "averages several models"),
        ({"model": "Flatten(); Hashing(4); Embedding(4, 2); Flatten(); Dense(classes)"}, "can't hold `Hashing`"),
    ],
)
def test_what_can_t_be_exported_is_a_check_error(sections, said):
    assert any(said in own.message for own in tpugen.check(text=spec(save=BOTH, **sections)).diagnostics)
