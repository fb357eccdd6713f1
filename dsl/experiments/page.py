"""A comparison as one HTML file, which has no script and fetches nothing."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from .charts import Series, axis_of, axis_of_choices, chart, picture_address
from .comparison import comparison, table_of
from .runs import Run

COLOURS = 10
MOST_POINTS = 300  # of one curve


def _curve(run: Run, colour: int, name: str, style: str) -> list[Series]:
    found = []
    for history in run.histories:
        points = [(at, row[name]) for at, row in enumerate(history, 1) if math.isfinite(row.get(name, math.nan))]
        kept = points[:-1][:: len(points) // MOST_POINTS + 1] + points[-1:]
        found += [Series(f"{run.name}: {name}", colour, kept, style if points[1:] else "dot")] * bool(points)
    return found


def _curves(runs: Sequence[Run]) -> list[dict[str, Any]]:
    logged = {name: 0 for run in runs for history in run.histories for row in history for name in row}
    every = {run.plan.log.every.unit == "epochs" and run.plan.log.every.amount.value == 1 for run in runs if run.plan}
    charts = []
    for name in (name for name in logged if not (name.startswith("val_") and name[4:] in logged)):
        is_validated = f"val_{name}" in logged
        # Among many runs, training's curves would hide validation's.
        shown = [(name, "dashed" if is_validated else "line")] * (len(runs) <= 4 or not is_validated)
        shown += [(f"val_{name}", "line")] * is_validated
        series = [each for at, run in enumerate(runs) for pair in shown for each in _curve(run, at % COLOURS, *pair)]
        if points := [point for each in series for point in each.points]:
            across, up = axis_of([x for x, _ in points], is_whole=True), axis_of([y for _, y in points], is_log=True)
            title = " and ".join(figure + " (dashed)" * (style == "dashed") for figure, style in shown)
            charts.append(chart(title, "row of the history" if False in every else "epoch", across, series, up))
    return charts


def _trials(sweep: dict[str, Any]) -> list[dict[str, Any]]:
    """The goal against each setting."""
    trials, charts = [trial for trial in sweep["trials"] if trial["score"] is not None], []
    for name, space in sweep["over"].items() if trials else ():
        choices = space.get("choices")
        values = [choices.index(trial["values"][name]) if choices else float(trial["values"][name]) for trial in trials]
        across = axis_of_choices(choices) if choices else axis_of(values, space["is_log"], space["is_whole"])
        series = [
            Series(
                f"trial {trial['number']}",
                0,
                [(value, trial["score"])],
                "dot" if trial["state"] == "finished" else "ring",
            )
            for value, trial in zip(values, trials, strict=True)
        ]
        up = axis_of([trial["score"] for trial in trials], is_log=True)
        charts.append(chart(f"{sweep['goal']['name']} by {name}", name, across, series, up))
    return charts


def _per_class(run: Run) -> list[dict[str, Any]]:
    """The worst recalled come first."""
    stored = run.report.get("per_class", {})
    found = [{"name": name, **figures} for name, figures in stored.items()]
    if counts := run.mistakes.get("classes"):
        columns = zip(*(counts[key] for key in ("names", "examples", "predicted", "right")), strict=True)
        found = [
            {
                "name": name,
                "support": examples,
                "precision": right / (predicted or 1),
                "recall": right / (examples or 1),
                "f1": 2 * right / (examples + predicted),
            }
            for name, examples, predicted, right in columns
            if examples or predicted
        ]
    return sorted(found, key=lambda each: each["recall"])


def as_html(runs: Sequence[Run], sweeps: Sequence[dict[str, Any]]) -> str:
    headings, *rows = table_of(comparison(runs))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["address"] = picture_address
    page = environment.get_template("page.j2").render(
        headings=headings,
        rows=rows,
        colours=COLOURS,
        curves=_curves(runs),
        sweeps=[(sweep, _trials(sweep)) for sweep in sweeps],
        details=[(run, _per_class(run), run.mistakes.get("rows", [])) for run in runs if run.report or len(runs) == 1],
    )
    # As entities, so that it is the same however a shell saves it.
    return page.encode("ascii", "xmlcharrefreplace").decode()
