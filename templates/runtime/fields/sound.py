"""The input `audio`."""

import io
import math
import os
import re
from collections.abc import Mapping

import numpy as np
import scipy.signal
import soundfile

from ..account import tell
from ..errors import ScriptError, one_line
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples, Values
from ..examples.streams import Fetched, Stream
from ..io.data_files import path_from, readable
from ..sources.file_columns import cells_or_paths, column_or_pattern
from ..sources.rows import Rows, Wanted
from .input import Input, Port


class Sound(Input):
    """Mono samples from -1 to 1. A clip is cut, or padded with silence, at its end."""

    takes_arrays = True

    def __init__(self, column: str, rate: int, samples: int) -> None:
        super().__init__((samples,))
        self.column, self.rate = column, rate

    def wanted(self, rows: Rows) -> Wanted:
        return column_or_pattern(self.column, rows)

    def read(self, rows: Rows) -> Values:
        home, cells = cells_or_paths(self.column, rows)
        has_warned, seconds = False, self.shape[0] / self.rate

        def fetch(index: int) -> Fetched:
            nonlocal has_warned
            cell, name = cells[index], rows.place(index, self.column)
            if isinstance(cell, str | os.PathLike):
                cell = name = path_from(home, cell)
            try:
                samples = self.mono(*self.decoded(cell))
            except (RuntimeError, ValueError, TypeError, OSError) as error:
                raise ScriptError(
                    f"Could not read the sound in {name}: {re.sub(r'<_io[^>]*>', 'it', one_line(error))}"
                ) from error
            if len(samples) > self.shape[0] and not has_warned:
                has_warned = True
                tell(f"Warning: {name}, like any longer clip, is cut to {seconds:g} s.")
            kept = samples[: self.shape[0]].astype("float32")
            return np.pad(kept, (0, self.shape[0] - len(kept))), name

        return Stream(np.arange(len(rows)), fetch, self.shape, "float32")

    def decoded(self, cell: object) -> tuple[np.ndarray, int]:
        """Samples, perhaps with an axis of channels, and their rate."""
        if (
            isinstance(cell, Mapping) and "array" in cell
        ):  # as Hugging Face's datasets do
            return np.asarray(cell["array"]), cell["sampling_rate"]
        if isinstance(cell, Mapping):
            cell = cell.get("bytes") or cell.get("path")
        if not isinstance(cell, str | bytes):
            return np.asarray(cell), self.rate
        opened = io.BytesIO(cell) if isinstance(cell, bytes) else readable(cell)
        with opened as source, soundfile.SoundFile(source) as file:
            # A little more than is kept, which resampling looks at.
            count = math.ceil((self.shape[0] + 64) * file.samplerate / self.rate) + 64
            return file.read(count, "float32"), file.samplerate

    def mono(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """One channel, at the field's rate."""
        if samples.dtype == np.int16:
            samples = samples / 2**15
        if samples.ndim == 2 and samples.shape[0] <= 2 and samples.shape[1] > 8:
            samples = samples.T  # channels first, as some libraries have them
        if samples.ndim not in (1, 2) or not samples.size:
            raise ValueError("it holds no samples.")
        if samples.dtype.kind != "f":
            raise ValueError(f"its samples are {samples.dtype}, not floats or int16.")
        if not np.isfinite(samples).all():
            raise ValueError("it holds NaN or infinity.")
        mono = samples.mean(1) if samples.ndim == 2 else samples
        if rate != self.rate:
            mono = scipy.signal.resample_poly(mono, self.rate, rate)
        return mono

    def profile(self, training: Examples) -> DataProfile:
        return {}

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        if (peak := np.abs(np.asarray(examples.x[:16])).max()) > 8:
            problem = f"{examples.source} has samples of up to {peak:.0f}"
            raise ScriptError(f"{problem}, but sound runs from -1 to 1.")

    def ports(self, training: Examples) -> list[Port]:
        about = "A graph can't read sound files, so give mono samples from -1 to 1"
        about += f" at {self.rate} Hz, cut or padded with zeros at the end."
        name = self.name if "{" in self.column else self.column
        return [Port(name, np.asarray(training.x[:8]), about)]
