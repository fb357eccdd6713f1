"""Whether a probability of 0.8 comes true eight times in ten."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve

from ..fields.one_class import OneClass
from ..io.ledger import writing
from ..predict.predictor import Predictor, Scores
from .figures import judges_of

CALIBRATION_BINS = 10


def draw_calibration(folder: str, file: str, found: Scores, what: str) -> None:
    figure = Figure(figsize=(5, 6), layout="constrained")
    curve, counts = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    curve.plot([0, 1], [0, 1], ":", color="grey")
    curve.plot(found["predicted"], found["observed"], "o-")
    curve.set_ylabel("share that came true")
    counts.bar(found["predicted"], found["rows"], 0.3 / CALIBRATION_BINS)
    counts.set_ylabel("rows")
    counts.set_xlabel(f"probability of {what}", parse_math=False)
    with writing(folder, file) as path:
        figure.savefig(path)


def report_calibration(predictor: Predictor, folder: str) -> Scores:
    """Of the second of two classes, or of the likeliest of more."""
    report: Scores = {}
    for output, prefix, _, truth, is_known in judges_of(predictor):
        if not (isinstance(output, OneClass) and is_known.any()):
            continue
        truth, shares = truth[is_known], predictor.predictions[output.name][is_known]
        is_binary = shares.shape[1] == 2
        meant = np.ones(len(truth), int) if is_binary else shares.argmax(1)
        chances = shares[np.arange(len(truth)), meant].astype(float).clip(0, 1)
        observed, predicted = calibration_curve(
            truth == meant, chances, pos_label=True, n_bins=CALIBRATION_BINS
        )
        borders = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
        rows = np.unique(borders.searchsorted(chances), return_counts=True)[1]
        report[f"{prefix}calibration"] = found = {
            "error": float(np.average(np.abs(observed - predicted), weights=rows)),
            "predicted": predicted.tolist(),
            "observed": observed.tolist(),
            "rows": rows.tolist(),
        }
        print(f"{prefix}calibration error: {found['error']:.4f}")
        if predictor.backend.is_chief:
            what = output.names[1] if is_binary else "the likeliest class"
            draw_calibration(folder, f"{prefix}calibration.png", found, what)
    return report
