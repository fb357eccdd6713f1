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

import tpugen

ROOT = Path(__file__).parents[1]


def interleaved(
    contenders: Mapping[str, Callable[[], float]], rounds: int
) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            found[name].append(contender())
    return found


def report(
    work: str,
    found: dict[str, list[float]],
    pairs: Sequence[tuple[str, str]],
    unit: str = "s",
) -> None:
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
    variables = os.environ | {
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",
        "JAX_PLATFORMS": "cpu",
    }
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=variables
    ) as running:
        _, status, usage = os.wait4(running.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def built(name: str, text: str) -> Path:
    """The path of train.py, built in the current folder."""
    Path(name).mkdir(exist_ok=True)
    for file, content in tpugen.build(f"{name}.tpuspec", text=text).items():
        Path(name, file).write_text(content)
    return Path(name, "train.py").absolute()


def example(name: str, changes: str = "") -> str:
    return f'extends "{ROOT}/specs/{name}.tpuspec"\n{changes}\n'


def outcome(run: str) -> tuple[list[float], float]:
    record, history = (
        json.loads(Path(run, f"{each}.json").read_text()) for each in ("run", "history")
    )
    return record["epoch_seconds"], history["loss"][-1]


def trained(script: Any) -> tuple[list[float], float]:
    with contextlib.redirect_stdout(io.StringIO()):
        script.main(["--fresh"])
    return outcome(script.RUN_FOLDER)


def steady(
    contenders: Mapping[str, Callable[[], tuple[list[float], float]]],
    rounds: int,
    tolerance: float,
) -> dict[str, list[float]]:
    """Each one's median epoch after the first, which compiles. All must reach about one loss."""
    losses: list[float] = []

    def timer(train: Callable[[], tuple[list[float], float]]) -> Callable[[], float]:
        def run() -> float:
            epochs, loss = train()
            losses.append(loss)
            return median(epochs[1:])

        return run

    found = interleaved(
        {name: timer(each) for name, each in contenders.items()}, rounds
    )
    if max(losses) > min(losses) * (1 + tolerance):
        raise SystemExit(
            f"The contenders did not do the same work: their losses are {losses}"
        )
    return found
