"""Epochs, steps and input pipelines, all in this process."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from tpugen.probes.scripts import load

from . import by_hand
from .measure import built, example, interleaved, report, seconds, steady, trained


def mlp_epoch() -> None:
    scripts = {
        loop: load(
            built(
                loop,
                example("mnist_mlp", f'train {{ length = 4 epochs\nloop = "{loop}" }}'),
            )
        )
        for loop in ("custom", "fit")
    }
    contenders = {
        "(a)": lambda: by_hand.mlp_as_in_the_source(4),
        "(b)": lambda: by_hand.mlp_as_an_expert(4),
        "custom": lambda: trained(scripts["custom"]),
        "fit": lambda: trained(scripts["fit"]),
    }
    found = steady(contenders, 3, 0.15)
    found |= interleaved(
        {"the products alone": lambda: seconds(by_hand.mlp_products_alone())}, 3
    )
    report(
        "MLP epoch",
        found,
        [
            ("(a)", "custom"),
            ("(a)", "fit"),
            ("(b)", "custom"),
            ("(b)", "fit"),
            ("(a)", "the products alone"),
        ],
    )


def _drained(batches: tf.data.Dataset, count: int) -> Callable[[], float]:
    """Inside a graph, as a training step takes them."""
    iterator = iter(batches)

    @tf.function
    def drain() -> tf.Tensor:
        total = 0.0
        for _ in tf.range(count):
            total += next(iterator)[0][0, 0, 0, 0]
        return total

    drain()
    return lambda: seconds(drain)


def augmentation() -> None:
    pipelines = {
        "(a)": by_hand.cifar_as_in_the_source(),
        "(b)": by_hand.cifar_as_an_expert(),
    }
    for name, changes in (("tpugen", ""), ("no augmentation", "augment { }")):
        script = load(built("input", example("cifar", changes)))
        pipelines[name] = script.train_batches(
            script.load_split("train"), by_hand.BATCH
        )
    found = interleaved(
        {name: _drained(each, 400) for name, each in pipelines.items()}, 5
    )
    report(
        "CIFAR flip, pad and crop, 400 batches",
        found,
        [("(a)", "tpugen"), ("(b)", "tpugen"), ("(a)", "no augmentation")],
    )


def photos() -> None:
    """CIFAR's pictures, enlarged to two megapixels and given a camera's grain."""
    for index, (image, label) in enumerate(
        zip(*(each[::40][:192] for each in by_hand.arrays("cifar10")), strict=True)
    ):
        large = np.asarray(
            Image.fromarray(image).resize((1632, 1224), Image.Resampling.BICUBIC)
        )
        grainy = np.clip(
            large + np.random.RandomState(index).randint(-6, 7, (1224, 1632, 1)), 0, 255
        )
        Path(f"photos/{label % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(grainy.astype("uint8")).save(
            f"photos/{label % 2}/{index}.jpg", quality=90
        )
    dataset = 'dataset { source = image_folder("photos")\nshape = (224, 224, 3)\nclasses = 2 }'
    script = load(built("folder", example("digits", dataset)))

    def ours(checks: bool) -> None:
        examples = script.load_split("train")
        if checks:
            script.read_through(examples)
        list(script.eval_batches(examples, 32))

    def keras_own() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            list(
                keras.utils.image_dataset_from_directory(
                    "photos", image_size=(224, 224)
                )
            )

    name, checked = (
        "`image_dataset_from_directory`",
        "tpugen with its check for damaged files",
    )
    found = interleaved(
        {
            name: lambda: seconds(keras_own),
            "tpugen": lambda: seconds(lambda: ours(False)),
            checked: lambda: seconds(lambda: ours(True)),
        },
        5,
    )
    report(
        "192 JPEGs to 224 x 224, first pass", found, [(name, "tpugen"), (name, checked)]
    )


def _steps(work: str, name: str, changes: str, batch: int, steps: int) -> None:
    """Both sides start from one file, on the same few batches."""
    x, y = (
        each[:: 10_000 // (batch * steps)][: batch * steps]
        for each in by_hand.arrays("cifar10")
    )
    np.savez("few.npz", x_train=x, y_train=y)
    dataset = f'source = npz("few.npz")\nvalidation = none\nshape = (32, 32, 3)\nclasses = 10\nlabels = "sparse"\nbatch = {batch}\nvalidation_batch = none'
    common = "augment { }\nsave { best = none\nmodel = none }\nlog { curves = false\npreview = false }\ninfer { report = none }"
    train = 'train { length = 3 epochs\nschedule = none\noptimizer = SGD(0.001, 0.9)\nmetrics = ["accuracy"] }'
    script = load(
        built(
            "steps",
            example(name, f"{changes}\ndataset {{ {dataset} }}\n{common}\n{train}"),
        )
    )

    def plain(jit: bool) -> tuple[list[float], float]:
        keras.utils.set_random_seed(0)
        model = script.build_model()
        model.compile(
            keras.optimizers.SGD(0.001, 0.9),
            "sparse_categorical_crossentropy",
            metrics=["accuracy"],
            jit_compile=jit,
        )
        batches = (
            tf.data.Dataset.from_tensor_slices((script.prepare(x), y))
            .batch(batch, drop_remainder=True)
            .cache()
            .repeat()
        )
        return by_hand.timed_fit(model, batches.prefetch(tf.data.AUTOTUNE), 3, steps)

    found = steady(
        {"(b)": lambda: plain(False), "tpugen": lambda: trained(script)}, 3, 0.5
    )
    found |= {
        name: each * 3
        for name, each in steady({"(b) with XLA": lambda: plain(True)}, 1, 0).items()
    }
    report(work, found, [("(b)", "tpugen"), ("(b) with XLA", "tpugen")])


def network_steps() -> None:
    _steps("Ten-layer CNN, 3 steps", "cifar", "", 128, 3)
    _steps(
        "EfficientNetB0, 8 steps", "cifar_efficientnet", "let pretrained = none", 32, 8
    )


def checkpoints() -> None:
    """One save of the largest example's state, against the minute between saves."""
    script = load(
        built(
            "saves",
            example(
                "mnist_checkpoints",
                "train { length = 5 steps }\nsave { checkpoints = every(1 step) }",
            ),
        )
    )
    save: Any = script.Run.save_if_due
    taken: list[float] = []
    script.Run.save_if_due = lambda run: taken.append(seconds(lambda: save(run)))
    trained(script)
    print(
        f"| A checkpoint of 3.3 M weights and Adam's state | its share of a minute | {median(taken) / 60:.2%} | {min(taken) / 60:.2%} to {max(taken) / 60:.2%} | {median(taken):.3g} s |"
    )
