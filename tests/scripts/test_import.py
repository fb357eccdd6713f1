"""`tpugen import`: the spec that it writes, and what that computes."""

import random
from collections import Counter
from pathlib import Path

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers, ops

import tpugen
from tests.scripts.project import needs_tensorflow
from tests.scripts.random_arithmetic import Arithmetic
from tests.scripts.random_models import Layers, written
from tests.scripts.test_arithmetic import in_keras
from tests.scripts.test_catalog import headless, keras_accepts
from tests.specs import ROOT
from tpugen.catalog import signatures
from tpugen.cli import main
from tpugen.importing.loading import Loaded
from tpugen.importing.rolling import rolled
from tpugen.templates.runtime.model.applications import as_if_pretrained

pytestmark = pytest.mark.filterwarnings("ignore")


def imported(model, name="m"):
    """What the command says, and the spec's text if it wrote one."""
    if not isinstance(model, str | Path):
        model.save(f"{name}.keras")
        model = f"{name}.keras"
    result = CliRunner().invoke(main, ["import", str(model), "--name", name], catch_exceptions=False)
    spec = Path(f"{name}.tpuspec")
    assert spec.exists() == Path(f"{name}.weights.h5").exists() == (result.exit_code == 0)
    return result.output, spec.read_text() if spec.exists() else None


def rebuilt(project, text, name="m"):
    model = project(text, f"{name}_again").script.build_model()
    model.load_weights(f"{name}.weights.h5")
    return model


def test_a_convnet_reads_as_a_person_would_write_it_and_trains_on(project):
    stages = [part for width in (4, 8, 16) for part in (layers.Conv2D(width, 3, padding="same"), layers.MaxPooling2D())]
    head = layers.Dense(3, "softmax", kernel_regularizer=keras.regularizers.L2(1e-4))
    model = keras.Sequential([keras.Input((8, 8, 1)), layers.Rescaling(1 / 255), *stages, layers.Flatten(), head])
    model.compile(keras.optimizers.Adam(3e-4, clipnorm=1.0), "sparse_categorical_crossentropy", metrics=["accuracy"])
    _, text = imported(model)
    lines = [line.strip() for line in text.split("\n")]
    assert lines[lines.index("model {") + 1 :][:7] == [
        "Rescaling(1 / 255)",
        "for filters in [4, 8, 16] {",
        'Conv2D(filters, 3, padding="same")',
        "MaxPooling2D()",
        "}",
        "Flatten()",
        'Dense(3, activation="softmax", kernel_regularizer=L2(0.0001))',
    ]
    assert {
        "optimizer = Adam(0.0003, clipnorm=1.0)",
        "loss=SparseCategoricalCrossentropy(),",
        'metrics=["accuracy"],',
    } < set(lines)
    assert tpugen.check("m.tpuspec").diagnostics == () and tpugen.format_spec(text) == text
    np.savez("data.npz", data=np.zeros((50, 8, 8, 1)), target=np.arange(50) % 3)
    start = []
    project(text).train_with(
        "--init-from", "m.weights.h5", "--smoke", on_run_begin=lambda run: start.extend(run.model.get_weights())
    )
    assert all((a == b).all() for a, b in zip(start, model.get_weights(), strict=True))
    assert CliRunner().invoke(main, ["import", "m.keras"]).exit_code == 2 and Path("m.tpuspec").read_text() == text


def test_branches_shared_and_nested_models_arithmetic_and_several_outputs(project):
    photo, words = keras.Input((6, 6, 2), name="photo"), keras.Input((5,), dtype="int32", name="words")
    x = photo / 255
    for _ in range(3):
        x = layers.Add()([layers.BatchNormalization()(layers.Conv2D(2, 3, padding="same")(x)), x])
    x = ops.mean(layers.Dense(4)(x)[:, 1:], axis=(1, 2))
    told = layers.Embedding(9, 4, mask_zero=True)(words)
    _, state = layers.GRU(4, return_state=True)(layers.MultiHeadAttention(2, 2)(told, told, use_causal_mask=True))
    tower = keras.Sequential([keras.Input((4,)), layers.Dense(3, "tanh"), layers.Dense(3)], name="tower")
    both = layers.Concatenate()([tower(x), tower(state)])
    head = keras.Sequential([layers.Dense(5, "gelu"), layers.Dense(1)], name="cost")
    model = keras.Model([words, photo], [layers.Dense(1, "sigmoid", name="sold")(both), head(both)])
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 100))
    model.compile(optimizer, ["bce", "mse"], loss_weights=[1, 0.5], metrics=[[keras.metrics.AUC()], ["mae"]])
    said, text = imported(model)
    assert "The schedule `CosineDecay` is left out" in said
    for part in (
        "shared tower {",
        "block cost_2() {",
        "repeat 3 {",
        "x = photo / 255",
        "SGD(0.1)",
        "weight=0.5",
        "AUC()",
    ):
        assert part in text
    given = {
        "photo": np.random.RandomState(0).rand(2, 6, 6, 2) * 255,
        "words": np.array([[3, 1, 0, 0, 0], [8, 7, 6, 5, 4]]),
    }
    got, wanted = rebuilt(project, text)(given), model([given["words"], given["photo"]])
    np.testing.assert_allclose([got["sold"], got["cost"]], wanted, atol=1e-6)


