"""Plain Keras computes from a saved file what the mended model does."""

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image
from scipy.special import softmax

from tests.scripts.listings import named
from tests.scripts.project import assert_weights, read_rows
from tests.specs import spec
from tpugen.templates.runtime.keras_fixes.layers import fix_layers
from tpugen.templates.runtime.keras_fixes.saving import save_mended
from tpugen.templates.runtime.model.networks import with_networks
from tpugen.templates.runtime.model.precision import dtype_policy
from tpugen.templates.runtime.runs.weights_metadata import add_weights_metadata

pytestmark = pytest.mark.both_backends
RANDOM = np.random.RandomState(0)
IDS = np.float32(RANDOM.randint(1, 9, (8, 6)) * (np.arange(6) < RANDOM.randint(1, 5, (8, 1))))
LARGE_IDS = np.float32(RANDOM.randint(2000, 3000, (8, 6)))
CLIPS = np.float32(RANDOM.randn(8, 256) * np.logspace(-4, 2, 8)[:, None])


def chain(shape, *steps):
    x = inputs = keras.Input(shape)
    for step in steps:
        x = step(x)
    return keras.Model(inputs, x)


def embedded():
    return layers.Embedding(9, 4, mask_zero=True)


def recurrent():
    return layers.SimpleRNN(4, return_sequences=True)


def pooled():
    return layers.GlobalAveragePooling1D()


def with_network(first, network):
    return with_networks(chain((6,), *first, network, recurrent(), pooled()), network, chain((2,), layers.Dense(3)))


def from_large_ids(make):
    with dtype_policy("mixed_bfloat16"):
        return make(layers.Reshape((3, 2)), layers.Flatten(), layers.Embedding(3000, 4))


MODELS = {
    "pooling": (IDS, lambda: chain((6,), embedded(), layers.LSTM(4, return_sequences=True), pooled())),
    "stacked": (
        IDS,
        lambda: chain((6,), embedded(), layers.Bidirectional(recurrent()), layers.Dense(3), layers.GRU(3)),
    ),
    "attention": (IDS, lambda: chain((6,), embedded(), recurrent(), lambda x: layers.MultiHeadAttention(1, 2)(x, x))),
    "gate": (IDS, lambda: chain((6,), embedded(), recurrent(), lambda x: layers.Multiply()([x, layers.Dense(4)(x)]))),
    "each position": (IDS, lambda: chain((6,), embedded(), layers.TimeDistributed(layers.Dense(2)), pooled())),
    "masking": (IDS, lambda: chain((6,), layers.Reshape((6, 1)), layers.Masking(), recurrent(), pooled())),
    "sequential": (IDS, lambda: keras.Sequential([keras.Input((6,)), embedded(), recurrent(), pooled()])),
    "into a network": (IDS, lambda: with_network([embedded()], chain((6, 4), recurrent(), recurrent()))),
    "through a network": (IDS, lambda: with_network([embedded(), recurrent()], chain((6, 4), layers.Dense(2)))),
    "out of a network": (IDS, lambda: with_network([], chain((6,), embedded(), layers.Dense(2)))),
    "mel": (CLIPS, lambda: chain((256,), layers.MelSpectrogram(64, 32, num_mel_bins=8), layers.Dense(2))),
    "training flag": (
        CLIPS,
        lambda: chain((256,), lambda x: layers.Dropout(0.0)(x, training=True), layers.BatchNormalization()),
    ),
    "large ids": (LARGE_IDS, lambda: from_large_ids(lambda *steps: chain((6,), *steps))),
    "large ids in a sequential": (
        LARGE_IDS,
        lambda: from_large_ids(lambda *steps: keras.Sequential([keras.Input((6,)), *steps])),
    ),
}


def computed(model, x):
    return np.float32(model(x, training=False))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.full_on_jax
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_the_file_alone_is_the_model_and_its_weights_load_back(tmp_path, name):
    (x, build), path = MODELS[name], tmp_path / "model.keras"
    model, again = build(), build()
    fix_layers(model, x, "cpu", False)
    save_mended(model, path)
    again.load_weights(path)
    assert_weights(again.get_weights(), model.get_weights())
    np.testing.assert_allclose(computed(keras.saving.load_model(path), x), computed(model, x), rtol=1e-5, atol=1e-5)


def test_a_model_that_needs_no_mend_is_saved_as_it_is(tmp_path):
    model = keras.Sequential([keras.Input((6,)), embedded(), layers.GRU(3)])
    fix_layers(model, IDS, "cpu", False)
    save_mended(model, tmp_path / "model.keras")
    assert isinstance(keras.saving.load_model(tmp_path / "model.keras"), keras.Sequential)


@pytest.mark.full
def test_a_run_s_file_gives_what_infer_py_does(project):
    np.savez("t.npz", ids=IDS.astype(int), y=np.arange(8) % 2)
    fields = 'input ids = array("ids", shape=(6,), dtype="int32"); output y = label("y", classes=2)'
    model = "Embedding(9, 4, mask_zero=true); LSTM(4, return_sequences=true); GlobalAveragePooling1D(); Dense(1)"
    sections = {"train": "length = 1 step", "infer": 'columns = {"p": "positive_probability"}'}
    job = project(named(fields, dataset='source = npz("t.npz"); batch = 8', model=model, **sections)).train()
    alone = 1 / (1 + np.exp(-computed(job.model(), IDS)[:, 0]))
    np.testing.assert_allclose(alone, job.infer_script.load().predict({"ids": IDS.astype(int)}).p, rtol=1e-5)


@pytest.mark.full_on_jax
@pytest.mark.parametrize(
    ("x", "model", "precision"),
    [
        (
            IDS,
            "Embedding(9, 4, mask_zero=true); SimpleRNN(4, return_sequences=true); GlobalAveragePooling1D()",
            "float32",
        ),
        (LARGE_IDS, "Embedding(3000, 4); Flatten(); Dense(4)", "mixed_bfloat16"),
    ],
)
def test_a_subclass_s_file_is_the_model_too(project, x, model, precision):
    fields = 'input ids = array("ids", shape=(6,), dtype="int32"); output y = label("y", classes=2)'
    model = f"{model}; Dense(1)"
    text = named(fields, dataset='source = npz("t.npz"); batch = 8', model=model, strategy=f'precision = "{precision}"')
    model = project(text.replace("model {", "model subclass {")).script.build_model()
    fix_layers(model, x, "cpu", False)
    save_mended(model, "model.keras")
    np.testing.assert_array_equal(computed(keras.saving.load_model("model.keras"), x), computed(model, x))


@pytest.mark.full
def test_an_earlier_run_of_a_builtin_still_takes_a_float_image(project, monkeypatch):
    pixels = np.uint8(RANDOM.randint(0, 256, (4, 28, 28)))
    np.savez("mnist.npz", x_train=pixels, y_train=np.arange(4))
    monkeypatch.setenv("TPUGEN_DATA", ".")
    job = project(spec(dataset='source = builtin("mnist"); rescale = 1 / 255; batch = 4')).train()
    record = job.json("run")
    del record["data"]["reading"]
    job.model().save("earlier.keras")
    add_weights_metadata("earlier.keras", record)
    Image.fromarray(np.float32(pixels[0] / 255)).save("digit.tif")
    job.infer("--weights", "earlier.keras", "--input", "digit.tif", "--output", "found.csv")
    wanted = softmax(computed(job.model(), pixels[:1] / 255)).max()
    assert float(read_rows("found.csv")[0]["probability"]) == pytest.approx(wanted, rel=1e-4)
