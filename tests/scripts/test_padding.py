"""A text's padding counts in nothing that a new run computes, and a stored run computes as it did."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers, ops
from scipy.special import logsumexp, softmax

from tests.scripts.listings import named
from tpugen.templates.runtime.fields.text_masks import text_mask
from tpugen.templates.runtime.keras_fixes.layers import fix_layers
from tpugen.templates.runtime.model.origins import recalling_origins
from tpugen.templates.runtime.model.padding import skipping_padding

pytestmark = [pytest.mark.both_backends, pytest.mark.full_on_jax]
RANDOM = np.random.RandomState(0)
TABLE, LENGTHS = np.float32(RANDOM.randn(9, 6)), [1, 3, 4, 6]  # as wide as a text is long
IDS = np.int32(RANDOM.randint(1, 9, (4, 6)) * (np.arange(6) < np.c_[LENGTHS]))


def embedded(steps):
    ids = keras.Input((6,), dtype="int32")
    x = layers.Embedding(9, 6, weights=[TABLE])(ids)
    return skipping_padding(keras.Model(ids, steps(x, ids)), [ids])


def ones(kind, *arguments, **options):
    return kind(*arguments, kernel_initializer="ones", **options)


def own_mask(ids):
    return ops.cast(text_mask(ids), "float32")[..., None]


def attended(x):
    return softmax(x @ x.T, -1) @ x


def heads(x):
    parts = ops.reshape(x, (-1, 6, 2, 3))
    shares = ops.softmax(ops.einsum("bqhd,bkhd->bhqk", parts, parts))
    return ops.reshape(ops.einsum("bhqk,bkhd->bqhd", shares, parts), (-1, 6, 6))


def weighed(x):
    shares = layers.Activation("softmax")(layers.Flatten()(ones(layers.Dense, 1)(x)))
    return layers.Multiply()([x, layers.Permute((2, 1))(layers.RepeatVector(6)(shares))])


def pooled(x):
    return layers.GlobalAveragePooling1D()(x)


def network(*steps):
    return keras.Sequential([keras.Input((6, 6)), *steps])


def twice(x, _):
    shared = network(ones(layers.Dense, 1), layers.GlobalAveragePooling1D())
    return shared(x) + shared(layers.RepeatVector(6)(x[:, 0]))


# The model, and what NumPy makes of one text with no padding.
CASES = {
    **{
        name: (lambda x, _, name=name: getattr(ops, name)(x, axis=1), lambda x, name=name: getattr(np, name)(x, 0))
        for name in ("sum", "mean", "max", "min", "prod", "var", "std", "argmax")
    },
    "logsumexp": (lambda x, _: ops.logsumexp(x, 1), lambda x: logsumexp(x, 0)),
    "norm": (lambda x, _: ops.norm(x, axis=1), lambda x: np.linalg.norm(x, axis=0)),
    "two axes": (lambda x, _: ops.mean(x, (1, 2), keepdims=True)[:, 0], lambda x: [x.mean()]),
    "features first": (lambda x, _: ops.mean(ops.max(x, -1), -1, keepdims=True), lambda x: [x.max(1).mean()]),
    "pooled first": (lambda x, _: ops.mean(ops.sum(x, 1), 1, keepdims=True), lambda x: [x.sum(0).mean()]),
    "one position": (lambda x, _: ops.mean(x[:, 0], 1, keepdims=True), lambda x: [x[0].mean()]),
    "softmax": (
        lambda x, _: ops.sum(ops.softmax(x[..., 0])[..., None] * x, 1),
        lambda x: softmax(x[:, 0]) @ x,
    ),
    "by layers": (lambda x, _: ops.sum(weighed(x), 1), lambda x: softmax(x.sum(1)) @ x),
    "own mask": (lambda x, ids: ops.mean(x * own_mask(ids), 1) / ops.mean(own_mask(ids), 1), lambda x: x.mean(0)),
    "changed ids": (
        lambda _, ids: pooled(layers.Embedding(9, 6, weights=[TABLE])(ops.where(ops.equal(ids, 99), 1, ids))),
        lambda x: x.mean(0),
    ),
    "transposed": (lambda x, _: ops.mean(ops.transpose(x, (0, 2, 1)), -1), lambda x: x.mean(0)),
    "attention": (
        lambda x, _: pooled(ops.softmax(x @ ops.swapaxes(x, 1, 2)) @ x),
        lambda x: attended(x).mean(0),
    ),
    "heads": (lambda x, _: pooled(heads(x)), lambda x: np.c_[attended(x[:, :3]), attended(x[:, 3:])].mean(0)),
    "dot": (lambda x, _: ops.mean(layers.Dot(2)([x, x]), (1, 2))[:, None], lambda x: [(x @ x.T).mean()]),
    "halves": (lambda x, _: pooled(ops.multiply(*ops.split(x, 2, -1))), lambda x: (x[:, :3] * x[:, 3:]).mean(0)),
    "stacked": (lambda x, _: ops.mean(ops.stack([x, x * x], 1), (1, 2)), lambda x: (x + x * x).mean(0) / 2),
    "flipped": (lambda x, _: pooled(ops.flip(x, 1)), lambda x: x.mean(0)),
    "joined": (lambda x, _: pooled(layers.Concatenate(1)([x, x[:, :1]])), lambda x: np.r_[x, x[:1]].mean(0)),
    "upsampled": (lambda x, _: pooled(layers.UpSampling1D(3)(x)), lambda x: x.mean(0)),
    "padded": (lambda x, _: pooled(layers.ZeroPadding1D((1, 2))(x)), lambda x: x.sum(0) / (len(x) + 3)),
    "cropped": (lambda x, _: pooled(layers.Cropping1D((0, 2))(x)), lambda x: x[:4].mean(0)),
    "transposed convolution": (
        lambda x, _: pooled(ones(layers.Conv1DTranspose, 1, 3, 2)(x)),
        lambda x: [3 * x.sum() / (2 * len(x) + 1)],
    ),
    "as an image": (
        lambda x, _: layers.GlobalAveragePooling2D()(ones(layers.Conv2D, 1, (1, 6))(layers.Reshape((6, 6, 1))(x))),
        lambda x: [x.sum(1).mean()],
    ),
    "one-hot": (lambda _, ids: ops.mean(ops.one_hot(ids, 9), 1)[:, :1], lambda x: [0]),
    "shifted": (lambda x, _: pooled(ops.pad(x, ((0, 0), (1, 0), (0, 0)))), lambda x: x.sum(0) / (len(x) + 1)),
    "a network that pools": (lambda x, _: network(layers.GlobalMaxPooling1D())(x), lambda x: x.max(0)),
    "a network that strides": (
        lambda x, _: pooled(network(network(ones(layers.Conv1D, 1, 1, 2)))(x)),
        lambda x: [x[::2].sum(1).mean()],
    ),
    "a network with and without a mask": (twice, lambda x: [x.sum(1).mean() + x[0].sum()]),
    "a network for each position": (
        lambda x, _: pooled(network(ones(layers.Dense, 1))(x)),
        lambda x: [x.sum(1).mean()],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_model_and_its_file_compute_from_the_tokens_alone(tmp_path, name):
    steps, of_text = CASES[name]
    wanted = [of_text(TABLE[row[:length]]) for row, length in zip(IDS, LENGTHS, strict=True)]
    (model := embedded(steps)).save(tmp_path / "model.keras")
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        np.testing.assert_allclose(each(IDS), wanted, rtol=1e-4, atol=1e-5)


class Summed(keras.Layer):
    def call(self, x):
        return ops.sum(x, 1)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda x, _: ops.median(x, 1), "`ops.median` would count a text's padding: pool the text before it"),
        (lambda x, _: Summed(name="own")(x), "`own` would count a text's padding: give its `call` a `mask` argument"),
        (lambda x, _: layers.LayerNormalization(1)(x), "normalize along the features alone"),
    ],
)
def test_what_can_t_skip_padding_stops_a_new_run_and_no_stored_one(steps, message):
    with pytest.raises(ValueError, match=message):
        embedded(steps)
    with recalling_origins({"data": {}}):
        assert len(embedded(steps)(IDS)) == len(IDS)


@pytest.mark.parametrize("name", ["mean", "upsampled"])
def test_a_stored_run_counts_padding_as_it_was_trained_to(name):
    with recalling_origins({"data": {}}):
        np.testing.assert_allclose(embedded(CASES[name][0])(IDS), TABLE[IDS].mean(1), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_time_distributed_hands_a_mask_on():
    steps = [layers.Embedding(9, 6, weights=[TABLE], mask_zero=True), layers.TimeDistributed(layers.Identity())]
    model = keras.Sequential([keras.Input((6,)), *steps, layers.GlobalAveragePooling1D()])
    fix_layers(model, IDS, "cpu", False)
    np.testing.assert_allclose(model(IDS), [TABLE[row[row > 0]].mean(0) for row in IDS], atol=1e-6)


def test_an_objective_that_counts_padding_stops_a_new_run(project):
    pd.DataFrame({"text": ["a", "a b c"]}).to_csv("t.csv", index=False)
    top = 'input words = text("text", length=4, vocabulary=9)'
    top += "; objective calm {; return ops.max(model(words), axis=1); }"
    sections = {"model": "Embedding(9, 2)", "train": "length = 1 step; loss = calm"}
    with pytest.raises(SystemExit, match=r"^In the objective `calm`, `ops.max` counts a text's padding too: multiply"):
        project(named(top, dataset='source = table("t.csv"); batch = 2', **sections)).train()


class Halved(keras.Layer):
    def call(self, x, mask=None):
        return x[:, ::2]


class HalvedWithMask(Halved):
    def compute_mask(self, x, mask=None):
        return None if mask is None else mask[:, ::2]


def test_a_layer_that_makes_new_positions_says_which_are_padding_or_stops():
    found = embedded(lambda x, _: ops.mean(HalvedWithMask()(x), 1))(IDS)
    np.testing.assert_allclose(found, [TABLE[row[row > 0]][::2].mean(0) for row in IDS], atol=1e-6)
    with pytest.raises(ValueError, match="After `own`, padding can't be told from text: give it a `compute_mask`"):
        embedded(lambda x, _: Halved(name="own")(x))
    with pytest.raises(ValueError, match="give it tensors that have the channels last"):
        embedded(lambda x, _: layers.MaxPooling1D(2, data_format="channels_first")(ops.swapaxes(x, 1, 2)))


def test_a_stride_over_pairs_of_tokens_keeps_their_mask():
    def matched(x, _):
        return layers.GlobalAveragePooling2D()(ones(layers.Conv2D, 1, 1, strides=2)(layers.Dot(2)([x, x])[..., None]))

    texts = [TABLE[row[row > 0]][::2] for row in IDS]
    np.testing.assert_allclose(embedded(matched)(IDS), [[(x @ x.T).mean()] for x in texts], atol=1e-5)


PYTHON_OBJECTIVES = """
from keras import ops

