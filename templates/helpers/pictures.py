"""Pictures of the data and of a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .files import writing


def viewable(images: Any) -> Any:
    """Stretch a batch to 0..1, with a channel axis, whatever its scaling."""
    images = np.asarray(images, "float32").reshape(*images.shape[:3], -1)
    images = images[..., :1] if images.shape[-1] == 2 else images
    return (images - images.min()) / max(float(np.ptp(images)), 1e-9)


def save_preview(folder: str, images: Any, titles: Sequence[object]) -> None:
    figure = Figure(figsize=(8, 8.5), layout="constrained")
    for index, image in enumerate(viewable(images)[:25]):
        axes = figure.add_subplot(5, 5, index + 1, xticks=[], yticks=[])
        axes.imshow(image, cmap="gray", vmin=0, vmax=1)
        axes.set_title(str(titles[index])[:24], fontsize=9, parse_math=False)
    with writing(folder, "preview.png") as path:
        figure.savefig(path)


def save_curves(folder: str, rows: list[dict[str, float]], epoch: int) -> None:
    logged = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in logged if name != "step" and not name.startswith("val_")]
    epochs = [row["step"] / epoch for row in rows]
    figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), index + 1, xlabel="epoch")
        for key in filter(logged.__contains__, (name, f"val_{name}")):
            axes.plot(epochs, [row.get(key, np.nan) for row in rows], ".-", label=key)
        axes.legend()
    with writing(folder, "curves.png") as path:
        figure.savefig(path)


def save_confusion(folder: str, counts: Any, names: Sequence[str]) -> None:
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
    with writing(folder, "confusion.png") as path:
        figure.savefig(path)
