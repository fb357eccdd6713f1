"""Predicting and scoring the outputs that are finished on the host."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TypeAlias

import keras
import numpy as np

from ..backends.interface import Backend
from ..examples.examples import Examples
from ..fields.collection import Packed
from ..fields.output import Output
from ..fields.whole_output import Scorer, WholeOutput
from ..keras_fixes.operations import Tensor
from ..loading.batches import EvalBatches
from ..loading.fed_examples import feeder_of
from ..loading.recipe import Recipe
from ..runs.record import Logs
from .sums import Carried, Metrics

Predict: TypeAlias = Callable[[EvalBatches], np.ndarray]  # a row for each example
Pass: TypeAlias = Callable[[Recipe], list[np.ndarray]]


def compiled_pass(
    backend: Backend, model: keras.Model, forward: Callable[[Tensor], list[Tensor]]
) -> Pass:
    """The result gives each of those tensors for all of a recipe's rows."""

    def by_number(x: Packed) -> dict[str, Tensor]:
        return {str(at): tensor for at, tensor in enumerate(forward(x))}

    compiled = backend.predicting(by_number, model)

    def run(recipe: Recipe) -> list[np.ndarray]:
        with backend.naming_failures():
            parts = list(compiled(recipe))
        joined = ([own[str(at)] for own in parts] for at in range(len(parts[0])))
        return [np.concatenate(own)[: recipe.count] for own in joined]

    return run


def given_for(output: Output, model: keras.Model, x: Packed) -> Tensor:
    outputs = model(x, training=False)
    return outputs[output.name] if isinstance(outputs, Mapping) else outputs


class SearchedOutput(WholeOutput):
    """One pass of the model does not give its predictions."""

    @abc.abstractmethod
    def predictor(self, backend: Backend, model: keras.Model) -> Predict:
        """Compile what its predictions take."""

    def try_model(
        self, backend: Backend, model: keras.Model, batches: EvalBatches
    ) -> None:
        """Before the first step, stop at a model that could not learn this output."""


def whole_predictor(
    output: WholeOutput, backend: Backend, model: keras.Model
) -> Predict:
    if isinstance(output, SearchedOutput):
        return output.predictor(backend, model)
    run = compiled_pass(
        backend, model, lambda x: [output.prediction(x, given_for(output, model, x))]
    )

    def predict(batches: EvalBatches) -> np.ndarray:
        def device_pass(examples: Examples) -> np.ndarray:
            is_all = examples is batches.examples  # whose arrays may be made already
            own = batches if is_all else dataclasses.replace(batches, examples=examples)
            return run(own.inputs())[0]

        return output.predicted_by(device_pass, batches.examples)

    return predict


class WholeScore(Carried, abc.ABC):
    """A figure of all held-out predictions together. No step computes it."""

    @abc.abstractmethod
    def score(
        self, output: Output, predictions: np.ndarray, examples: Examples
    ) -> float:
        """NaN where it is undefined."""


def whole_scorers(
    metrics: Metrics, outputs: Mapping[str, Output]
) -> dict[str, tuple[Output, Scorer]]:
    """By name, the figures that are taken from whole predictions."""
    found: dict[str, tuple[Output, Scorer]] = {}
    for metric in metrics:
        output = outputs[getattr(metric, "output_name", next(iter(outputs)))]
        word = metric.name.removeprefix(f"{output.name}_" * (len(outputs) > 1))
        if isinstance(metric, WholeScore):
            found[metric.name] = output, functools.partial(metric.score, output)
        elif isinstance(output, WholeOutput) and (scorer := output.scorer(word)):
            found[metric.name] = output, scorer
    return found


def whole_scores(
    metrics: Metrics,
    outputs: Mapping[str, Output],
    predictions: Mapping[str, np.ndarray],
    examples: Examples,
) -> Logs:
    logs: Logs = {}
    for name, (output, score) in whole_scorers(metrics, outputs).items():
        figure = score(predictions[output.name], output.view(examples))
        logs |= {} if np.isnan(figure) else {name: float(figure)}
    return logs


def whole_predictions(
    backend: Backend, model: keras.Model, batches: EvalBatches
) -> dict[str, np.ndarray]:
    found = {}
    for name, output in batches.fields.outputs.items():
        if isinstance(output, WholeOutput):
            if not output.latest_predictor or output.latest_predictor[0] is not model:
                output.latest_predictor = model, whole_predictor(output, backend, model)
            found[name] = output.latest_predictor[1](batches)
    return found


def validated_whole(
    metrics: Metrics, backend: Backend, model: keras.Model, batches: EvalBatches
) -> Logs:
    if not whole_scorers(metrics, batches.fields.outputs):
        return {}
    if feeder := feeder_of(batches.examples):
        batches = dataclasses.replace(batches, examples=feeder.whole())
    predictions = whole_predictions(backend, model, batches)
    return whole_scores(metrics, batches.fields.outputs, predictions, batches.examples)
