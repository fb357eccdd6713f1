"""A trained model at work on some examples."""

import functools
import math
import sys
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from ..backend.interface import Backend, Tensor
from ..backend.team import TEAM
from ..data.batches import EvalBatches
from ..data.examples import Examples, checksum
from ..fields.base import Columns, Fields
from ..model.mending import mend
from ..training.scorer import Scorer
from ..training.sums import Metrics
from .predictions import refuse_to_replace, write_predictions


class Predictor:
    def __init__(
        self,
        backend: Backend,
        model: keras.Model,
        fields: Fields,
        examples: Examples,
        batch_size: int,
    ) -> None:
        self.backend, self.model = backend, model
        self.fields, self.examples = fields, examples
        if batch_size < 1:
            sys.exit(f"A batch must hold one example or more, not {batch_size}.")
        mend(model, fields.input.shape, backend)
        fields.check(examples)
        size = math.ceil(batch_size / backend.replicas) * backend.replicas
        self.batches = EvalBatches(examples, fields, size)
        if TEAM.size > 1:
            self.require_one_job()

    def require_one_job(self) -> None:
        """Each process predicts some rows of every batch."""
        weights = [np.asarray(weight) for weight in self.model.weights]
        facts = {
            "the examples": checksum(self.examples),
            "the weights": [zlib.crc32(weight.tobytes()) for weight in weights],
            "the scaling": self.fields.learned,
            "the batch": self.batches.size,
        }
        TEAM.require_agreement(facts, "give all the same scripts, flags and data")

    def evaluate(self, loss: keras.Loss, metrics: Metrics) -> dict[str, Any]:
        """Print and give each metric. They must be made in the backend's scope."""
        with self.backend.scope():
            scorer = Scorer(self.backend, self.model, self.fields, loss, metrics)
        with self.backend.naming_failures():
            scores = scorer.evaluate(self.batches)
        for name, score in scores.items():
            print(f"{name}: {score:.4f}")
        return scores

    @functools.cached_property
    def predictions(self) -> Any:
        """The probabilities, values or error of each example, in order."""
        model, output = self.model, self.fields.output

        def forward(x: Tensor) -> Tensor:
            return output.prediction(x, model(x, training=False))

        with self.backend.naming_failures():
            parts = list(self.backend.predict(forward, self.batches.inputs(), model))
        return np.concatenate(parts)[: len(self.examples)]

    def write(
        self, path: str, contents: Mapping[str, str], spare: Sequence[str] = ()
    ) -> None:
        """`contents` says what goes under each heading. `spare` has the spec's own tables."""
        refuse_to_replace(path, [self.examples.source, *spare])
        columns: Columns = {}
        for heading, content in contents.items():
            if content == "id":
                columns[heading] = self.examples.all_ids()
            else:
                output = self.fields.output
                columns |= output.columns(heading, content, self.predictions)
        if self.backend.is_chief:
            write_predictions(path, columns)
