"""The loss and the metrics, which must agree with the task and the head."""

from __future__ import annotations

import re
from dataclasses import replace

from ...catalog import signatures
from ...catalog.records import Quantity
from ...catalog.signatures import argument
from ...diagnostics import Label
from ...plan import expressions as e
from ...plan.fields import OutputField
from ...plan.settings import Metric
from ..model.head import gives_logits, task_is, task_of
from ..model.model import Head
from ..model.tensor_calls import instead_of_batch_loss
from ..values import codes
from ..values.calls import derived_call, word_argument
from ..values.expressions import items_of
from ..values.report import Report, suggest
from ..values.settings import Settings
from ..values.values import Val, blame, show

_SHORT_LOSSES = {
    "mse": "MeanSquaredError",
    "mae": "MeanAbsoluteError",
    "mape": "MeanAbsolutePercentageError",
    "msle": "MeanSquaredLogarithmicError",
    "bce": "BinaryCrossentropy",
    "kld": "KLDivergence",
}
# These take the targets' own sign and size, which standardizing takes away.
_NOT_FOR_STANDARDIZED = re.compile(
    r"Poisson|.*(Logarithmic|Percentage).*|KLDivergence|Binary.*|.*Hinge|CosineSimilarity"
)
_ERRORS = {
    "mae": "metrics.MeanAbsoluteError",
    "mse": "metrics.MeanSquaredError",
    "rmse": "metrics.RootMeanSquaredError",
}
_THRESHOLDED = re.compile(r"Binary(Accuracy|IoU)|Precision|Recall|(True|False)(Positives|Negatives)")
_SWEEPING = re.compile(r"AUC|\w+At\w+")
_F_SCORES = ("F1Score", "FBetaScore")
# These compare the values of one example with each other, and not the examples.
_WITHIN_A_ROW = ("PearsonCorrelation", "ConcordanceCorrelation", "CosineSimilarity")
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


def _with_name(call: e.KerasCall | e.UserCall, val: Val, name: str) -> e.Arguments:
    written = call.arguments
    if "name" in val.arguments and "name" not in dict(written.named):  # it was given by position
        written = e.Arguments(named=tuple((key, each.expr) for key, each in val.arguments.items()))
    others = tuple(pair for pair in written.named if pair[0] != "name")
    return replace(written, named=(*others, ("name", e.Literal(name))))


