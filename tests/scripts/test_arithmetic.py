"""On arithmetic, slices, `ops` and shared networks, the checker and the scripts agree with real Keras."""

import math
import random
import re
from collections import Counter

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.project import BACKEND
from tests.scripts.random_arithmetic import Arithmetic
from tests.specs import plan, spec

pytestmark = [pytest.mark.both_backends, pytest.mark.filterwarnings("ignore")]
ROWS = 11  # which no axis has
REFLECTED = {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}
# What Keras would run, and a spec may not say.
STRICTER = (
    "out of range",
    "takes fractions",
    "true and false alone",
    "must be one whole number",
    "does not fit",
    "empty tensor",
)


def with_lines(shape, lines, is_shared):
    """A shared network is applied twice."""
    body = "; ".join(["skip = x", *lines, 'x = ops.cast(x, "float32")', "Flatten()", "Dense(2)"])
    dataset = f'source = npz("none.npz"); shape = {shape}; batch = 2'
    if not is_shared:
        return spec('task = "regression"', dataset=dataset, model=body)
    return spec(f'task = "regression"; shared part {{; {body}; }}', dataset=dataset, model="part(x) - part(2 * x)")


def computed(lines, x):
    names = {"ops": keras.ops, "x": x, "skip": x}
    for line in lines:
        # A JAX array's own operators refuse a symbolic tensor, so that is asked in their place.
        if found := re.fullmatch(r"x = (ops\.(?:ones|arange)\(.*\)) (\S+) x", line):
            line = (
                f"x = x.__r{REFLECTED[found[2]]}__({found[1]})" if isinstance(names["x"], keras.KerasTensor) else line
            )
        exec(line, names)
    return names["x"]


def in_keras(shape, lines, batch):
    """The lines' result, if Keras builds them and each example's is its own. Or else why not."""
    try:
        model = keras.Model(start := keras.Input(shape), computed(lines, start))
        result, some = (np.asarray(model(rows), "float32") for rows in (batch, batch[[4, 2]]))
    except Exception as error:
        return " ".join(str(error).split())[:200] or "an error"
    if result.shape != (ROWS, *model.output_shape[1:]) or 0 in result.shape or some.shape[:1] != (2,):
        return f"it gives {result.shape} for {model.output_shape}"
    is_own = some.shape[1:] == result.shape[1:] and np.allclose(result[[4, 2]], some, 1e-3, 1e-4, equal_nan=True)
    return result if is_own else "it mixes examples"


def disagreement(project, seed, tally):
    dice, lines = random.Random(seed), []
    shape = start = tuple(dice.randint(2, 6) for _ in range(dice.randint(1, 3)))
    batch, is_shared = np.random.RandomState(seed).randn(ROWS, *start).astype("float32"), dice.random() < 0.5
    for _ in range(dice.randint(1, 5)):
        line = Arithmetic(dice).any(shape)
        analysis = tpugen.check(text=with_lines(start, [*lines, line], False))
        found = in_keras(start, [*lines, line], batch)
        if errors := [each for each in analysis.diagnostics if each.severity == "error"]:
            is_meant = errors[0].code == "E208" or any(words in errors[0].message for words in STRICTER)
            # Only JAX stretches an axis of 1 in an equation, and a spec must run on either backend.
            is_meant |= BACKEND == "jax" and bool(
                re.search(r"equation is both (1 and \d+|\d+ and 1)$", errors[0].message)
            )
            tally["refused" if isinstance(found, str) else "refused on purpose"] += 1
            if not isinstance(found, str) and not is_meant:
                return f"only the checker refuses {line} on {shape} after {lines}: {errors[0].message}"
            continue
        if isinstance(found, str):
            return f"only Keras refuses {line} on {shape} after {lines}: {found}"
        node = analysis.plan.graph.nodes[-3]
        if node.shapes[0] != found.shape[1:]:
            return f"{line} on {shape} gives {found.shape[1:]}, not {node.shapes[0]}"
        if math.prod(found.shape[1:]) < 2_000 and found.ndim < 6:
            lines, shape = [*lines, line], found.shape[1:]
    tally["lines"] += len(lines)
    graph, model = plan(text := with_lines(start, lines, is_shared)).graph, project(text).script.build_model()
    if graph.total("trainable") != model.count_params():
        return f"{lines} on {start}: Keras has {model.count_params()} weights"

    def head(x):
        return (in_keras(start, lines, x) if lines else x).reshape(ROWS, -1) @ model.get_weights()[0]

    wanted = head(batch) - head(2 * batch) if is_shared else head(batch)
    is_tame = np.isfinite(wanted).all(1) & (np.abs(head(batch)) < 1e3).all(1)
    if not np.allclose(np.asarray(model(batch))[is_tame], wanted[is_tame], 1e-3, 1e-3):
        return f"{lines} on {start}: the script computes something else"
    return None


@pytest.mark.parametrize(
    "seeds",
    [range(12), *(pytest.param(range(start, start + 500), marks=pytest.mark.full) for start in range(0, 2000, 500))],
)
def test_random_arithmetic(project, seeds):
    tally = Counter()
    found = [f"seed {seed}: {each}" for seed in seeds if (each := disagreement(project, seed, tally))]
    print(f"RESULT {seeds}: {dict(tally)}, {len(found)} disagreements", *found, sep="\n")
    assert not found


@pytest.mark.parametrize(
    "line",
    [
        "x = ops.rfft(x)[0]",
        "x = ops.rfft(x, fft_length=7)[1]",
        "x = ops.stft(x, 6, 3, 8)[0]",
        "x = ops.stft(x, 5, 4, 7, center=false)[1]",
        "x = STFTSpectrogram(frame_length=6)(x[..., none])",
        'x = STFTSpectrogram("stft", 8, 4, 16, padding="same")(ops.stack([x, x], 2))',
        'x = STFTSpectrogram("real", 5, 5, expand_dims=true)(ops.stack([x, x], 2))',
    ],
)
def test_fourier_transforms_have_keras_s_shapes(project, line):
    text = with_lines((30,), [line], False)
    model = project(text).script.build_model()
    assert plan(text).graph.nodes[-3].shapes == (model.layers[-2].input.shape[1:],)
    assert tpugen.explain(text=text)["parameters"]["total"] == model.count_params()
    assert model(np.ones((3, 30), "float32")).shape == (3, 2)
