"""How long the compiler and the generated processes take. This file imports no TensorFlow."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import ROOT, Outcome, built, example, few_batches, interleaved, outcome, process, report, steady

TPUGEN = Path(sys.executable).with_name("tpugen")


def _timer(*command: object) -> Callable[[], float]:
    return lambda: process(*command)[0]


def start_up() -> None:
    spec = ROOT / "specs/cifar.tpuspec"
    commands = {
        "check": (TPUGEN, "check", spec),
        "importing lark and click": (sys.executable, "-c", "import lark, click"),
        "build": (TPUGEN, "build", spec),
        "importing those, jinja2 and black": (sys.executable, "-c", "import lark, click, jinja2, black"),
    }
    found = interleaved({name: _timer(*each) for name, each in commands.items()}, 15)
    names = list(commands)
    report("`cifar`, whole process", found, list(zip(names[::2], names[1::2], strict=True)))


def scaling() -> None:
    for size in (200, 2000):
        layers = "".join(f"Dense({index + 1})\n" for index in range(size))
        Path(f"deep{size}.tpuspec").write_text(example("digits", f"model {{\nFlatten()\n{layers}Dense(classes)\n}}"))
        Path(f"many{size}").mkdir()
        for index in range(size // 100):
            Path(f"many{size}/{index}.tpuspec").write_text(example("cifar", f"seed = {index}"))
    paths = {
        "2,000 layers": "deep2000.tpuspec",
        "200 layers": "deep200.tpuspec",
        "20 specs": "many2000",
        "2 specs": "many200",
    }
    found = interleaved({name: _timer(TPUGEN, "build", each) for name, each in paths.items()}, 3)
    report("`build`, whole process", found, [("2,000 layers", "200 layers"), ("20 specs", "2 specs")])


def whole_job() -> None:
    commands = {"(a)": ("-m", "benchmarks.by_hand"), "tpugen": (built("whole", example("mnist_mlp")), "--fresh")}
    rounds = [{name: process(sys.executable, *each) for name, each in commands.items()} for _ in range(3)]
    report(
        "MLP, 10 epochs, whole process",
        {name: [each[name][0] for each in rounds] for name in commands},
        [("(a)", "tpugen")],
    )
    report(
        "Its peak memory", {name: [each[name][1] for each in rounds] for name in commands}, [("tpugen", "(a)")], "MB"
    )


def _trained_on(backend: str, name: str, changes: str, *variables: str) -> Outcome:
    spec = example(name, f'{changes}\nstrategy {{ backend = "{backend}" }}')
    process("env", *variables, sys.executable, built(backend, spec), "--fresh")
    return outcome(f"runs/{backend}")


def _on_both_backends(work: str, name: str, changes: str, **more: Callable[[], Outcome]) -> None:
    others: dict[str, Callable[[], Outcome]] = {"JAX": partial(_trained_on, "jax", name, changes), **more}
    found = steady({"TensorFlow": partial(_trained_on, "tensorflow", name, changes), **others}, 3, 0.2)
    report(work, found, [(other, "TensorFlow") for other in others])


def backends() -> None:
    _on_both_backends("MLP epoch", "mnist_mlp", "train { length = 5 epochs }")
    train = "train { length = 4 epochs; schedule = none; optimizer = SGD(1e-3) }"
    changes = f"{few_batches(64, 1)}\n{train}"
    plain = partial(_trained_on, "tensorflow", "cifar", changes, "TF_ENABLE_ONEDNN_OPTS=0")
    _on_both_backends("Ten-layer CNN, a step of 64", "cifar", changes, **{"TensorFlow without oneDNN": plain})
