"""The checker agrees with real Keras."""

import importlib
import json
import math
import random
from collections import Counter

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.random_models import Layers, written
from tests.specs import ROOT, plan, spec
from tpugen.catalog import signatures


def headless(shape, lines):
    """A spec whose last two layers take whatever comes before them."""
    dataset = f'source = npz("none.npz"); shape = {shape}; batch = 2'
    return spec('task = "regression"', dataset=dataset, model="; ".join(["skip = x", *lines, "Flatten()", "Dense(1)"]))


def keras_accepts(shape, lines):
    """Keras finds some mistakes only when a batch goes through, or lets an empty tensor through."""
    names = vars(keras.layers) | dict.fromkeys(["x", "skip"], keras.Input(shape))
    try:
        for line in lines:
            names["x"] = eval(line if line.endswith(("x)", "skip)", "])")) else f"{line}(x)", names)
        model = keras.Model(names["skip"], names["x"])
        outputs = model(np.zeros((2, *shape), "float32"), training=True)
    except Exception as error:
        return False, " ".join(str(error).split())[:200]
    return (
        0 not in outputs.shape and tuple(outputs.shape) == (2, *model.output_shape[1:]),
        f"gives {outputs.shape} for {model.output_shape}",
    )


def disagreement(project, seed, tally):
    dice = random.Random(seed)
    layers, lines = Layers(dice), []
    shape = start = (
        *(dice.randint(3, 8) for _ in range(dice.choice([0, 1, 1, 2, 2, 2, 3]))),
        dice.choice([2, 3, 3, 4]),
    )
    for _ in range(dice.randint(1, 5)):
        line = written(*layers.any(shape))
        analysis = tpugen.check(text=headless(start, [*lines, line]))
        if analysis.has_errors:
            tally["refused"] += 1
            if keras_accepts(start, [*lines, line])[0]:
                return f"only the checker refuses {line} on {shape}: {[each.message for each in analysis.diagnostics if each.severity == 'error']}"
            continue
        output = analysis.plan.graph.nodes[-3].shapes[0]
        if output is None or math.prod(output) > 20_000 or len(output) > 4:
            continue
        accepted, why = keras_accepts(start, [*lines, line])
        if not accepted:
            return f"only Keras refuses {line} on {shape} after {lines}: {why}"
        lines, shape = [*lines, line], output
        if line.startswith(("Hashing", "Discretization")):  # whole numbers, which few layers take
            break
    text = headless(start, lines)
    graph, model = plan(text).graph, project(text).script.build_model()
    tally["layers"] += len(lines)
    counts = [
        sum(math.prod(each.shape) for each in weights)
        for weights in (model.trainable_weights, model.non_trainable_weights)
    ]
    shapes = [tuple(each.output.shape[1:]) for each in model.layers[1:]]
    if shapes != [node.shapes[0] for node in graph.nodes] or counts != [
        graph.total("trainable"),
        graph.total("non_trainable"),
    ]:
        return f"{lines} on {start}: Keras has {shapes} and {counts}"
    return None


@pytest.mark.parametrize(
    "seeds",
    [range(60), *(pytest.param(range(start, start + 500), marks=pytest.mark.full) for start in range(0, 2000, 500))],
)
def test_random_models(project, seeds):
    tally = Counter()
    found = [f"seed {seed}: {each}" for seed in seeds if (each := disagreement(project, seed, tally))]
    print(f"RESULT {seeds}: {dict(tally)}, {len(found)} disagreements", *found, sep="\n")
    assert not found


QUICK = ("MobileNetV3Small", "VGG16")


@pytest.mark.parametrize(
    "call",
    [
        *(
            pytest.param(f"{name}(", marks=[] if name in QUICK else [pytest.mark.full])
            for name in signatures.names("application")
        ),
        "MobileNet(alpha=0.5, ",
        pytest.param("MobileNetV2(alpha=1.4, ", marks=pytest.mark.full),
        pytest.param("EfficientNetV2B0(include_preprocessing=False, ", marks=pytest.mark.full),
    ],
)
def test_applications_at_two_sizes(project, call):
    for shape, options in (((100, 131, 3), "include_top=False"), ((77, 96, 1), "classes=7")):
        text = headless(shape, [f"{call}weights=None, {options})"])
        with keras.StatelessScope(initialize_variables=False):
            network = project(text).script.build_model().layers[1]
        node, trainable = plan(text).graph.nodes[0], sum(math.prod(each.shape) for each in network.trainable_weights)
        assert (node.shapes[0], node.trainable, node.trainable + node.non_trainable) == (
            network.output_shape[1:],
            trainable,
            network.count_params(),
        )


@pytest.mark.parametrize("name", ["ResNet50", "DenseNet121", "Xception", "EfficientNetB0"])
def test_preprocess_input_is_keras_s(project, name):
    pixels = np.random.RandomState(0).uniform(0, 255, (2, 4, 4, 3)).astype("float32")
    layer = project(headless((4, 4, 3), [f'preprocess_input("{name}")'])).script.build_model().layers[1]
    module = importlib.import_module(getattr(keras.applications, name).__module__)
    np.testing.assert_allclose(layer(pixels), module.preprocess_input(pixels.copy()), atol=1e-4)


@pytest.mark.parametrize("file", ["signatures.json", "ops.json"])
def test_the_committed_catalog_is_what_keras_gives(file):
    """A changed default would change released specs: scripts must then state the old one."""
    extracted = importlib.import_module("tools.extract_catalog").render(file)
    assert json.loads(extracted) == json.loads((ROOT / "dsl/catalog" / file).read_text())
