"""TensorBoard's event files, as `tf.summary` writes them."""

import io
import os
import time
import uuid
from collections.abc import Mapping

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from ..errors import one_line
from ..io.files import is_local, make_folder, open_bytes
from ..io.libraries import library_for


def as_png(image: np.ndarray) -> bytes:
    """Of values from 0 to 1, with a channel axis."""
    pixels, file = (image * 255).round().astype("uint8"), io.BytesIO()
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    library_for("Logging images", "PIL.Image").fromarray(pixels).save(file, "PNG")
    return file.getvalue()


class SummaryWriter:
    def __init__(self, folder: str) -> None:
        self.folder, self.pending = folder, io.BytesIO()
        self.path = self.new_path()
        self.flushed_at = time.monotonic()
        self.add(Event(file_version="brain.Event:2"))

    def new_path(self) -> str:
        name = f"events.out.tfevents.{time.time():.6f}.{uuid.uuid4().hex[:8]}"
        return os.path.join(self.folder, name)

    def add(self, event: Event) -> None:
        event.wall_time = time.time()
        RecordWriter(self.pending).write(event.SerializeToString())

    def write_scalars(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.add(Event(step=step, summary=scalar_pb(name, value)))
        if time.monotonic() - self.flushed_at > (5 if is_local(self.folder) else 120):
            self.flush()

    def write_images(
        self, step: int, title: str, images: np.ndarray, count: int
    ) -> None:
        sides = [str(side).encode() for side in (images.shape[2], images.shape[1])]
        value = Summary.Value(
            tag=title,
            metadata=create_summary_metadata(None, ""),
            tensor=make_tensor_proto([*sides, *map(as_png, images[:count])]),
        )
        self.add(Event(step=step, summary=Summary(value=[value])))

    def flush(self) -> None:
        """A bucket's files can't grow, so there each flush makes a new one."""
        if not (content := self.pending.getvalue()):
            return
        path, mode = (
            (self.path, "ab") if is_local(self.path) else (self.new_path(), "wb")
        )
        try:
            make_folder(self.folder)
            with open_bytes(path, mode) as file:
                file.write(content)
        except OSError as error:
            print(f"Warning: could not write {path}: {one_line(error)}")
        self.pending, self.flushed_at = io.BytesIO(), time.monotonic()