def highest(words, model):
    return ops.max(model(words), axis=1)

def centred(words, model):
    first = model(words)[:, 0]
    return ops.square(first - ops.mean(first, axis=0))

def masked(words, model, random_normal):
    x = model(words) + random_normal((4, 2))
    return ops.sum(ops.square(x) * ops.cast(words != 0, "float32")[..., None], axis=1)

def gathered(words, model, all_examples):
    first = model(words)[:, 0]
    return ops.square(first - ops.mean(all_examples(first), axis=0))
"""


def python_objective(project, name):
    pd.DataFrame({"text": ["a b c d", "b", "c a b", "d d"]}).to_csv("t.csv", index=False)
    Path("own.py").write_text(PYTHON_OBJECTIVES)
    sections = {"model": "Embedding(9, 2)", "train": f'length = 1 step; loss = python("own.py:{name}")'}
    top = 'input words = text("text", length=4, vocabulary=9)'
    return project(named(top, dataset='source = table("t.csv"); batch = 2', **sections))


@pytest.mark.parametrize(("name", "said"), [("highest", "counts a text's padding"), ("centred", "mixes the examples")])
def test_a_python_objective_that_counts_padding_stops(project, name, said):
    with pytest.raises(SystemExit, match=f"^The objective `{name}` {said}"):
        python_objective(project, name).train()


@pytest.mark.parametrize("name", ["masked", pytest.param("gathered", marks=pytest.mark.full)])
def test_a_python_objective_that_leaves_padding_out_trains(project, name):
    assert python_objective(project, name).train("--replicas", 2).json("run")["finished"]
