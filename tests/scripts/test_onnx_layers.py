"""What `check` says of a layer's ONNX export is what the converter does."""

import random

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.random_models import Layers, written
from tests.scripts.test_catalog import headless
from tpugen.plan.onnx_layers import never_converts, surely_converts

onnxruntime, tf2onnx, tf = map(pytest.importorskip, ["onnxruntime", "tf2onnx", "tensorflow"])


def converts(line, shape):
    from tpugen.templates.runtime.export.conversion import as_onnx

    names = vars(keras.layers) | dict.fromkeys(["x", "skip"], given := keras.Input(shape))
    model = keras.Model(given, eval(line if line.endswith(("x)", "skip)", "])")) else f"{line}(x)", names))
    batch = np.random.RandomState(0).rand(3, *shape).astype("float32")
    try:
        wanted = model(batch, training=False)
        graph = as_onnx(lambda x: model(x, training=False), [tf.TensorSpec((None, *shape), name="x")], model)
        [found] = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"x": batch})
    except Exception as error:
        print(line, str(error)[:200])
        return False
    return found.shape == wanted.shape and np.allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("seeds", [range(24), pytest.param(range(24, 400), marks=pytest.mark.full)])
def test_the_lists_of_layers_hold(seeds):
    tried, unforeseen = 0, []
    for seed in seeds:
        dice = random.Random(seed)
        shape = (*(dice.randint(3, 8) for _ in range(dice.choice([0, 1, 1, 2, 2, 3]))), 3)
        line = written(*Layers(dice).any(shape))
        if (plan := tpugen.check(text=headless(shape, [line])).plan) and plan.graph.nodes[0].shapes[0]:
            tried, does = tried + 1, converts(line, shape)
            assert not (does and never_converts(plan.graph.nodes[0])), line
            assert does or not surely_converts(plan.graph), line
            unforeseen += [f"{line} on {shape}"] * (not does and not never_converts(plan.graph.nodes[0]))
    print(f"RESULT of {tried} layers, only the rehearsal stops {len(unforeseen)}", *unforeseen, sep="\n")
    assert tried > len(seeds) / 3
