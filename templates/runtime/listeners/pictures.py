"""Pictures of the data and of a run."""

import itertools

import numpy as np
from matplotlib.figure import Figure

from ..examples.class_colours import draw_classes
from ..examples.drawing import viewable
from ..fields.collection import unpacked
from ..io.ledger import writing
from ..loading.batch_pictures import pictures_in
from ..runs.record import Logs, read_history
from ..training.state import Listener, RunState


def class_grid(targets: np.ndarray) -> np.ndarray:
    """Indices, from a batch of targets in any of the forms that a loss takes."""
    if targets.ndim == 3 or targets.shape[-1] == 1:
        return targets.reshape(targets.shape[:3]).astype(int)
    return np.where(targets.max(-1) > 0, targets.argmax(-1), -1)


class Preview(Listener):
    """preview.png: training images as the model will see them."""

    files = ("preview.png",)

    def on_run_begin(self, run: RunState) -> None:
        if not run.backend.is_chief:
            return
        batches = run.batches.for_pictures(25)
        images, targets, *_ = next(run.backend.whole_batches(batches.recipe()))
        outputs, images = run.fields.outputs, pictures_in(batches.fields, images)
        targets = unpacked(outputs, targets)
        captions = [
            out.titles(np.asarray(targets[name]))
            for name, out in outputs.items()
            if out.has_labels
        ]
        titles = [
            " ".join(str(own[at]) for own in captions) for at in range(batches.size)
        ]
        figure = Figure(figsize=(8, 8.5), layout="constrained")
        for index, image in enumerate(viewable(images)):
            axes = figure.add_subplot(5, 5, index + 1, xticks=[], yticks=[])
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
            for name, output in outputs.items():
                if output.positions == image.shape[:2]:
                    draw_classes(axes, class_grid(targets[name][[index]])[0])
                for kind, points in output.outlines(np.asarray(targets[name][index])):
                    in_pixels = points * image.shape[1::-1] - 0.5
                    axes.plot(*in_pixels.T, color=f"C{kind % 10}", linewidth=1)
            axes.set_title(titles[index][:24], fontsize=9, parse_math=False)
        with writing(run.folder, "preview.png") as path:
            figure.savefig(path)


class Curves(Listener):
    """curves.png: each logged figure against the epoch."""

    files = ("curves.png",)

    def on_run_end(self, run: RunState) -> None:
        self.draw(run, run.history)

    def draw(self, run: RunState, history: list[Logs]) -> None:
        logged = dict.fromkeys(name for row in history for name in row)
        names = [name for name in logged if name != "step" and name[:4] != "val_"]
        epochs = [row["step"] / run.batches.per_epoch for row in history]
        figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
        for index, name in enumerate(names):
            axes = figure.add_subplot(1, len(names), index + 1, xlabel="epoch")
            for key in (name, f"val_{name}"):
                if key in logged:
                    values = [row.get(key, np.nan) for row in history]
                    axes.plot(epochs, values, ".-", label=key)
            axes.legend()
        with writing(run.folder, "curves.png") as path:
            figure.savefig(path)
        run.note_made("curves.png", "history.json")

    def catch_up(self, run: RunState) -> None:
        if run.lacks("curves.png", "history.json") and (
            rows := read_history(run.folder)
        ):
            steps = itertools.count(run.period, run.period)
            self.draw(run, [row | {"step": next(steps)} for row in rows])
            print("Drew curves.png.")
