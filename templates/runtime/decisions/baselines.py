"""Gradient boosting and a linear model, on the rows that the network was trained on."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ..examples.examples import Examples
from ..fields.categories import OneHot
from ..fields.collection import Fields
from ..fields.number import SHIFTS, Number
from ..fields.numbers import Numbers
from ..names import fold
from ..predict.predictor import Predictor, Scores
from ..predict.trained import Trained
from .figures import AT_NO_THRESHOLD, in_a_line, judges_of

BASELINES = ("boosting", "linear")
LAST_CATEGORY = (
    254  # that boosting tells apart. Ids go by frequency, so the rarest join.
)
Guess = Callable[[Examples], np.ndarray]


def as_table(
    fields: Fields, examples: Examples, kind: str
) -> tuple[np.ndarray, np.ndarray]:
    """Its cells, and which of its columns hold a category's id."""
    inputs = fields.inputs.values()
    numbers = {fold(n) for own in inputs if isinstance(own, Numbers) for n in own.names}
    parts, are_ids = [], []
    for field in inputs:
        values = np.asarray(examples.inputs[field.name])
        if isinstance(field, OneHot):
            values = field.as_array(values)
            if kind == "boosting":  # which needs no second copy of a number
                are_new = [fold(name) not in numbers for name in field.rooms]
                values = np.minimum(values[:, are_new], LAST_CATEGORY)
        elif not isinstance(field, Numbers):
            values = np.asarray(field.prepare(field.as_array(values)))
        parts.append(np.asarray(values, float))
        are_ids += [isinstance(field, OneHot)] * values.shape[1]
    return np.hstack(parts), np.array(are_ids)


def fitted(
    kind: str,
    x: np.ndarray,
    are_ids: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
) -> Any:
    """With scikit-learn's defaults. Classes are whole numbers."""
    are_classes = y.dtype.kind == "i"
    if kind == "boosting":
        boosting = (
            HistGradientBoostingClassifier
            if are_classes
            else HistGradientBoostingRegressor
        )
        return boosting(categorical_features=are_ids, random_state=0).fit(x, y, weights)
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ~are_ids),
        (OneHotEncoder(handle_unknown="ignore"), are_ids),
    )
    linear = LogisticRegression(max_iter=1000) if are_classes else Ridge()
    return make_pipeline(encoder, linear.fit(encoder.fit_transform(x), y, weights))


def baseline(kind: str, fields: Fields, name: str, training: Examples) -> Guess:
    """It predicts as the output `name` does, and learns a number on the same scale."""
    output, y = fields.outputs[name], np.asarray(training.targets[name])
    is_known = ~np.isnan(y[:, 0]) if isinstance(output, Number) else y.ravel() >= 0
    training, y = training.take(is_known), y[is_known]
    x, are_ids = as_table(fields, training, kind)
    is_filled = ~np.isnan(x).all(0)
    targets = (
        output.transformed(y).T
        if isinstance(output, Number)
        else [y.ravel().astype(int)]
    )
    with warnings.catch_warnings(action="ignore"):
        given = x[:, is_filled], are_ids[is_filled]
        models = [fitted(kind, *given, own, training.weights) for own in targets]

    def guess(examples: Examples) -> np.ndarray:
        x = as_table(fields, examples, kind)[0][:, is_filled]
        if isinstance(output, Number):
            found = np.column_stack([model.predict(x) for model in models])
            return (
                np.exp(found) - SHIFTS[output.transform] if output.transform else found
            )
        shares = np.zeros((len(x), len(output.classes())))
        shares[:, models[0].classes_] = models[0].predict_proba(x)
        return shares

    return guess


@functools.lru_cache(16)
def baselines_by_fold(trained: Trained, kind: str, name: str) -> dict[int, Guess]:
    pairs = {
        own.run.fold: (own.fed, splits[0])
        for own, splits in zip(trained.members, trained.splits, strict=True)
    }
    return {
        at: baseline(kind, fields, name, training)
        for at, (fields, training) in pairs.items()
    }


def report_baselines(predictor: Predictor, folder: str, trained: Trained) -> Scores:
    """With folds they are predicted as the network's are: out of fold, or else by the mean."""
    report: Scores = {}
    examples, folds = predictor.examples, predictor.folds()
    for judge in judges_of(predictor):
        name, words = judge.output.name, judge.words
        if judge.output.threshold is not None:  # which is the network's alone
            words = [word for word in AT_NO_THRESHOLD if word in words] or ["auc"]
        for kind in BASELINES:
            guesses = baselines_by_fold(trained, kind, name)
            found = np.zeros(predictor.predictions[name].shape)
            for rows, at in folds:
                found[rows] = guesses[at](examples.take(rows))
            if not folds:
                found = np.mean([guess(examples) for guess in guesses.values()], 0)
            figures = judge.figures(found, words=words)
            print(f"{judge.prefix}{kind} baseline: {in_a_line(figures)}")
            report |= {
                f"{kind}_{judge.prefix}{word}": own for word, own in figures.items()
            }
    return report
