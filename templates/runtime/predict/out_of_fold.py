"""Each example's prediction by the model that did not train on it."""

import numpy as np

from ..examples.examples import Examples
from .averaging import Part
from .trained import Trained


def validated(trained: Trained) -> Examples:
    """The validation rows. Those of folds are in the source's order, and `trained` predicts them out of fold."""
    if not trained.splits[0][1].origin:
        return trained.splits[0][1]
    parts = []
    by_fold = {
        own.run.fold: splits[1]
        for own, splits in zip(trained.members, trained.splits, strict=True)
    }
    for fold, validation in sorted(by_fold.items()):
        members = [member for member in trained.members if member.run.fold == fold]
        assert validation.origin
        whole, rows = validation.origin
        parts.append(
            Part(rows, [member.shares_of(validation) for member in members], fold)
        )
    rows = np.sort(np.concatenate([part.rows for part in parts]))
    examples = whole.take(rows)
    trained.average(
        examples,
        [Part(rows.searchsorted(own.rows), own.predictors, own.fold) for own in parts],
    )
    return examples


def out_of_fold(trained: Trained) -> Examples:
    """Write oof.csv. Gives its examples, for a report."""
    examples = validated(trained)
    trained.write(examples, trained.run.path("oof.csv"))
    return examples
