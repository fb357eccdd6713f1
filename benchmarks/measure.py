"""Runs contenders in turn, so that a noisy machine slows all of them alike."""

import contextlib
import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import tpugen
from tpugen.scripts import write_files

ROOT = Path(__file__).parents[1]
Outcome = tuple[list[float], float]  # each epoch's seconds, and the last one's loss


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            found[name].append(contender())
    return found


def report(work: str, found: dict[str, list[float]], pairs: Sequence[tuple[str, str]], unit: str = "s") -> None:
    """A Markdown row for each pair: the first's figure over the second's, round by round."""
    for top, bottom in pairs:
        ratios = [a / b for a, b in zip(found[top], found[bottom], strict=True)]
        figures = f"{median(found[top]):.4g} / {median(found[bottom]):.4g} {unit}"
        print(
            f"| {work} | {top} / {bottom} | {median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} | {figures} |",
            flush=True,
        )


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def process(*command: Any) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    # An installed package has its bytecode.
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "", "JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=variables) as running:
        _, status, usage = os.wait4(running.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def built(name: str, text: str, runtime: str = "copy") -> Path:
    """The path of train.py, built in the current folder."""
    write_files(Path(name), tpugen.build(f"{name}.tpuspec", text=text, runtime=runtime))
    return Path(name, "train.py").absolute()


def example(name: str, changes: str = "") -> str:
    """In `changes`, a semicolon stands for a new line."""
    return f'extends "{ROOT}/specs/{name}.tpuspec"\n' + changes.replace(";", "\n")


def few_batches(batch: int, steps: int) -> str:
    """Settings that train an example on that much of CIFAR-10, and do nothing else."""
    with np.load(Path(os.environ["TPUGEN_DATA"], "cifar10.npz")) as data:
        rows = np.random.RandomState(0).permutation(len(data["y_train"]))[: batch * steps]
        x, y = data["x_train"][rows], data["y_train"].ravel()[rows]
    np.savez("few.npz", x_train=x, y_train=y)
    return f"""
        dataset {{
            source = npz("few.npz"); shape = (32, 32, 3); classes = 10; labels = "sparse"
            batch = {batch}; last_batch = "drop"; shuffle = false
            validation = none; validation_batch = none
        }}
        augment {{ }}
        save {{ best = none; model = none }}
        log {{ curves = false; preview = false; summary = false }}
        infer {{ report = none }}
    """


def outcome(run: str) -> Outcome:
    record, history = (json.loads(Path(run, f"{each}.json").read_text()) for each in ("run", "history"))
    return record["epoch_seconds"], history["loss"][-1]


def trained(script: Any) -> Outcome:
    with contextlib.redirect_stdout(io.StringIO()):
        script.main(["--fresh"])
    return outcome(script.RUN_FOLDER)


def add_callback(script: Any, callback: object) -> None:
    class Run(script.Run):
        def loop(self, *arguments: Any, callbacks: Sequence[object] = (), **options: Any) -> Any:
            return super().loop(*arguments, callbacks=[callback, *callbacks], **options)

    script.Run = Run


def require_alike(figures: Sequence[float], tolerance: float) -> None:
    if max(figures) > min(figures) * (1 + tolerance):
        raise SystemExit(f"The contenders did not do the same work: {figures}")


def steady(
    contenders: Mapping[str, Callable[[], Outcome]],
    rounds: int,
    tolerance: float,
    limits: Mapping[str, Callable[[], float]] | None = None,
) -> dict[str, list[float]]:
    """Each one's median epoch after the first, which compiles. Losses must be alike."""
    losses: list[float] = []

    def timer(train: Callable[[], Outcome]) -> Callable[[], float]:
        def run() -> float:
            epochs, loss = train()
            losses.append(loss)
            return median(epochs[1:])

        return run

    timers = {name: timer(each) for name, each in contenders.items()}
    found = interleaved({**timers, **(limits or {})}, rounds)
    require_alike(losses, tolerance)
    return found
