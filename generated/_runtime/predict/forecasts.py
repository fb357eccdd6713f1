"""What a report says of forecasts."""

import dataclasses

import numpy as np
from matplotlib.figure import Figure

from ..examples.seasons import season_of
from ..fields.quantiles import Quantiles
from ..fields.windows import Future, Windows
from ..io.ledger import writing
from ..loading.window_flaws import any_within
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


def last_values(truth: Windows) -> np.ndarray:
    last = np.asarray(dataclasses.replace(truth, starts=truth.starts - 1, steps=1))
    return np.where(np.isnan(last), np.nanmean(truth.table, 0), last)


def last_season(truth: Windows, season: int) -> tuple[np.ndarray, int]:
    """Or the last value, where a window has no whole season before it; and how many have none."""
    line, firsts = truth.timeline, np.maximum(truth.starts - season, 0)
    has_none = any_within(line.begins | line.jumps, firsts + 1, truth.starts + 1)
    has_none |= truth.starts < season
    rows = np.minimum(
        firsts[:, None] + np.arange(truth.steps) % season, len(truth.table) - 1
    )
    has_none |= np.isnan(found := truth.table[rows]).any((1, 2))
    return np.where(has_none[:, None, None], last_values(truth), found), int(
        has_none.sum()
    )


def report_last_season(
    predictor: Predictor, folder: str, stated: int | None = None
) -> dict[str, float]:
    outputs, report = predictor.fields.outputs, dict[str, float]()
    for name, future in outputs.items():
        truth, prefix = predictor.examples.targets[name], f"{name}_" * (
            len(outputs) > 1
        )
        if not (isinstance(future, Future) and isinstance(truth, Windows)):
            continue
        if not (season := stated or season_of(truth.timeline)):
            print(
                f"The times of {name!r} show no season: state one, as in `last_season(24)`."
            )
            continue
        guesses, lacking = last_season(truth, season)
        errors = forecast_errors(future, truth, guesses)
        shown = ", ".join(f"{key} {own:.4f}" for key, own in errors.items())
        print(f"Repeating the last season of {name!r}, of {season} steps: {shown}")
        if lacking:
            print(
                f"  {lacking:,} of {len(truth):,} windows follow no whole season, and repeat the last value."
            )
        report |= {f"{prefix}last_season_{key}": own for key, own in errors.items()}
    return report


def coverage(truth: Windows, predictions: np.ndarray) -> float:
    """The share of the true values that lie from the lowest quantile to the highest."""
    real = np.asarray(truth)
    return float(
        np.mean((predictions[:, :, 0] <= real) & (real <= predictions[:, :, -1]))
    )


def draw_forecasts(
    future: Future, truth: Windows, predictions: np.ndarray, folder: str, file: str
) -> None:
    guesses = future.middle_of(predictions)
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
            if isinstance(future, Quantiles):
                low, *_, high = predictions[example, :, :, column].T
                axes.fill_between(range(future.steps), low, high, color="C1", alpha=0.2)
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
        own, plain = (
            forecast_errors(future, truth, each)
            for each in (
                future.middle_of(predictor.predictions[name]),
                last_values(truth),
            )
        )
        print(f"The forecasts of {name!r}, against repeating the last value:")
        for key in own:
            print(f"  {key} {own[key]:.4f} against {plain[key]:.4f}")
            report |= {
                f"{prefix}{key}": own[key],
                f"{prefix}last_value_{key}": plain[key],
            }
        if isinstance(future, Quantiles):
            report[f"{prefix}coverage"] = share = coverage(
                truth, predictor.predictions[name]
            )
            meant = future.quantiles[-1] - future.quantiles[0]
            print(f"{prefix}coverage: {share:.4f}, where {meant:.4g} is meant")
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
