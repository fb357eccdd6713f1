"""Logging for TensorBoard."""

import os
from collections.abc import Callable

import keras

from ..examples.drawing import viewable
from ..loading.batch_pictures import pictures_in
from ..runs.record import Logs
from ..training.state import Listener, RunState
from ..training.sums import Metrics, reset, results
from .summaries import SummaryWriter


class TensorBoard(Listener):
    """`metrics` makes a second set, which covers only the steps since the last write."""

    pause_every: int

    def __init__(
        self, steps: int, metrics: Callable[[], Metrics] = list, images: int = 0
    ) -> None:
        self.pause_every, self.make_metrics, self.images = steps, metrics, images

    def on_phase_begin(self, run: RunState) -> None:
        self.writer = SummaryWriter(os.path.join(run.folder, "tensorboard"))
        run.cleanup.callback(self.writer.flush)
        means = [keras.metrics.Mean(name=name) for name in ("loss", *run.phase.terms)]
        self.recent = [*means, *self.make_metrics()]
        run.phase.extra_metrics += self.recent

    def on_steps(self, run: RunState, logs: Logs) -> None:
        if run.phase_step % self.pause_every == 0:
            scalars = results(self.recent) | {"learning_rate": run.learning_rate()}
            self.writer.write_scalars(run.step, scalars)
            reset(self.recent)

    def on_period_end(self, run: RunState, logs: Logs) -> None:
        scores = {name: logs[name] for name in logs if name.startswith("val_")}
        self.writer.write_scalars(run.step, scores)
        if self.images and run.backend.is_chief:
            shown = (
                run.batches.for_pictures(self.images)
                if run.batches.feed
                else run.batches
            )
            batch = next(run.backend.whole_batches(shown.recipe(), run.step))
            images = viewable(pictures_in(run.batches.fields, batch[0]))
            self.writer.write_images(run.step, "training images", images, self.images)
        self.writer.flush()
