"""TensorBoard's event files."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf


class SummaryWriter:
    def __init__(self, folder: str) -> None:
        self.writer = tf.summary.create_file_writer(folder)

    def write_scalars(self, step: int, values: Mapping[str, float]) -> None:
        with self.writer.as_default(step=step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def write_images(self, step: int, title: str, images: Any, count: int) -> None:
        with self.writer.as_default(step=step):
            tf.summary.image(title, images, max_outputs=count)

    def flush(self) -> None:
        self.writer.flush()
