"""What `tpugen init` gives on real tables, beside gradient boosting, as in docs/project/tables-benchmark.md."""

import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import compose, datasets, ensemble, impute, linear_model, metrics, pipeline, preprocessing

import tpugen
from tpugen.cli import main as command_line
from tpugen.scripts import load

# Each takes the truth and the predictions: values, or the second class's probabilities. Lower is better.
ERRORS: dict[str, Callable[[Any, Any], float]] = {
    "RMSE": metrics.root_mean_squared_error,
    "RMSLE": lambda truth, guess: metrics.root_mean_squared_log_error(truth, np.maximum(guess, 0)),
    "1 - AUC": lambda truth, guess: 1 - metrics.roc_auc_score(truth, guess),
    "error rate": lambda truth, guess: np.mean((guess > 0.5) != truth),
}


class Problem(NamedTuple):
    name: str
    rows: Any
    target: str  # numbers, or 0s and 1s
    errors: tuple[str, ...]


def problems(folder: Path) -> Iterator[Problem]:
    def read(path: str) -> Any:
        """As text, so that `init` sees the cells as the file has them."""
        return pd.read_csv(folder / path, dtype=str, keep_default_na=False)

    yield Problem("Ames", read("ames/train.csv"), "SalePrice", ("RMSLE",))
    yield Problem("Titanic", read("titanic/train.csv"), "Survived", ("1 - AUC", "error rate"))
    bikes = read("bike_sharing/hour.csv").drop(columns=["casual", "registered"])  # they add up to the target
    yield Problem("Bike sharing", bikes, "cnt", ("RMSE", "RMSLE"))
    yield Problem("Diabetes", datasets.load_diabetes(as_frame=True, scaled=False).frame, "target", ("RMSE",))
    cancer = datasets.load_breast_cancer(as_frame=True).frame
    yield Problem("Breast cancer", cancer, "target", ("1 - AUC", "error rate"))


def held_out(count: int) -> Any:
    return np.isin(np.arange(count), np.random.RandomState(2026).permutation(count)[: count // 5])


def _from_init(target: str) -> Any:
    """A new user's commands, on train.csv and test.csv."""
    with contextlib.redirect_stdout(io.StringIO()):
        command_line(["init", "first", "--from", "train.csv", "--target", target], standalone_mode=False)
        command_line(["build", "first.tpuspec"], standalone_mode=False)
        load(Path("generated/first/train.py").absolute()).main([])
        load(Path("generated/first/infer.py").absolute()).main(["--input", "test.csv", "--output", "guesses.csv"])
    guesses = pd.read_csv("guesses.csv")
    if "probability" not in guesses:
        return guesses["prediction"].to_numpy()
    return np.where(guesses["prediction"] == 1, guesses["probability"], 1 - guesses["probability"])


def _columns_of(plan: Any, kind: str) -> list[str]:
    return [column for field in plan.inputs if field.kind == kind for column in field.declared.columns]


def _features(rows: Any, is_test: Any, plan: Any) -> Any:
    """With no id or free text. A date is a count of days, and other text is a category."""
    rows = rows.drop(columns=plan.dataset.source["id"].value or [])
    for name in _columns_of(plan, "date"):
        rows[name] = (pd.to_datetime(rows[name]) - pd.Timestamp(0)).dt.days
    for name in rows.select_dtypes(exclude="number"):
        seen = pd.Index(rows[name][~is_test].dropna().unique())
        if len(seen) > (~is_test).sum() / 2:
            del rows[name]
        else:
            rows[name] = pd.Categorical(rows[name].where(rows[name].isin(seen)), seen)
    return rows


def _baselines(features: Any, plan: Any) -> dict[str, Any]:
    numbers = list(features.select_dtypes("number"))
    kinds = [name for name in features if name not in numbers or name in _columns_of(plan, "one_hot")]
    encoder = compose.make_column_transformer(
        (pipeline.make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()), numbers),
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), kinds),
    )
    if plan.outputs[0].classes:
        return {
            "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
            "linear": pipeline.make_pipeline(encoder, linear_model.LogisticRegression(max_iter=1000)),
        }
    models = {
        "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
        "linear": pipeline.make_pipeline(encoder, linear_model.RidgeCV(np.logspace(-2, 3, 11))),
    }
    if not plan.outputs[0].declared["transform"].value:
        return models
    logged = {"func": np.log, "inverse_func": np.exp}
    return {name: compose.TransformedTargetRegressor(model, **logged) for name, model in models.items()}


def compare(problem: Problem) -> dict[str, dict[str, float]]:
    """Each error of each contender. It writes to the current folder."""
    is_test = held_out(len(problem.rows))
    problem.rows[~is_test].to_csv("train.csv", index=False)
    problem.rows[is_test].drop(columns=problem.target).to_csv("test.csv", index=False)
    guesses = {"tpugen": _from_init(problem.target)}

    plan: Any = tpugen.check("first.tpuspec").plan
    rows = pd.read_csv(io.StringIO(problem.rows.to_csv(index=False)))
    truth = rows.pop(problem.target).to_numpy()
    features = _features(rows, is_test, plan)
    for name, model in _baselines(features, plan).items():
        model.fit(features[~is_test], truth[~is_test])
        new = features[is_test]
        guesses[name] = model.predict_proba(new)[:, 1] if plan.outputs[0].classes else model.predict(new)
    return {
        error: {name: float(ERRORS[error](truth[is_test], guess)) for name, guess in guesses.items()}
        for error in problem.errors
    }


def main() -> None:
    if "TPUGEN_DATA" not in os.environ:
        sys.exit("Set TPUGEN_DATA to a folder that holds ames/, titanic/ and bike_sharing/.")
    print("| table | test rows | error | tpugen | boosting | linear | tpugen / boosting |", "|---" * 7 + "|", sep="\n")
    for problem in problems(Path(os.environ["TPUGEN_DATA"]).absolute()):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            found = compare(problem)
        for error, figures in found.items():
            shown = " | ".join(f"{figure:#.4g}" for figure in figures.values())
            ratio = figures["tpugen"] / figures["boosting"]
            print(f"| {problem.name} | {len(problem.rows) // 5:,} | {error} | {shown} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