@needs_tensorflow
def test_a_file_of_tensorflow_2_0(project):
    path = ROOT / "tests/golden/mlp_saved_by_tf_2_0.h5"
    x = np.random.RandomState(0).rand(4, 28, 28)
    np.testing.assert_array_equal(
        rebuilt(project, imported(path)[1])(x), keras.models.load_model(path, compile=False)(x)
    )


OWN = """
import keras

class Twice(keras.Layer):
    def call(self, x):
        return 2 * x

def build():
    return keras.Sequential([keras.Input((3,)), Twice(name="own"), keras.layers.Lambda(abs, name="size"), keras.layers.Dense(1)])
"""


def test_what_can_t_be_stated_is_named_and_no_stored_code_runs(project):
    Path("own.py").write_text(OWN)
    said, _ = imported("own.py:build")
    assert "own: `Twice` is not one of Keras's own" in said and "size: a spec can't use `Lambda`" in said
    telling = layers.Lambda(lambda x: (open("ran", "w").close(), x)[1], output_shape=(3,))
    for file in ("code.keras", "code.h5"):
        keras.Sequential([keras.Input((3,)), telling]).save(file)
        Path("ran").unlink(missing_ok=True)
        assert "not run in safe mode" in imported(file)[0] and not Path("ran").exists()
    Path("cut.keras").write_bytes(Path("code.keras").read_bytes()[:100])
    assert "could not load" in imported("cut.keras")[0] and "no function 'nope'" in imported("own.py:nope")[0]


def test_what_would_train_otherwise_is_kept_or_noted(project, monkeypatch):
    scaling, plain = layers.Normalization(), layers.Dense(4, name="half")
    scaling.adapt(np.array([[1.0, 10], [3, 30]]))
    inner = keras.Sequential([keras.Input((None, 4)), layers.BatchNormalization()], name="inner")
    x = inner(layers.Dropout(0.1)(plain(scaling(steps := keras.Input((None, 2))))), training=False)
    model = keras.Model(steps, [layers.Dense(1, name=name)(x) for name in ("a", "b", "c")])
    plain.kernel.trainable = False
    rate = keras.optimizers.schedules.CosineDecay(0.0, 10, warmup_target=0.02, warmup_steps=2)
    (optimizer := keras.optimizers.AdamW(rate)).exclude_from_weight_decay(var_names=["bias"])
    model.compile(optimizer, [keras.losses.Huber(reduction="sum"), "mae", None], metrics=[["mae"], ["mse"], []])
    monkeypatch.setattr("tpugen.importing.loading.load", lambda _: Loaded(model, model.get_compile_config()))
    said, text = imported("in memory")
    for note in ("out for `inner`:", "kernel of `half`", "weight_decay", "`c` had no loss", "loss of `a` could not"):
        assert note in said and note in text
    for kept in ("mean=(2.0, 20.0), variance=(1.0, 100.0)", "AdamW(0.02)", "MeanAbsoluteError()", '["mae"]', "(32, 1)"):
        assert kept in text


def test_an_application_that_is_held_in_prediction_keeps_its_statistics(project):
    base = keras.applications.MobileNet(weights=None, include_top=False, input_shape=(32, 32, 3), alpha=0.25)
    said, text = imported(keras.Model(photo := keras.Input((32, 32, 3)), base(photo, training=False)))
    assert 'batch_norm = "frozen"' in text and "Note" not in said


def test_other_outputs_are_no_success(project, monkeypatch):
    monkeypatch.setattr("tpugen.importing.bodies.call_text", lambda layer: "Dense(2)")
    assert "would give other outputs" in imported(keras.Sequential([keras.Input((3,)), layers.Dense(2, "tanh")]))[0]


