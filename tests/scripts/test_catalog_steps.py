"""Every optimizer, loss, metric and callback that `check` accepts takes a few steps in both loops."""

import math
from itertools import cycle, product

import numpy as np
import pytest

import tpugen
from tests.specs import spec
from tpugen.catalog import signatures

TASKS = [
    ("classification", "index", "classes = 3", 'Dense(3, activation="softmax")'),
    ("classification", "index", 'classes = 3; labels = "one_hot"', 'Dense(3, activation="softmax")'),
    ("binary", "flag", "", 'Dense(1, activation="sigmoid")'),
    ("multilabel", "flags", "classes = 3", 'Dense(3, activation="sigmoid")'),
    ("regression", "shares", "", 'Dense(3, activation="sigmoid")'),
]
ARGUMENTS = {
    "CSVLogger": '"log.csv"',
    "RemoteMonitor": None,  # it posts to a server
    "TensorBoard": '"board"',
    "Dice": "axis=-1",
    "Tversky": "axis=-1",
    "F1Score": 'average="macro", threshold=0.5',
    "FBetaScore": 'average="macro"',
    "IoU": "3, [0, 1], sparse_y_pred=false",
    "MeanIoU": "3, sparse_y_pred=false",
    "OneHotIoU": "3, [0, 1]",
    "OneHotMeanIoU": "3",
}


def text_of(task, loop, settings):
    name, labels, more, model = task
    dataset = f'source = npz("data.npz", y="{labels}"); validation = split(0.3); shape = (4,); batch = 4; last_batch = "keep"; {more}'
    return spec(
        f'task = "{name}"', dataset=dataset, model=model, train=f'loop = "{loop}"; length = 3 steps; {settings}'
    )


def accepted(task, kind, setting):
    calls = [
        f"{name}({given})"
        for name in signatures.names(kind)
        if (given := ARGUMENTS.get(name, "0.5" * ("At" in name))) is not None
    ]
    return [call for call in calls if tpugen.check(text=text_of(task, "fit", setting.format(call))).plan]


def cases():
    """Each task gets all its metrics and callbacks at once, and then each loss with the optimizers in turn."""
    optimizers = cycle(accepted(TASKS[0], "optimizer", "optimizer = {}"))
    for task in TASKS:
        metrics, callbacks = (", ".join(accepted(task, kind, f"{kind}s = [{{}}]")) for kind in ("metric", "callback"))
        yield task, f"metrics = [{metrics}]; callbacks = [{callbacks}]"
        for loss in accepted(task, "loss", "loss = {}"):
            yield task, f"loss = {loss}; optimizer = {next(optimizers)}"


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("task", "settings", "loop"),
    [
        pytest.param(
            *case, loop, id=f"{case[0][0]}-{case[1][:60]}-{loop}", marks=[pytest.mark.full] * (at not in (1, 41))
        )
        for at, (case, loop) in enumerate(product(cases(), ("fit", "custom")))
    ],
)
def test_it_takes_a_few_steps(project, task, settings, loop):
    if "TensorBoard" in settings:
        pytest.importorskip("tensorflow")
    dice = np.random.RandomState(0)
    shares = dice.rand(14, 3)
    np.savez(
        "data.npz",
        x_train=dice.rand(14, 4),
        index=shares.argmax(1),
        flag=shares[:, 0] > 0.5,
        flags=shares > shares.mean(1, keepdims=True),  # a yes and a no in each, or it has no correlation
        shares=shares,
    )
    history = project(text_of(task, loop, settings)).train().json("history")
    assert math.isfinite(history["loss"][0]) and math.isfinite(history["val_loss"][0])
    assert len(history) == 3 + 2 * settings.partition("; callbacks")[0].count(")") * settings.startswith("metrics")
