"""Feeds a matrix spec's SavedModel as the manual says, and compares its results with infer.py's."""

import json

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from tests.scripts.project import tf
from tpugen.templates.runtime.fields.tokenizing import compiled_tokenizer

# Half-precision sums round otherwise in a graph that was compiled apart.
TOLERANCES = {"float32": 1e-4, "mixed_float16": 2**-8, "mixed_bfloat16": 2**-5}


def assert_close(got, wanted, case):
    tolerance = TOLERANCES[case["precision"]]
    np.testing.assert_allclose(np.ravel(got), np.ravel(wanted), tolerance, atol=tolerance)


def assert_short_export_agrees(job, case):
    if case["source"] == "csv":
        rows = pd.read_csv("table.csv")[4:12]
        raw = np.float32(np.c_[rows.a, rows.b, rows.kind == "u", rows.kind == "v"])
    saved = tf.saved_model.load(job.run / "saved_model")
    served = saved.signatures["serve"]
    [spec] = served.structured_input_signature[1].values()
    if case["source"] != "csv":
        rows = raw = np.random.RandomState(0).randint(0, 17, (8, *spec.shape[1:])).astype(spec.dtype.name)
    [got] = served(tf.constant(raw)).values()
    trained = job.infer_script.load(job.run)
    if case["task"] == "autoencoder":
        scaled = np.asarray(trained.fields.input.prepare(raw))
        got = np.square(got - scaled).reshape(8, -1).mean(1)
    elif case["task"] == "binary":
        got = np.c_[1 - got, got]
    trained.columns = {"of": {"regression": "value", "autoencoder": "error"}.get(case["task"], "probabilities")}
    assert_close(got, trained.predict(rows), case)


def as_export_takes(cells, kind, run):
    match kind:
        case "category" | "one_hot":
            return np.array([cell.encode() for cell in cells])
        case "date":
            return np.float32([day.timetuple()[:6] for day in pd.to_datetime(cells)])
        case "image":
            return np.stack([Image.open(path) for path in cells])
        case "array":
            return np.stack([np.load(path) for path in cells])
        case "audio":
            return np.stack([soundfile.read(path, dtype="float32")[0] for path in cells])
        case "text":
            tokenizer = compiled_tokenizer(json.loads((run / "given.tokenizer.json").read_text()), 6)
            return np.int32([(each.ids + [0] * 6)[:6] for each in tokenizer.encode_batch(list(cells))])
        case "past":
            return np.float32([cells[-3:]])
    return np.float32(cells)


def assert_named_export_agrees(job, run, case):
    is_series = case["input"] == "past" or case["output"] == "future"
    rows = pd.read_csv("rows.csv")[:8]
    rows.to_csv("new.csv", index=False)
    fed = rows[-1:] if is_series and case["input"] != "past" else rows  # a forecast starts at the last row
    batch = {
        port["name"]: as_export_takes(fed[port["column"]], case["input"], run)
        for port in job.json("export", run)["inputs"]
    }
    saved = tf.saved_model.load(run / "saved_model")
    got = {name: np.asarray(values) for name, values in saved.serve(**batch).items()}
    trained = job.infer_script.load(run)
    if case["output"] in ("label", "labels"):
        trained.columns = {"of": "probabilities"}
        return assert_close(got["wanted_probabilities"], trained.predict("new.csv").filter(like="of_"), case)
    wanted = trained.predict("new.csv")
    match case["output"]:
        case "mask":
            assert np.array_equal(got["wanted"], np.stack(wanted.wanted))
        case "next_token":
            trained.columns = {"of": "probability"}
            assert_close(got["wanted_probabilities"][:, 2:].max(1), trained.predict("new.csv").of, case)
        case "image":
            assert np.abs(got["wanted"] - np.stack(wanted.wanted)).max() <= 0.5 + 255 * TOLERANCES[case["precision"]]
        case _:
            [values] = got.values()
            assert_close(
                values, np.stack(wanted.drop(columns=["id", "time"], errors="ignore").to_numpy().ravel()), case
            )
