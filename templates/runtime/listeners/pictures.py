"""Pictures of the data and of a run."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..backend.files import path_exists, reading, writing
from ..data.batches import viewable
from ..training.state import Listener, RunState


class Preview(Listener):
    """preview.png: training images as the model will see them."""

    def on_run_begin(self, run: RunState) -> None:
        size = 25 if run.batches.keep_last else min(25, len(run.batches.examples))
        batches = dataclasses.replace(run.batches, size=size, pads_last=True)
        images, targets, *_ = next(iter(batches.pipeline()))
        titles = run.fields.output.titles(np.asarray(targets))
        figure = Figure(figsize=(8, 8.5), layout="constrained")
        for index, image in enumerate(viewable(images)):
            axes = figure.add_subplot(5, 5, index + 1, xticks=[], yticks=[])
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
            axes.set_title(str(titles[index])[:24], fontsize=9, parse_math=False)
        with writing(run.folder, "preview.png") as path:
            figure.savefig(path)


class Curves(Listener):
    """curves.png: each logged figure against the epoch."""

    def on_run_end(self, run: RunState) -> None:
        logged = dict.fromkeys(name for row in run.history for name in row)
        names = [name for name in logged if name != "step" and name[:4] != "val_"]
        epochs = [row["step"] / run.batches.per_epoch for row in run.history]
        figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
        for index, name in enumerate(names):
            axes = figure.add_subplot(1, len(names), index + 1, xlabel="epoch")
            for key in (name, f"val_{name}"):
                if key in logged:
                    values = [row.get(key, np.nan) for row in run.history]
                    axes.plot(epochs, values, ".-", label=key)
            axes.legend()
        with writing(run.folder, "curves.png") as path:
            figure.savefig(path)

    def catch_up(self, run: RunState) -> None:
        if path_exists(os.path.join(run.folder, "curves.png")):
            return
        with reading(os.path.join(run.folder, "history.json")) as local:
            columns = json.loads(Path(local).read_bytes())
            for index, values in enumerate(zip(*columns.values(), strict=True)):
                row = dict(zip(columns, values, strict=True))
                logs = {name: row[name] for name in row if row[name] is not None}
                run.history.append({"step": (index + 1) * run.period, **logs})
        self.on_run_end(run)
        print("Drew curves.png.")
