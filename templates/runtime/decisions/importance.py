"""How much worse the model does when one column is shuffled."""

import dataclasses
import math

import numpy as np
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from ..account import telling_once
from ..examples.examples import Examples
from ..fields.categories import OneHot
from ..fields.collection import Fields
from ..fields.derived import Derived
from ..fields.numbers import Numbers
from ..fields.windows import NearbyRows
from ..io.ledger import writing
from ..names import fold
from ..predict.predictor import Predictor, Scores
from .figures import Judge, judges_of

SHUFFLES, DRAWN_COLUMNS, PRINTED_COLUMNS = 5, 30, 10
FALLING = ("log_loss", "mae", "mse", "rmse", "rmsle")
# Where a column's values are: an input, and its place there unless it is all of it.
Uses = dict[str, list[tuple[str, int | None]]]


def uses_of_columns(fields: Fields, examples: Examples) -> Uses:
    uses: Uses = {}
    spelled: dict[str, str] = {}
    for name in (name for name in fields.inputs if name in examples.inputs):
        field = fields.inputs[name]
        whole = (
            fields.inputs.get(field.of, field) if isinstance(field, Derived) else field
        )
        is_plain = isinstance(whole.column, str) and "{" not in whole.column
        places: dict[str, int | None] = {
            str((is_plain and whole.column) or whole.name): None
        }
        if isinstance(field, OneHot | Numbers) and not isinstance(field, NearbyRows):
            columns = field.rooms if isinstance(field, OneHot) else field.names
            places = {column: at for at, column in enumerate(columns)}
        for column, at in places.items():
            uses.setdefault(spelled.setdefault(fold(column), column), []).append(
                (name, at)
            )
    return uses


def with_rows_from(examples: Examples, uses: Uses, rows: np.ndarray) -> Examples:
    """`rows` has, for each example and column, the example to take that value from."""
    inputs = dict(examples.inputs)
    for places, order in zip(uses.values(), rows.T, strict=True):
        for name, at in places if (np.diff(order) != 1).any() else ():
            if at is None:
                inputs[name] = inputs[name][order]
            else:
                inputs[name] = values = np.array(inputs[name])
                values[:, at] = values[order, at]
    return dataclasses.replace(examples, inputs=inputs)


def importance_by(judge: Judge, word: str, predictor: Predictor) -> dict[str, float]:
    """scikit-learn shuffles the rows' numbers, which stand in for values of any kind."""
    examples = predictor.examples
    uses = uses_of_columns(predictor.fields, examples)

    def score(_: object, rows: np.ndarray, __: object = None) -> float:
        with telling_once(set(), is_silent=True):
            found = predictor.on_changed(
                with_rows_from(examples, uses, rows)
            ).predictions
        figure = judge.figures(found[judge.output.name], words=[word]).get(
            word, math.nan
        )
        return float(-figure if word in FALLING else figure)

    rows = np.tile(np.arange(len(examples))[:, None], len(uses))
    found = permutation_importance(
        DummyRegressor(), rows, None, scoring=score, n_repeats=SHUFFLES, random_state=0
    )
    pairs = zip(uses, found.importances_mean.tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


def draw_importance(folder: str, file: str, found: dict[str, float], word: str) -> None:
    names = list(found)[:DRAWN_COLUMNS][::-1]
    figure = Figure(figsize=(7, 1 + len(names) / 4), layout="constrained")
    axes = figure.add_subplot(xlabel=f"how much worse {word} gets")
    axes.barh(range(len(names)), [found[name] for name in names])
    axes.set_yticks(range(len(names)), names, parse_math=False)
    with writing(folder, file) as path:
        figure.savefig(path)


def report_importance(predictor: Predictor, folder: str) -> Scores:
    """By each output's first figure that is defined."""
    report: Scores = {}
    for judge in judges_of(predictor):
        for word in list(judge.figures(predictor.predictions[judge.output.name]))[:1]:
            found = report[f"{judge.prefix}importance"] = importance_by(
                judge, word, predictor
            )
            print(
                f"How much worse {judge.prefix}{word} gets when a column is shuffled:"
            )
            for column in list(found)[:PRINTED_COLUMNS]:
                print(f"  {column}: {found[column]:.4f}")
            if predictor.backend.is_chief:
                draw_importance(folder, f"{judge.prefix}importance.png", found, word)
    return report
