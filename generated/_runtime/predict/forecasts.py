"""What a report says of forecasts."""

import dataclasses

import numpy as np
from matplotlib.figure import Figure

from ..fields.windows import Future, Windows
from ..io.ledger import writing
from .predictor import Predictor

SHOWN_FORECASTS, SHOWN_COLUMNS = 3, 4


def forecast_errors(
    future: Future, truth: Windows, guesses: np.ndarray
) -> dict[str, float]:
    """`guesses` has one value for each step, or one for all of them."""
    totals = np.zeros(3)
    for start in range(0, len(truth), 1024):
        real = np.asarray(truth[start : start + 1024])
        guess = guesses[start : start + 1024]
        errors = guess - real
        standardized = np.subtract(
            future.as_array(guess.astype(float)), future.as_array(real)
        )
        totals += [
            np.abs(errors).sum(),
            (errors**2).sum(),
            (standardized**2).sum(dtype=float),
        ]
    mae, mse, scaled = totals / (len(truth) * future.steps * len(future.names))
    return {"mae": mae, "rmse": mse**0.5, "standardized_mse": scaled}


def draw_forecasts(
    future: Future, truth: Windows, guesses: np.ndarray, folder: str, file: str
) -> None:
    examples = np.unique(np.linspace(0, len(truth) - 1, SHOWN_FORECASTS).astype(int))
    columns, line = list(enumerate(future.names))[-SHOWN_COLUMNS:], truth.timeline
    figure = Figure(
        figsize=(5 * len(examples), 2.4 * len(columns)), layout="constrained"
    )
    grid = figure.subplots(len(columns), len(examples), squeeze=False)
    for panels, (column, name) in zip(grid, columns, strict=True):
        for axes, example in zip(panels, examples, strict=True):
            moment = truth.starts[example]
            shown = np.arange(
                max(moment - 2 * future.steps - 8, 0), moment + future.steps
            )
            title = f"{name}, in steps from {line.texts(np.array([moment])).item()}"
            if line.series is not None:
                shown = shown[line.series[shown] == line.series[moment]]
                title = f"{line.series[moment]}: {title}"
            axes.plot(shown - moment, truth.table[shown, column], label="true")
            axes.plot(
                guesses[example, :, column],
                ".-" if future.steps < 30 else "-",
                label="forecast",
            )
            axes.set_title(title, fontsize=9, parse_math=False)
    grid[0, 0].legend()
    with writing(folder, file) as path:
        figure.savefig(path)


def report_forecasts(predictor: Predictor, folder: str) -> dict[str, float]:
    """Set the model's errors beside those of repeating the last value, and draw some."""
    outputs = predictor.fields.outputs
    report: dict[str, float] = {}
    for name, future in outputs.items():
        if not isinstance(future, Future):
            continue
        prefix, truth = (
            f"{name}_" * (len(outputs) > 1),
            predictor.examples.targets[name],
        )
        assert isinstance(truth, Windows)
        last = np.asarray(dataclasses.replace(truth, starts=truth.starts - 1, steps=1))
        last = np.where(np.isnan(last), np.nanmean(truth.table, 0), last)
        own, plain = (
            forecast_errors(future, truth, each)
            for each in (predictor.predictions[name], last)
        )
        print(f"The forecasts of {name!r}, against repeating the last value:")
        for key in own:
            print(f"  {key} {own[key]:.4f} against {plain[key]:.4f}")
            report |= {
                f"{prefix}{key}": own[key],
                f"{prefix}last_value_{key}": plain[key],
            }
        report[f"{prefix}windows"] = len(truth)
        print(f"{prefix}windows: {len(truth):,}")
        if predictor.backend.is_chief:
            draw_forecasts(
                future,
                truth,
                predictor.predictions[name],
                folder,
                f"{prefix}forecasts.png",
            )
    return report
