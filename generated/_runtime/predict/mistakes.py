"""mistakes.json: the examples that were predicted worst, which `tpugen compare` shows."""

import base64

import numpy as np

from ..examples.drawing import viewable
from ..examples.examples import Examples
from ..fields.input import Input
from ..fields.output import Output
from ..fields.whole_output import WholeOutput
from ..io.ledger import write_json
from ..runs.record import Record
from .predictor import Predictor

KEPT_MISTAKES, KEPT_CELLS, LONGEST_CELL, THUMBNAIL = 24, 12, 300, 96


def wrong_classes(output: Output, truth: np.ndarray, shares: np.ndarray) -> Record:
    """The surest wrong answers, and each class's counts."""
    names, truth = output.classes(), truth.ravel().astype(int)
    top = output.top_classes(shares)
    is_wrong = (truth >= 0) & (truth != top)
    order = np.argsort(shares[np.arange(len(truth)), truth], kind="stable")
    rows = {
        int(at): {
            "true": names[truth[at]],
            "predicted": names[top[at]],
            "probability": float(shares[at, top[at]]),
        }
        for at in order[is_wrong[order]][:KEPT_MISTAKES]
    }
    counted = {
        "examples": truth[truth >= 0],
        "predicted": top[truth >= 0],
        "right": top[truth == top],
    }
    counts = {
        key: np.bincount(each, minlength=len(names)).tolist()
        for key, each in counted.items()
    }
    return {"rows": rows, "classes": {"names": names, **counts}}


def wrong_numbers(truth: np.ndarray, guesses: np.ndarray) -> Record:
    digits = 12 if guesses.dtype == np.float64 else 6

    def shown(values: np.ndarray) -> str:
        return ", ".join(f"{value:.{digits}g}" for value in values[:KEPT_CELLS])

    errors = (np.abs(guesses - truth) / np.maximum(np.nanstd(truth, 0), 1e-30)).mean(1)
    order = np.argsort(-errors, kind="stable")[: min(KEPT_MISTAKES, np.sum(errors > 0))]
    return {
        "rows": {
            int(at): {"true": shown(truth[at]), "predicted": shown(guesses[at])}
            for at in order
        }
    }


def thumbnail(image: np.ndarray) -> Record:
    stride = -(-max(image.shape[:2]) // THUMBNAIL)
    pixels = (
        (viewable(image[None, ::stride, ::stride])[0, ..., :3] * 255)
        .round()
        .astype("uint8")
    )
    return {"shape": pixels.shape, "bytes": base64.b64encode(pixels.tobytes()).decode()}


def shown_inputs(field: Input, examples: Examples) -> list[Record]:
    """For each example, a "picture" or some "cells", if the input can be shown."""
    names = list(field.order(examples).get("columns", ())) or [field.name]
    if (
        field.is_drawn
        or field.is_derived
        or not (field.is_picture or len(field.shape) < 2)
    ):
        return [{}] * len(examples)
    values = np.asarray(examples.x)
    if field.is_picture:
        return [{"picture": thumbnail(image)} for image in values]
    rows = values.reshape(len(values), -1)
    if rows.shape[1] < len(names) or (names == [field.name] and rows.shape[1] > 1):
        return [{}] * len(examples)
    texts = [
        [
            f"{cell:.6g}" if values.dtype.kind == "f" else str(cell)[:LONGEST_CELL]
            for cell in row
        ]
        for row in rows
    ]
    return [{"cells": dict(zip(names, row, strict=False))} for row in texts]


def write_mistakes(predictor: Predictor, folder: str) -> None:
    """Of the first output that is one class, or some numbers, for each example."""
    for name, output in predictor.fields.outputs.items():
        truth = predictor.examples.targets.get(name)
        if (
            not isinstance(truth, np.ndarray)
            or output.positions
            or isinstance(output, WholeOutput)
        ):
            continue
        if output.classes() and truth.ndim == 1:
            return write_found(
                predictor,
                folder,
                wrong_classes(output, truth, predictor.predictions[name]),
            )
        if (
            not output.classes()
            and truth.ndim == 2
            and truth.shape == predictor.predictions[name].shape
        ):
            return write_found(
                predictor, folder, wrong_numbers(truth, predictor.predictions[name])
            )


def write_found(predictor: Predictor, folder: str, found: Record) -> None:
    rows = list(found["rows"].values())
    if rows:
        examples = predictor.examples.take(np.array(list(found["rows"])))
        for row, id in zip(rows, examples.all_ids(), strict=True):
            row |= {"id": str(id), "cells": {}}
        for name, field in predictor.fields.for_model().inputs.items():
            for row, shown in zip(
                rows, shown_inputs(field, examples.of(name)), strict=True
            ):
                cells = list((row["cells"] | shown.get("cells", {})).items())
                row |= (shown | row) | {"cells": dict(cells[:KEPT_CELLS])}
    if predictor.backend.is_chief:
        write_json(folder, "mistakes.json", found | {"rows": rows})
