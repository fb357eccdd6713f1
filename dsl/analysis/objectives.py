"""The loss and the metrics, which must agree with the task and the head."""

from __future__ import annotations

import re
from dataclasses import replace

from ..catalog import signatures
from ..catalog.records import Quantity
from ..catalog.signatures import argument
from ..diagnostics import Label
from ..plan import expressions as e
from ..plan.settings import Dataset, Metric
from . import codes
from .calls import derived_call
from .head import check_width, gives_logits
from .model import Model
from .report import Report, suggest
from .settings import Settings
from .values import Val, blame, show

_SHORT_LOSSES = {
    "mse": "MeanSquaredError",
    "mae": "MeanAbsoluteError",
    "mape": "MeanAbsolutePercentageError",
    "msle": "MeanSquaredLogarithmicError",
    "bce": "BinaryCrossentropy",
    "kld": "KLDivergence",
}
_THRESHOLDED = re.compile(r"Binary(Accuracy|IoU)|Precision|Recall|(True|False)(Positives|Negatives)")
_SWEEPING = re.compile(r"AUC|\w+At\w+")
_LOGGED_NAMES = {
    "AUC": "auc",
    "R2Score": "r2_score",
    "FBetaScore": "fbeta_score",
    "F1Score": "f1_score",
    "LogCoshError": "logcosh",
}


def class_named(report: Report, val: Val, kind: str, module: str) -> Val | None:
    """Keras's string for a loss or an optimizer, as its class."""
    names = {each.lower(): each for each in signatures.names(kind)}  # type: ignore[arg-type]
    name = (_SHORT_LOSSES.get(val.value.lower()) if kind == "loss" else None) or names.get(
        val.value.lower().replace("_", "")
    )
    if name is None or val.params:
        hint, _ = suggest(val.value, names.values(), val.span)
        blame(
            report,
            codes.WRONG_VALUE,
            f"{show(val.value)} is not a Keras {kind}" if name is None else f"a param can't pick the {kind}",
            val,
            hint,
        )
        return None
    return replace(derived_call(f"{module}.{name}", val.span), comments=val.comments)


