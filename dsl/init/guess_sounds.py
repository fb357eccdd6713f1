"""Chooses the rate and the length at which sounds are read."""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence
from typing import IO

import numpy as np

from ..templates.runtime.errors import ScriptError
from .drafts import Sound
from .guess_texts import spread_over

_SAMPLE = 500
_HIGHEST_RATE = 16_000  # enough for speech and most noises, and quick on a CPU
_MOST_SECONDS, _FEWEST_SAMPLES = 10, 1024


def sound_input(paths: Sequence[str] | Sequence[IO[bytes]], column: str = "file") -> Sound:
    import soundfile  # it loads a system library, which other data does not need

    seen = []
    for path in spread_over(paths, _SAMPLE):
        with contextlib.suppress(RuntimeError, OSError):  # a damaged file is named when the data is read
            seen.append(soundfile.info(path))
    if not seen:
        raise ScriptError(f"None of the sounds could be read, such as {paths[0]}.")
    rate = min(Counter(each.samplerate for each in seen).most_common(1)[0][0], _HIGHEST_RATE)
    seconds = min(float(np.percentile([each.duration for each in seen], 95)), _MOST_SECONDS)
    return Sound(rate, math.ceil(round(10 * max(seconds, _FEWEST_SAMPLES / rate), 6)) / 10, column)
