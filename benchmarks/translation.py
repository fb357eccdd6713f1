"""The example `translation` beside the same network in plain Keras, with a decoding loop."""

import contextlib
import importlib
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tpugen.scripts import load

from .measure import built, example, interleaved, report, seconds

_WIDTH, _READ, _WRITTEN, _EPOCHS = 96, 8, 12, 12
_SEEDS = (0, 1, 2)
_START, _END = "<start>", "<end>"


def _network(keras: Any, english_size: int, french_size: int) -> Any:
    layers = keras.layers

    class Positions(layers.Layer):  # type: ignore[name-defined]
        def build(self, shape: tuple[int, ...]) -> None:
            self.supports_masking = True
            self.vectors = self.add_weight(shape[1:], keras.initializers.RandomNormal(stddev=0.02))

        def call(self, x: Any) -> Any:
            return x + self.vectors

    def embed(ids: Any, size: int) -> Any:
        return layers.Dropout(0.1)(Positions()(layers.Embedding(size, _WIDTH, mask_zero=True)(ids)))

    def add(x: Any, found: Any) -> Any:
        return layers.LayerNormalization()(layers.Add()([x, found]))

    def attend(x: Any, context: Any, causal: bool = False) -> Any:
        return add(x, layers.MultiHeadAttention(4, _WIDTH // 4)(x, context, use_causal_mask=causal))

    def feed_forward(x: Any) -> Any:
        return add(x, layers.Dense(_WIDTH)(layers.Dense(2 * _WIDTH, activation="relu")(x)))

    english, previous = keras.Input((_READ,), dtype="int32"), keras.Input((_WRITTEN,), dtype="int32")
    x, y = embed(english, english_size), embed(previous, french_size)
    y = feed_forward(attend(attend(y, y, causal=True), feed_forward(attend(x, x))))
    return keras.Model([english, previous], layers.Dense(french_size)(layers.Dropout(0.3)(y)))


def _plain_translator(rows: pd.DataFrame, seed: int) -> Callable[[list[str], int], list[str]]:
    """A French token keeps the space before it, so that the text is put together exactly."""
    keras = importlib.import_module("keras")
    keras.utils.set_random_seed(seed)

    def words(text: str) -> list[str]:
        return re.findall(r"\w+|[^\w\s]", text.lower())

    def numbered(texts: list[list[str]], room: int) -> dict[str, int]:
        common = pd.Series(texts).explode().value_counts().index[: room - 2]
        return {token: at for at, token in enumerate(common, 2)}

    def padded(texts: list[list[str]], ids: dict[str, int], length: int) -> np.ndarray:
        return np.array([([ids.get(token, 1) for token in text] + [0] * length)[:length] for text in texts])

    read = [words(text) for text in rows.english]
    written = [[_START, *re.findall(r"\s*(?:\w+|[^\w\s])", f" {text}"), _END] for text in rows.french]
    english, french = numbered(read, 2000), numbered(written, 4400)
    model, targets = _network(keras, 2000, 4400), padded(written, french, _WRITTEN + 1)
    rate = keras.optimizers.schedules.CosineDecay(0.003, _EPOCHS * -(-len(rows) // 64))
    model.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(True, ignore_class=0))
    model.fit([padded(read, english, _READ), targets[:, :-1]], targets[:, 1:], 64, _EPOCHS, verbose=0)
    pieces = {at: token for token, at in french.items() if token not in (_START, _END)}

    def translate(texts: list[str], size: int) -> list[str]:
        found = []
        for first in range(0, len(texts), size):
            given = padded(list(map(words, texts[first : first + size])), english, _READ)
            tokens = padded([[_START]] * len(given), french, _WRITTEN + 1)
            for at in range(_WRITTEN):
                if not (goes_on := ~np.isin(tokens[:, at], [0, french[_END]])).any():
                    break
                tokens[:, at + 1] = model.predict_on_batch([given, tokens[:, :-1]])[:, at].argmax(1) * goes_on
            found += ["".join(pieces.get(at, "") for at in own).strip() for own in tokens]
        return found

    return translate


def _ways(folder: Path, test: pd.DataFrame, seed: int) -> dict[str, Callable[[], list[str]]]:
    """Each translates the test's sentences."""
    trained: dict[int, Any] = {}
    for beams in (1, 4):
        changes = f'param folder = "{folder}";seed = {seed};infer {{;beams = {beams};}}'
        path = built(f"translation_{seed}", example("translation", changes))
        if not trained:
            load(path).main([])
        trained[beams] = load(path.with_name("infer.py")).load()
    translate = _plain_translator(pd.read_json(folder / "train.jsonl", lines=True), seed)
    return {
        "tpugen": lambda: trained[1].predict(test[["english"]]).french.tolist(),
        "tpugen with 4 beams": lambda: trained[4].predict(test[["english"]]).french.tolist(),
        "a loop by batch": lambda: translate(test.english.tolist(), 64),
        "a loop by sentence": lambda: translate(test.english.tolist(), 1),
    }


def translation() -> None:
    folder, chrf = Path(os.environ["TPUGEN_DATA"], "tatoeba"), importlib.import_module("sacrebleu").corpus_chrf
    test, scores = pd.read_json(folder / "test.jsonl", lines=True), dict[str, list[float]]()

    def pace(way: Callable[[], object]) -> Callable[[], float]:
        return lambda: len(test) / seconds(way)

    with contextlib.redirect_stdout(io.StringIO()):
        for seed in _SEEDS:
            ways = _ways(folder, test, seed)
            for name in list(ways)[:3]:  # as both loops give the same
                scores.setdefault(name, []).append(chrf(ways[name](), [test.french.tolist()]).score)
        found = interleaved({name: pace(way) for name, way in ways.items()}, 3)
    for name, own in scores.items():
        print(f"| tatoeba | {name} | chrF {np.mean(own):.2f} | {', '.join(f'{each:.2f}' for each in own)} | |")
    pairs = [(ours, theirs) for ours in list(ways)[:2] for theirs in list(ways)[2:]]
    report("tatoeba: translations", found, pairs, "a second")
