"""`infer.threshold`: the probability from which the second of two classes is predicted."""

import dataclasses
import json
import zlib
from pathlib import Path

import numpy as np
import sklearn.metrics

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples
from ..io.files import path_exists, reading
from ..io.ledger import write_json
from ..predict.out_of_fold import validated
from ..predict.predictor import Predictor, Scores
from ..predict.trained import Trained
from .figures import AT_A_THRESHOLD, judges_of

THRESHOLD_FILE = "threshold.json"


def basis_of(trained: Trained) -> str:
    """What a chosen threshold follows from, besides its rule."""
    total = zlib.crc32(repr(trained.views).encode())
    for member in trained.members:
        for weight in member.model.weights:
            total = zlib.crc32(np.asarray(weight).tobytes(), total)
    return f"{total:08x}"


def stored_thresholds(trained: Trained) -> dict[str, float]:
    if not path_exists(path := trained.run.path(THRESHOLD_FILE)):
        return {}
    with reading(path, "Remove it.") as local:
        stored = json.loads(Path(local).read_bytes())
        return {key: float(value) for key, value in stored.items()}


def tell_of_other_exports(trained: Trained, threshold: float | None) -> None:
    if trained.run.flags.weights or not path_exists(
        path := trained.run.path("export.json")
    ):
        return
    with reading(path, "Remove it.") as local:
        exported = json.loads(Path(local).read_bytes()).get("threshold", 0.5)
    if threshold is not None and abs(exported - threshold) > 1e-4:
        tell(
            f"Warning: this run's exports have the threshold {exported:.4f}. Run train.py to export it again."
        )


@dataclasses.dataclass
class Threshold:
    """Of the output named `of`. A `goal` is a figure to make highest, or to bring to `value`."""

    of: str
    goal: str | None = None
    value: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"the highest {self.goal}"
        return f"a {self.goal or 'probability'} of {self.value}"

    def chosen(self, validation: Examples, shares: np.ndarray) -> float:
        """It is one of those rows' probabilities."""
        truth = np.asarray(validation.targets[self.of]).ravel().astype(int)
        truth, second = truth[truth >= 0], shares[truth >= 0, 1]
        negatives, positives = np.bincount(truth, minlength=2)
        if not (negatives and positives):
            problem = f"The validation rows have only one class of {self.of!r}"
            raise ScriptError(f"{problem}, so they can't choose a threshold.")
        curve = sklearn.metrics.roc_curve(truth, second, drop_intermediate=False)
        wrong_share, recall, thresholds = (own[1:] for own in curve)  # which fall
        right, wrong = np.rint(recall * positives), np.rint(wrong_share * negatives)
        figures = {
            "accuracy": right - wrong,  # but for constants
            "f1": 2 * right / (right + wrong + positives),
            "precision": right / (right + wrong),
            "recall": recall,
        }[str(self.goal)]
        if self.value is None:
            return float(thresholds[figures.argmax()])
        if not len(enough := np.flatnonzero(figures >= self.value)):
            problem = f"No threshold gives {self} on the validation rows"
            raise ScriptError(f"{problem}; the most is {figures.max():.4f}.")
        # Of those, the first that finds the most; or for a recall, the fewest alarms.
        at = enough[0] if self.goal == "recall" else enough[recall[enough].argmax()]
        return float(thresholds[at])

    def key_for(self, trained: Trained) -> str:
        return f"{self}, with the weights {basis_of(trained)}"

    def settle(self, trained: Trained) -> None:
        output = trained.fields.outputs[self.of]
        if not self.goal:
            output.threshold = self.value
            return
        output.threshold = stored_thresholds(trained).get(self.key_for(trained))
        if output.threshold is not None:
            return
        try:
            predictor = trained.on(validated(trained))
        except ScriptError as refusal:
            problem = "The threshold is chosen on the validation rows"
            advice = "Once infer.py has made a report, the run keeps it."
            raise ScriptError(f"{problem}. {refusal} {advice}") from refusal
        output.threshold = self.chosen(
            predictor.examples, predictor.predictions[self.of]
        )

    def keep(self, trained: Trained) -> None:
        """So that predicting needs no validation rows."""
        tell_of_other_exports(trained, trained.fields.outputs[self.of].threshold)
        if self.goal and trained.backend.is_chief:
            own = {self.key_for(trained): trained.fields.outputs[self.of].threshold}
            write_json(
                trained.run.folder, THRESHOLD_FILE, stored_thresholds(trained) | own
            )

    def rescored(self, predictor: Predictor, scores: Scores) -> Scores:
        """The figures of the classes that are predicted, where Keras's are of the likelier one."""
        [judge] = (own for own in judges_of(predictor) if own.output.name == self.of)
        words = [word for word in judge.words if word in AT_A_THRESHOLD]
        words = list(dict.fromkeys([*words, "precision", "recall", "f1"]))
        names = {judge.prefix + word for word in words}

        def corrected(scores: Scores, rows: np.ndarray | None = None) -> Scores:
            found = judge.figures(predictor.predictions[self.of], rows, words)
            new = {judge.prefix + word: figure for word, figure in found.items()}
            return {
                n: own for n, own in scores.items() if n in new or n not in names
            } | new

        scores = corrected(scores) | {"threshold": judge.output.threshold}
        if "folds" in scores:
            parts = [rows for rows, _ in predictor.folds()]
            scores["folds"] = list(map(corrected, scores["folds"], parts))
        return scores