class Scoring:
    """Of one output. `word` is a named one's call, and `prefix` starts the names of its metrics."""

    def __init__(
        self, report: Report, output: OutputField, head: Head, is_whole: bool, word: Val | None, prefix: str
    ) -> None:
        self._report, self._head, self._is_whole, self._prefix = report, head, is_whole, prefix
        self.output, self._word = output, word
        self._classifies = output.classes is not None
        self.usual_metrics: tuple[str, ...] = ("accuracy",) * self._classifies  # unless a report states others
        self._scores = dict(output.whole.scores) if output.whole else {}
        if output.whole:
            self.usual_metrics = output.whole.usual_scores
        self._is_exclusive = output.kind == "label"
        self._is_sparse = self._is_exclusive and not output.one_hot
        self.logits = gives_logits(report, output, head)  # None while the last activation is unknown

    @property
    def own_metrics(self) -> tuple[Val, ...]:
        return items_of(word_argument(self._word, "metrics")) if self._word else ()

    def loss(self, settings: Settings) -> Val | None:
        val: Val | None = settings["loss"]
        assert val is not None
        if settings.in_doubt("loss"):
            return None
        if self.output.kind == "result":
            hint = "write `loss = NAME`, or add an `output`"
            settings.complain(codes.MISSING, "loss", "with no `output`, a phase needs an objective", hint)
            return None
        if self._word and self.output.quantiles:
            for stated in (word_argument(self._word, "loss"), *[val] * (not self._prefix)):
                if stated.value is not None:
                    blame(self._report, codes.LOSS, "quantiles have a loss of their own", stated, "remove it")
            return derived_call("Pinball", settings.section.span, quantiles=self.output.quantiles)
        if self._word and (own := word_argument(self._word, "loss")).value is not None:
            if val.value is not None and not self._prefix:
                settings.complain(codes.REPEATED, "loss", f"`{self.output.name}` states its loss already", "remove one")
            val = own
        elif val.value is None or self._prefix:
            return self._default_loss(settings)
        if isinstance(val.value, str):
            val = class_named(self._report, val, "loss", "losses")
        if val is None:
            return None
        if isinstance(val.expr, e.UserCall):
            return val
        if val.value.path == "dpo":
            self._report.add(codes.LOSS, "`dpo` needs a `preference` input", val.span, "remove it")
            return None
        if argument(val.value, "reduction") not in ("sum_over_batch_size", "mean"):
            blame(
                self._report,
                codes.LOSS,
                "the loss is always the mean over a batch's examples",
                val.arguments["reduction"],
                "remove `reduction`",
            )
        elif remedy := instead_of_batch_loss(val.value):
            self._report.add(
                codes.LOSS,
                f"{show(val.value)} does not give one loss for each example",
                val.span,
                remedy,
            )
        elif self._word and self.output.kind == "number" and _NOT_FOR_STANDARDIZED.fullmatch(val.value.path[7:]):
            message = f"{show(val.value)} does not suit `{self.output.name}`, which the loss sees standardized"
            hint = 'use `transform="log"` with the default loss, or `array(...)`, which leaves a target as it is'
            self._report.add(codes.LOSS, message, val.span, hint)
        elif self._fits_labels(val, codes.LOSS):
            self._check_logits(val, codes.LOSS)
        return val

    def _default_loss(self, settings: Settings) -> Val | None:
        kind, span = self.output.kind, settings.section.span

        def missing(hint: str) -> None:
            if self._word:
                self._report.add(codes.MISSING, f"`{self.output.name}` needs `loss`", self._word.span, hint)
            else:
                settings.missing("loss", hint)

        if kind == "number":
            return derived_call("losses.MeanSquaredError", span)
        if not self._classifies:
            missing(f"{'a dense target' if self._word else 'an autoencoder'} states it, such as `MeanSquaredError()`")
        elif self.logits is None and self._is_whole:
            missing("the last activation is not known, so state the loss with its `from_logits`")
        else:
            family = "SparseCategorical" if self._is_sparse else "Categorical" if self._is_exclusive else "Binary"
            return derived_call(f"losses.{family}Crossentropy", span, from_logits=bool(self.logits))
        return None

    def _fits_labels(self, val: Val, code: str) -> bool:
        task, name = task_is(self.output), val.value.path.partition(".")[2]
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
        elif name in _F_SCORES and not self._classifies:
            problem, hint = f"is for classes, but {task}", "remove it"
        elif name in _F_SCORES and not self._is_exclusive and argument(val.value, "threshold") is None:
            problem, hint = "would take each example's highest score for a yes", "add `threshold=0.5`"
        elif (
            name in _WITHIN_A_ROW and argument(val.value, "axis") == -1 and (self._head.tensor.shape or ())[-1:] == (1,)
        ):
            problem = "compares the values within one example, which has only one"
            hint = 'use "r2"' if self.output.kind == "number" and code == codes.METRIC else "remove it"
        elif name in ("IoU", "MeanIoU") and self._is_sparse and argument(val.value, "sparse_y_pred"):
            problem, hint = "takes the outputs for class indices", "set `sparse_y_pred=false`"
        elif name in ("IoU", "MeanIoU"):
            return self._fits_iou(val, name)
        elif is_categorical and not self._is_exclusive:
            problem, hint = f"is for one class among several, but {task}", ""
        elif is_binary and ((self.output.kind == "number" and not is_share) or self._is_sparse):
            problem, hint = f"is for yes-or-no labels, but {task}", (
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
            hint = "use the other form, which the loss has" if self._word else hint
        else:
            return True
        self._report.add(code, f"`{name}` {problem}", val.span, hint)
        return False

    def _fits_iou(self, val: Val, name: str) -> bool:
        takes_indices = [argument(val.value, side) for side in ("sparse_y_true", "sparse_y_pred")]
        if self._is_exclusive and takes_indices == [self._is_sparse, False]:
            return True
        can_run = self.output.kind == "binary_label" or (takes_indices[0] == takes_indices[1] and not self._is_sparse)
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
        activation = self._head.tensor.activation
        are_logits = self.logits if self._classifies else None if activation is None else activation != "sigmoid"
        if stated is not None and are_logits is None and code == codes.LOSS and self._classifies:
            self.logits = stated
        related = (Label(self._head.last.span, f"this gives {'logits' if are_logits else 'probabilities'}"),)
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
                or (name in _F_SCORES and argument(val.value, "threshold") is not None)
                or name in ("KLDivergence", "CategoricalGeneralizedCrossEntropy")
            ):
                hint = "give the head its activation" + (", or set the threshold to 0" if is_halfway else "")
                self._report.add(
                    code, f"`{name}` takes probabilities, but the model gives logits", val.span, hint, related=related
                )

    def metrics(self, vals: tuple[Val, ...]) -> tuple[Metric, ...]:
        found: dict[str, Metric] = {}
        for val in vals:
            if self.output.kind == "result":
                self._report.add(codes.METRIC, "with no `output`, a metric has no target", val.span, "remove it")
                continue
            metric = self._named(val) if isinstance(val.value, str) else self._class(val)
            if metric is None:
                continue
            bare = metric.name.removeprefix(self._prefix)
            is_ours = bare in ("loss", "step", "learning_rate", "confusion", "per_class") or bare.startswith("val_")
            if metric.name in found or is_ours:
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
            if own in _F_SCORES and made.get("average") is None and self.output.kind != "binary_label":
                self._report.add(
                    codes.METRIC, f"`{own}` gives a figure for each class", val.span, 'add average="macro"'
                )
        if not isinstance(name, str):
            blame(self._report, codes.WRONG_VALUE, "a metric's name must be a string", val.arguments["name"])
            return None
        name = self._prefix + name
        if "name" not in val.arguments or self._prefix:
            expr = replace(expr, arguments=_with_name(expr, val, name))
        named = e.Made(made.path, tuple(sorted({**dict(made.arguments), "name": name}.items())))
        return Metric(name, e.Value(named, expr), self.output.name)

    def meaning_of(self, word: str) -> tuple[str, dict[str, object]] | None:
        """The class and arguments that a metric's word stands for, if it suits this output."""
        output = self.output
        is_yes_or_no, cut = output.kind in ("binary_label", "labels"), 0.0 if self.logits else 0.5
        if word in self._scores:
            return self._scores[word], {}
        if word == "accuracy" and self._is_exclusive:
            return f"metrics.{'Sparse' * self._is_sparse}CategoricalAccuracy", {}
        if word == "accuracy" and is_yes_or_no:
            return "metrics.BinaryAccuracy", {"threshold": cut}
        if word == "auc" and is_yes_or_no:
            return "RocAuc", {
                "from_logits": bool(self.logits),
                "labels": output.classes if output.kind == "labels" else 1,
            }
        if word in ("precision", "recall") and is_yes_or_no:
            return f"metrics.{word.title()}", {"thresholds": cut if self.logits else None}
        if (word.startswith("macro_") or word in ("iou", "dice")) and self._classifies:
            return "MacroScore", {"classes": output.classes, **({"threshold": cut} if is_yes_or_no else {})}
        if word == "log_loss" and self._classifies:
            return "LogLoss", {"from_logits": bool(self.logits), **({"is_yes_or_no": True} if is_yes_or_no else {})}
        if word == "perplexity" and self._is_exclusive:
            return "Perplexity", {"from_logits": bool(self.logits)}
        if word in _ERRORS and not self._classifies:
            return _ERRORS[word], {}
        if word in ("rmsle", "r2") and output.kind == "number":
            columns = len(output.names) if output.names else (self._head.tensor.shape or (1,))[-1]
            return ("Rmsle", {}) if word == "rmsle" else ("RSquared", {"columns": columns} if columns > 1 else {})
        return None

    def _named(self, val: Val) -> Metric | None:
        word = val.value
        if val.params:
            self._report.add(codes.PARAM, "a param can't pick a metric", val.span, "make it a `let`")
        if meaning := self.meaning_of(word):
            made = derived_call(meaning[0], val.span, name=self._prefix + word, **meaning[1])
            return Metric(self._prefix + word, made.setting(), self.output.name, word in self._scores)
        hint = f'use "macro_{word}"' if word in ("precision", "recall") and self._is_exclusive else "remove it"
        if self._word and self.output.classes == 2 and word == "auc":
            hint = "give the head one unit, which makes it binary"
        elif word == "entity_f1" and self.output.word == "tags":
            hint = 'it needs classes such as "O", "B-person" and "I-person"'
        elif word in ("exact_match", "chrf") and self.output.is_answer:
            hint = "list it in `infer.report`"
        blame(self._report, codes.METRIC, f'"{word}" does not suit {task_of(self.output)}', val, hint)
        return None
