"""Epochs, steps and checkpoints, all in this process."""

import functools
from collections.abc import Callable
from statistics import median

import keras
import numpy as np
import tensorflow as tf

from tpugen.scripts import load

from . import by_hand
from .measure import Outcome, add_callback, built, example, few_batches, report, require_alike, seconds, steady, trained

_TURNS, _TURNS_WITH_XLA = 30, 3
_PLAIN_SGD = 'optimizer = SGD(1e-5, 0.9); schedule = none; metrics = ["accuracy"]'


def mlp_epoch() -> None:
    contenders = {"(a)": lambda: by_hand.mlp_as_in_the_source(4), "(b)": lambda: by_hand.mlp_as_an_expert(4)}
    for loop in ("custom", "fit"):
        changes = f'train {{ length = 4 epochs; loop = "{loop}" }}'
        script = load(built(loop, example("mnist_mlp", changes)))
        contenders[loop] = functools.partial(trained, script)
    products = by_hand.mlp_products_alone()
    limit = {"the products alone": lambda: seconds(products)}
    pairs = [(top, loop) for top in ("(a)", "(b)") for loop in ("custom", "fit")]
    found = steady(contenders, 5, 0.15, limit)
    report("MLP epoch", found, [*pairs, ("(a)", "the products alone")])


def _steps(work: str, name: str, changes: str, batch: int, steps: int) -> None:
    """All start from one seed, on the same batches, and take turns epoch by epoch."""
    train = f"train {{ length = {_TURNS + 1} epochs; {_PLAIN_SGD} }}"
    spec = example(name, f"{changes}\n{few_batches(batch, steps)}\n{train}")
    script = load(built("steps", spec))
    with np.load("few.npz") as few:
        examples = (script.make_fields().input.prepare(few["x_train"]), few["y_train"])
    batches = tf.data.Dataset.from_tensor_slices(examples)
    batches = batches.batch(batch, drop_remainder=True).cache().repeat()

    def expert(jit: bool) -> Callable[[], Outcome]:
        keras.utils.set_random_seed(0)
        model, loss = script.build_model(), "sparse_categorical_crossentropy"
        optimizer = keras.optimizers.SGD(1e-5, 0.9)
        model.compile(optimizer, loss, metrics=["accuracy"], jit_compile=jit)
        ahead = batches.prefetch(tf.data.AUTOTUNE)
        return lambda: by_hand.timed_fit(model, ahead, 1, steps)

    experts = {"(b) with XLA": expert(True), "(b)": expert(False)}
    turns: dict[str, list[Outcome]] = {name: [] for name in experts}

    def let_the_others_go_first(period: int, logs: object) -> None:
        for name, epoch in experts.items():
            if name == "(b)" or period <= _TURNS_WITH_XLA:  # which is far behind, and slow to run
                turns[name].append(epoch())

    add_callback(script, keras.callbacks.LambdaCallback(on_epoch_begin=let_the_others_go_first))
    ours, loss = trained(script)
    require_alike([loss, turns["(b)"][-1][1]], 0.1)
    require_alike([each[_TURNS_WITH_XLA][1] for each in turns.values()], 0.1)
    found = {name: [time for [time], _ in each[1:]] for name, each in turns.items()}
    for name, times in reversed(found.items()):
        report(work, {name: times, "tpugen": ours[1 : len(times) + 1]}, [(name, "tpugen")])


def network_steps() -> None:
    _steps("Ten-layer CNN, a step of 64", "cifar", "", 64, 1)
    untrained = "let pretrained = none"
    _steps("EfficientNetB0, 4 steps of 32", "cifar_efficientnet", untrained, 32, 4)


def _saves(width: int) -> None:
    model = f"model {{ Flatten(); Dense({width}); Dense({width}); Dense(classes) }}"
    saving = "train { length = 7 steps }\nsave { checkpoints = every(1 step) }"
    script = load(built(f"saves{width}", example("digits", f"{model}\n{saving}")))
    taken = []

    class TimedCheckpoints(script.Checkpoints):  # type: ignore[name-defined]
        def save(self, run: object) -> None:
            taken.append(seconds(functools.partial(super().save, run)))

    script.Checkpoints = TimedCheckpoints
    trained(script)
    millions = script.build_model().count_params() / 1e6
    work = f"A checkpoint of {millions:.0f} M weights and Adam's state"
    shares = f"{median(taken) / 60:.2%} | {min(taken) / 60:.2%} to {max(taken) / 60:.2%}"
    print(f"| {work} | its share of a minute | {shares} | {median(taken):.3g} s |")


def checkpoints() -> None:
    """One save, against the minute between saves, at EfficientNet's size and Xception's."""
    for width in (2000, 4560):
        _saves(width)
