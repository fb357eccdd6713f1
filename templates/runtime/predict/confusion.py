"""Which classes are taken for which."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ..fields.one_class import OneClass
from ..io.ledger import writing
from .predictor import Predictor, Scores


def per_class(counts: np.ndarray, names: Sequence[str]) -> dict[str, dict[str, float]]:
    figures = {}
    for index, name in enumerate(names):
        guessed, actual = int(counts[:, index].sum()), int(counts[index].sum())
        totals = {"precision": guessed, "recall": actual, "f1": (guessed + actual) / 2}
        scores = {key: int(counts[index, index]) / (totals[key] or 1) for key in totals}
        print(f"  {name}:", ", ".join(f"{key} {scores[key]:.4f}" for key in scores))
        figures[name] = scores | {"support": actual}
    return figures


def save_confusion(
    folder: str, file: str, counts: np.ndarray, names: Sequence[str]
) -> None:
    side = min(4 + len(names) / 3, 24)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    for row, column in np.argwhere(counts) if len(names) <= 30 else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column, row, counts[row, column], ha="center", va="center", color=colour
        )
    with writing(folder, file) as path:
        figure.savefig(path)


def report_confusion(predictor: Predictor, folder: str) -> Scores:
    """Print each class's figures, draw confusion.png, and give both for the report."""
    outputs = predictor.fields.outputs
    report: Scores = {}
    for name, output in outputs.items():
        if not isinstance(output, OneClass):
            continue
        prefix, classes = f"{name}_" * (len(outputs) > 1), len(output.names)
        truth, top = output.true_and_top_classes(
            predictor.examples.targets[name], predictor.predictions[name]
        )
        cells = truth * classes + top
        counts = np.bincount(cells[truth >= 0], minlength=classes**2)
        counts = counts.reshape(classes, classes)
        if predictor.backend.is_chief:
            save_confusion(folder, f"{prefix}confusion.png", counts, output.names)
        if prefix:
            print(f"{name}:")
        report[f"{prefix}confusion"] = counts.tolist()
        report[f"{prefix}per_class"] = per_class(counts, output.names)
    return report