def test_rolling_up_keeps_the_lines():
    lines = [line for width in (8, 16) for line in (f"Dense({width})", "ReLU()") * 2 + ("Dropout(0.1)",)]
    assert rolled(lines, ["units"]) == [
        "for units_ in [8, 16] {",
        "repeat 2 {",
        "Dense(units_)",
        "ReLU()",
        "}",
        "Dropout(0.1)",
        "}",
    ]
    assert rolled(["Dense(8)", "Dense(4)"], []) == ["Dense(8)", "Dense(4)"]


def predicts(model):
    """Not where, say, a negative number is taken for an id, or `RandomCrop` does not crop."""
    try:
        batch = np.random.RandomState(0).rand(3, *model.input_shape[1:])
        return model(batch, training=False).shape[1:] == model.output_shape[1:]
    except Exception:
        return False


def random_model(seed):
    """Of the differential tests' layers and arithmetic, as far as both Keras and `check` take them."""
    dice, lines = random.Random(seed), []
    shape = start = (*(dice.randint(3, 8) for _ in range(dice.choice([0, 1, 1, 2, 2, 2]))), dice.choice([2, 3, 3, 4]))
    names = vars(layers) | {"ops": ops} | dict.fromkeys(["x", "skip"], keras.Input(start))
    is_arithmetic, batch = seed % 3 == 0, np.random.RandomState(seed).randn(11, *start).astype("float32")
    for _ in range(dice.randint(2, 7)):
        line = Arithmetic(dice).any(shape) if is_arithmetic else written(*Layers(dice).any(shape))
        # Asked first, as TensorFlow 2.19 dies of some poolings that `check` refuses.
        if tpugen.check(text=headless(start, [*lines, line])).has_errors:
            continue
        runs = (
            not isinstance(in_keras(start, [*lines, line], batch), str)
            if is_arithmetic
            else keras_accepts(start, [*lines, line])[0]
        )
        if not runs:
            continue
        applied = line.removeprefix("x = ") if is_arithmetic or line.endswith(("x)", "skip)", "])")) else f"{line}(x)"
        x = eval(applied, names)
        if (
            predicts(keras.Model(names["skip"], x))
            and np.prod(x.shape[1:]) < 5_000
            and len(x.shape) < 6
            and x.dtype == "float32"
        ):
            lines, shape, names["x"] = [*lines, line], x.shape[1:], x
    return keras.Model(names["skip"], layers.Dense(2)(layers.Flatten()(names["x"]))), lines


@pytest.mark.parametrize(
    "seeds", [range(9), *(pytest.param(range(start, start + 250), marks=pytest.mark.full) for start in (0, 250))]
)
def test_random_models(project, monkeypatch, seeds):
    tally, found = Counter(), []
    Path("made.py").write_text("def build():\n    return made_model\n")
    for seed in seeds:
        model, lines = random_model(seed)
        monkeypatch.setattr("builtins.made_model", model, raising=False)
        said, text = imported(model if seed % 2 else "made.py:build", f"m{seed}")
        if text is None and "Keras could not load it" in said:  # its own file, so the model is given as it is
            tally["not loaded by Keras"] += 1
            said, text = imported("made.py:build", f"m{seed}")
        tally["lines"] += len(lines)
        found += [f"seed {seed}: {lines}: {' '.join(said.split())}"] * (text is None)
    print(f"RESULT {seeds}: {dict(tally)}, {len(found)} not imported", *found, sep="\n")
    assert not found


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.full] * (name != "MobileNet")) for name in signatures.names("application")],
)
def test_applications_go_by_their_names(project, name):
    base = getattr(keras.applications, name)(weights=None, include_top=False, pooling="avg", input_shape=(80, 80, 3))
    base.name, base.trainable = "renamed", False
    _, text = imported(keras.Sequential([keras.Input((80, 80, 3)), base, layers.Dense(2)]))
    [backbone, _] = tpugen.check(text=text).plan.graph.nodes
    assert backbone.layer.path == f"applications.{name}" and 'freeze = ["backbone"]' in text
    for file in ("m.keras", "m.weights.h5"):
        Path(file).unlink()


@pytest.mark.full
def test_an_application_with_its_top_and_one_with_imagenet_s_scaling(project):
    assert (
        'MobileNetV3Small(alpha=0.75, classes=7, weights=none, name="backbone")'
        in imported(keras.applications.MobileNetV3Small((64, 64, 3), 0.75, classes=7, weights=None), "top")[1]
    )
    plain = keras.applications.EfficientNetB0(include_top=False, weights=None, input_shape=(32, 32, 3))
    assert 'EfficientNetB0(include_top=false, name="backbone")' in imported(as_if_pretrained(plain, "imagenet"))[1]