class Objectives:
    def __init__(self, report: Report, data: Dataset, model: Model, has_free_head: bool) -> None:
        self._report, self._data, self._model = report, data, model
        self._classifies = data.classes is not None
        self._is_exclusive = data.task == "classification"
        self._is_sparse = self._is_exclusive and data.labels == "sparse"
        if not has_free_head:
            check_width(report, data, model)
        self.logits = gives_logits(report, data, model)  # None while the last activation is unknown

    def loss(self, settings: Settings) -> Val | None:
        val: Val | None = settings["loss"]
        assert val is not None
        if settings.in_doubt("loss"):
            return None
        if val.value is None:
            return self._default_loss(settings)
        if isinstance(val.value, str):
            val = class_named(self._report, val, "loss", "losses")
        if val is None:
            return None
        if isinstance(val.expr, e.UserCall):
            return val
        if argument(val.value, "reduction") not in ("sum_over_batch_size", "mean"):
            blame(
                self._report,
                codes.LOSS,
                "the loss is always the mean over a batch's examples",
                val.arguments["reduction"],
                "remove `reduction`",
            )
        elif val.value.path in ("losses.CTC", "losses.Circle") or (
            val.value.path in ("losses.Dice", "losses.Tversky") and not val.value.get("axis")
        ):
            self._report.add(
                codes.LOSS,
                f"{show(val.value)} does not give one loss for each example",
                val.span,
                "state `axis` where it has one, or use `python(...)`",
            )
        elif self._fits_labels(val, codes.LOSS):
            self._check_logits(val, codes.LOSS)
        return val

    def _default_loss(self, settings: Settings) -> Val | None:
        task, span = self._data.task, settings.section.span
        if task == "autoencoder":
            settings.missing("loss", "an autoencoder states it, such as `MeanSquaredError()`")
        elif task == "regression":
            return derived_call("losses.MeanSquaredError", span)
        elif self.logits is None and self._model.is_whole:
            settings.missing("loss", "the last activation is not known, so state the loss with its `from_logits`")
        else:
            family = "SparseCategorical" if self._is_sparse else "Categorical" if self._is_exclusive else "Binary"
            return derived_call(f"losses.{family}Crossentropy", span, from_logits=bool(self.logits))
        return None

    def _fits_labels(self, val: Val, code: str) -> bool:
        task, name = self._data.task, val.value.path.partition(".")[2]
        takes_indices = name.startswith("Sparse") or name == "CategoricalGeneralizedCrossEntropy"
        is_categorical = takes_indices or "Categorical" in name or name.startswith("OneHot")
        is_binary = name.startswith("Binary") or _THRESHOLDED.fullmatch(name) or _SWEEPING.fullmatch(name)
        thresholds = val.value.get("thresholds")
        # Targets from 0 to 1 suit a cross-entropy, if the predictions are such values too.
        is_share = code == codes.LOSS and not argument(val.value, "from_logits")
        if name == "Accuracy":
            problem, hint = "compares labels with raw outputs, so it is always near 0", 'use "accuracy"'
        elif _THRESHOLDED.fullmatch(name) and isinstance(thresholds, tuple) and len(thresholds) != 1:
            problem, hint = "gives a figure for each threshold", "list it once for each, with a `name=`"
        elif name == "R2Score" and argument(val.value, "class_aggregation") is None:
            problem, hint = "gives a figure for each output", "remove `class_aggregation`"
        elif name in ("IoU", "MeanIoU") and self._is_sparse and argument(val.value, "sparse_y_pred"):
            problem, hint = "takes the outputs for class indices", "set `sparse_y_pred=false`"
        elif name in ("IoU", "MeanIoU"):
            return self._fits_iou(val, name)
        elif is_categorical and not self._is_exclusive:
            problem, hint = f'is for one class among several, but the task is "{task}"', ""
        elif is_binary and ((task == "regression" and not is_share) or self._is_sparse):
            problem, hint = f'is for yes-or-no labels, but the task is "{task}"', (
                'for many classes use "accuracy" or "macro_f1"' if code == codes.METRIC else ""
            )
        elif name == "BinaryAccuracy" and self._is_exclusive:
            message = "`BinaryAccuracy` counts each class's yes or no, so it is high even by chance"
            self._report.add(codes.DOUBTFUL, message, val.span, 'use "accuracy"')
            return True
        elif self._is_exclusive and takes_indices != self._is_sparse:
            forms = ("one-hot labels", "class indices")
            problem = f"takes {forms[takes_indices]}, but the labels are {forms[self._is_sparse]}"
            hint = f'set `labels = "{"sparse" if takes_indices else "one_hot"}"` in `dataset`, or use the other form'
        else:
            return True
        self._report.add(code, f"`{name}` {problem}", val.span, hint)
        return False

    def _fits_iou(self, val: Val, name: str) -> bool:
        takes_indices = [argument(val.value, side) for side in ("sparse_y_true", "sparse_y_pred")]
        if self._is_exclusive and takes_indices == [self._is_sparse, False]:
            return True
        can_run = self._data.task == "binary" or (takes_indices[0] == takes_indices[1] and not self._is_sparse)
        hint = (
            f"set `sparse_y_true={show(self._is_sparse)}, sparse_y_pred=false`"
            if self._is_exclusive
            else "use `BinaryIoU`"
        )
        message = f"`{name}` would read the labels or the outputs in the wrong form"
        self._report.add(codes.DOUBTFUL if can_run else codes.METRIC, message, val.span, hint)
        return can_run

    def _check_logits(self, val: Val, code: str) -> None:
        stated, name = argument(val.value, "from_logits"), val.value.path.partition(".")[2]
        activation = self._model.output.activation
        are_logits = self.logits if self._classifies else None if activation is None else activation != "sigmoid"
        if stated is not None and are_logits is None and code == codes.LOSS and self._classifies:
            self.logits = stated
        related = (
            Label(self._model.graph.nodes[-1].span, f"this gives {'logits' if are_logits else 'probabilities'}"),
        )
        if stated is not None and are_logits not in (None, stated):
            takes, gets = ("logits", "probabilities") if stated else ("probabilities", "logits")
            hint = f"write `{name}(from_logits={show(are_logits)})`" + ", or leave the loss out" * (code == codes.LOSS)
            span = val.arguments["from_logits"].span if "from_logits" in val.arguments else val.span
            self._report.add(code, f"`{name}` takes {takes}, but the model gives {gets}", span, hint, related=related)
        elif stated is None and self.logits:
            is_halfway = (
                _THRESHOLDED.fullmatch(name)
                and not {"threshold", "thresholds", "top_k"} & dict(val.value.arguments).keys()
            )
            if (
                is_halfway
                or _SWEEPING.fullmatch(name)
                or name in ("KLDivergence", "CategoricalGeneralizedCrossEntropy")
            ):
                hint = "give the head its activation" + (", or set the threshold to 0" if is_halfway else "")
                self._report.add(
                    code, f"`{name}` takes probabilities, but the model gives logits", val.span, hint, related=related
                )

    def metrics(self, vals: tuple[Val, ...]) -> tuple[Metric, ...]:
        found: dict[str, Metric] = {}
        for val in vals:
            metric = self._word(val) if isinstance(val.value, str) else self._class(val)
            if metric is None:
                continue
            if (
                metric.name in found
                or metric.name in ("loss", "step", "learning_rate", "confusion", "per_class")
                or metric.name.startswith("val_")
            ):
                self._report.add(
                    codes.METRIC,
                    f"the name {show(metric.name)} is taken",
                    val.span,
                    "remove this metric, or give it a `name=`",
                )
            found[metric.name] = metric
        return tuple(found.values())

    def _class(self, val: Val) -> Metric | None:
        made, expr = val.value, val.expr
        assert isinstance(expr, e.KerasCall | e.UserCall) and not isinstance(made, Quantity)
        own = re.split("[.:]", made.path)[-1]
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", own.replace("IoU", "Iou")).lower()
        name = argument(made, "name") or _LOGGED_NAMES.get(own, snake)
        if isinstance(expr, e.KerasCall) and self._fits_labels(val, codes.METRIC):
            self._check_logits(val, codes.METRIC)
            if own in ("F1Score", "FBetaScore") and made.get("average") is None and self._data.task != "binary":
                self._report.add(
                    codes.METRIC, f"`{own}` gives a figure for each class", val.span, 'add average="macro"'
                )
        if not isinstance(name, str):
            blame(self._report, codes.WRONG_VALUE, "a metric's name must be a string", val.arguments["name"])
            return None
        if "name" not in val.arguments:
            expr = replace(
                expr, arguments=replace(expr.arguments, named=(*expr.arguments.named, ("name", e.Literal(name))))
            )
        named = e.Made(made.path, tuple(sorted({**dict(made.arguments), "name": name}.items())))
        return Metric(name, e.Value(named, expr))

    def _word(self, val: Val) -> Metric | None:
        word, task = val.value, self._data.task
        is_yes_or_no = task in ("binary", "multilabel")
        cut = 0.0 if self.logits else 0.5
        given: dict[str, object] = {}
        if val.params:
            self._report.add(codes.PARAM, "a param can't pick a metric", val.span, "make it a `let`")
        if word == "accuracy" and self._is_exclusive:
            path = f"metrics.{'Sparse' * self._is_sparse}CategoricalAccuracy"
        elif word == "accuracy" and is_yes_or_no:
            path, given = "metrics.BinaryAccuracy", {"threshold": cut}
        elif word == "auc" and is_yes_or_no:
            path, given = "RocAuc", {
                "from_logits": bool(self.logits),
                "labels": 1 if task == "binary" else self._data.classes,
            }
        elif word in ("precision", "recall") and is_yes_or_no:
            path, given = f"metrics.{word.title()}", {"thresholds": cut if self.logits else None}
        elif word.startswith("macro_") and self._classifies:
            path, given = "MacroScore", {"classes": self._data.classes, **({"threshold": cut} if is_yes_or_no else {})}
        elif word in ("mae", "rmse") and not self._classifies:
            path = "metrics.MeanAbsoluteError" if word == "mae" else "metrics.RootMeanSquaredError"
        else:
            hint = f'use "macro_{word}"' if word in ("precision", "recall") and self._is_exclusive else "remove it"
            blame(self._report, codes.METRIC, f'"{word}" does not suit the task "{task}"', val, hint)
            return None
        return Metric(word, derived_call(path, val.span, name=word, **given).setting())
