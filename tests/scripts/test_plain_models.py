"""What a plain script's model needs beyond Keras's layers, and the files that it is kept in."""

import json
import os
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest

from tests.scripts.plain import each_loop, stored_weights
from tests.scripts.project import ARRAYS, assert_weights, in_turn, read_rows, save_arrays
from tests.specs import ROOT, spec

PHOTOS = ARRAYS.replace("(8, 8, 3)", "(32, 32, 3)").replace("; rescale = 1 / 255", "")


@each_loop
def test_a_frozen_layer_keeps_its_weights_and_statistics(project, loop):
    save_arrays()
    model = (
        'Conv2D(2, 3, name="body"); BatchNormalization(); Conv2D(2, 3); BatchNormalization(); Flatten(); Dense(classes)'
    )
    train = f'loop = "{loop}"; length = 1 epoch; freeze = ["body"]; batch_norm = "frozen"'
    job = project(spec(dataset=ARRAYS, model=model, train=train), runtime="none")
    (first := job.script.build_model()).save_weights("first.weights.h5")
    last = job.train("--init-from", "first.weights.h5").model()
    for before, after in zip(first.layers, last.layers, strict=True):
        is_frozen = before.name == "body" or isinstance(before, keras.layers.BatchNormalization)
        assert all(
            np.array_equal(a, b) == is_frozen for a, b in zip(before.get_weights(), after.get_weights(), strict=True)
        )


@each_loop
@pytest.mark.parametrize(
    ("style", "file"), [("", "model.h5"), ("sequential", "model.keras"), ("subclass", "model.keras")]
)
@pytest.mark.ci_takes(1, rotating=True)
def test_a_saved_model_loads_in_a_new_process_and_scores_as_it_was_validated(project, loop, style, file):
    save_arrays()
    model = "Reshape((64, 3)); position_embedding(); Dropout(0.1); Flatten(); Dense(classes)"
    train = f'loop = "{loop}"; length = 1 epoch; metrics = ["macro_f1"]; schedule = cosine()'
    text = spec(dataset=ARRAYS, style=style, model=model, train=train, save=f'model = "{file}"')
    job = project(text, runtime="none").train("--replicas", 4)
    job.execute(script="infer.py")
    assert job.json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][0], rel=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        'MobileNetV3Small(include_top=false, weights=none, minimalistic=true, name="backbone")',
        'preprocess_input("VGG16"); VGG16(include_top=false, weights=none, taps=["block1_pool", "block2_pool"]); x = x[1]',
    ],
)
@pytest.mark.full
def test_an_application_predicts_as_with_the_runtime(project, model):
    save_arrays(shape=(32, 32, 3), count=16)
    text = spec(dataset=PHOTOS, model=f"{model}; Flatten(); Dense(classes)", train="length = 1 step")
    job = project(text, runtime="none").train().infer("--output", "plain.csv")
    project(text, "other").infer("--weights", job.run / "model.keras", "--output", "other.csv")
    ours, theirs = ([float(row["probability"]) for row in read_rows(name)] for name in ("plain.csv", "other.csv"))
    assert ours == pytest.approx(theirs, abs=1e-5)


@in_turn
def test_imagenet_s_weights_are_loaded_and_inference_never_fetches_them(project, tmp_path, monkeypatch):
    """A stand-in file takes their place."""
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    save_arrays("cifar10.npz", 32, (32, 32, 3), 10)
    stand_in = keras.applications.EfficientNetB0(include_top=False, weights=None)
    stand_in.save_weights("imagenet.weights.h5")
    job = project(f'extends "{ROOT}/specs/cifar_efficientnet.tpuspec"\ntrain {{ length = 1 epoch }}', runtime=None)
    with mock.patch("keras.src.utils.file_utils.get_file", return_value=os.path.abspath("imagenet.weights.h5")):
        model = job.script.build_model()
    assert_weights(model.layers[1].get_weights(), stand_in.get_weights())
    model.save("model.keras")
    Path("run.json").write_text(json.dumps({"finished": True, "fingerprint": job.script.HASHES}))
    job.infer("--weights", "model.keras", "--output", "held.csv")
    wanted = model.predict(np.load("cifar10.npz")["x_test"], verbose=0).max(1)
    assert [float(row["probability"]) for row in read_rows("held.csv")] == pytest.approx(wanted, abs=1e-6)


def test_a_plain_run_is_a_pretrained_model_for_the_runtime(project):
    save_arrays()
    job = project(spec(dataset=ARRAYS), runtime="none").train()
    later = project(spec(dataset=ARRAYS, model='pretrained("runs/job"); Dense(classes)'), "later")
    assert_weights(later.script.build_model().get_weights()[:2], stored_weights(job))


def test_the_runtime_scores_a_plain_run(project):
    save_arrays()
    wanted = project(spec(dataset=ARRAYS), runtime="none").train().infer().json("report")
    assert project(spec(dataset=ARRAYS)).infer().json("report") == pytest.approx(wanted, rel=1e-5)
