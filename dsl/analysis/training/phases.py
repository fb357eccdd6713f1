"""The `train` sections."""

from __future__ import annotations

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from ...catalog.applications import is_pretrained
from ...catalog.hub import PRETRAINED, facts_of
from ...catalog.rules import parts
from ...plan import expressions as e
from ...plan.durations import in_steps, steps_per_epoch
from ...plan.fields import OutputField
from ...plan.model import WHOLE_MODEL, Graph
from ...plan.reach import trained_nodes
from ...plan.settings import Dataset, Duration, Metric, Monitor, Patience, Phase, Schedule, Update
from ..model.head import task_of
from ..values import codes
from ..values.calls import word_argument
from ..values.expressions import items_of
from ..values.report import Report, suggest
from ..values.settings import Settings, duration, optional
from ..values.values import Val, blame, show
from .optimizers import rate_of, read_optimizer
from .scoring import Scoring
from .updates import without_frozen

_RISING = re.compile(
    r"acc|auc|precision|recall|f1|fbeta|r2|iou|similarity|correlation|sensitivity|specificity|true_|dice$"
    r"|^(chrf|bleu|exact_match|map|map50)$"
)
_FALLING = re.compile(
    r"loss|error|mae|rmse|entropy|hinge|divergence|poisson|logcosh|false_|mse$|rmsle$|perplexity|^[cw]er$"
)


Logged: TypeAlias = dict[str, str]  # each logged name, and that without its output's


def read_monitor(report: Report, val: Val, logged: Logged) -> Monitor:
    """`val` is `lowest(...)`, `highest(...)`, or a name whose direction is plain."""
    is_word = isinstance(val.value, e.Made)
    name = word_argument(val, "name") if is_word else val
    bare = logged.get(name.value, name.value)
    rises, falls = _RISING.search(bare), _FALLING.search(bare)
    natural = "highest" if rises and not falls else "lowest" if falls and not rises else None
    goal: Any = val.value.path if is_word else natural
    if name.value not in logged:
        hint, _ = suggest(name.value, logged, name.span, '"')
        if name.value.startswith("val_") and "val_loss" not in logged:
            hint = "there is no validation data; add `validation` to `dataset`"
        blame(
            report,
            codes.MONITOR,
            f"{show(name.value)} is never logged",
            name,
            hint or f"the logged names are {', '.join(logged)}",
        )
    elif goal is None:
        blame(
            report,
            codes.MONITOR,
            f"should {show(name.value)} rise or fall?",
            name,
            "wrap it in `highest(...)` or `lowest(...)`",
        )
    elif natural not in (None, goal):
        report.add(codes.DOUBTFUL, f"this seeks the worst {show(name.value)}", val.span, f"use `{natural}`")
    return Monitor(name.value, goal or "lowest")


def _is_unknown_model(layer: e.Made) -> bool:
    return layer.path == PRETRAINED and not facts_of(layer.get("source"))


def _counts(val: Val) -> bool:
    """A zero is the same as leaving it out, unless a flag may change it."""
    return bool(val.params or val.setting().value)


def _term_names(updates: tuple[Update, ...]) -> list[tuple[str, str]]:
    """Each logged term, with its objective. Among several objectives, each is logged too."""
    objectives = {update.objective.name: update.objective for update in updates}.values()
    return [(term, each.name) for each in objectives for term in (*[each.name] * (len(objectives) > 1), *each.terms)]


def logged_names(metrics: tuple[Metric, ...], outputs: list[str], terms: list[str], data: Dataset) -> Logged:
    names = dict.fromkeys(["loss", *terms], "loss")
    names |= {each.name: each.name.removeprefix(f"{each.output}_" * (len(outputs) > 1)) for each in metrics}
    held_out_only = {each.name for each in metrics if each.is_whole}
    trained = {name: bare for name, bare in names.items() if name not in held_out_only}
    return trained | {f"val_{name}": bare for name, bare in names.items() if data.validation}


class PhaseReader:
    def __init__(
        self, settings: Settings, data: Dataset, graph: Graph | None, best: Val, updates: tuple[Update, ...]
    ) -> None:
        self._settings, self._report = settings, settings.report
        self._data, self._graph, self._best, self._updates = data, graph, best, updates
        self.logged: Logged | None = None  # None where a mistake hides some

    def measured_by(self, logged: str) -> tuple[str, ...]:
        """The objectives that a logged figure comes from."""
        name = logged.removeprefix("val_")
        if name == "loss":
            return tuple(dict.fromkeys(update.objective.name for update in self._updates))
        return tuple(objective for term, objective in _term_names(self._updates) if term == name)

    def _terms(self, outputs: list[str], metrics: tuple[Metric, ...]) -> list[str]:
        """The parts of the loss that are logged by themselves."""
        if not self._updates:
            return [f"{name}_loss" for name in outputs if len(outputs) > 1]
        terms = [term for term, _ in _term_names(self._updates)]
        taken = ["loss", "step", "learning_rate", *terms, *(metric.name for metric in metrics)]
        if twice := [term for term in terms if taken.count(term) > 1 or term.startswith("val_")]:
            setting = "updates" if self._settings.value("updates") else "loss"
            self._settings.complain(
                codes.METRIC, setting, f"the name {show(twice[0])} is taken in the log", "rename that term"
            )
        return terms

    def _metrics(self, scorings: list[Scoring]) -> tuple[Metric, ...]:
        settings, failures = self._settings, self._report.failures
        shared = items_of(settings["metrics"]) if len(scorings) == 1 else ()
        metrics = tuple(metric for each in scorings for metric in each.metrics(each.own_metrics + shared))
        outputs = [each.output.name for each in scorings]
        if len(scorings) > 1:
            for name in ("loss", "metrics")[bool(self._updates) :]:
                if settings.value(name):
                    hint = f"give each output its own `{name}=`"
                    settings.complain(codes.CONFLICT, name, f"there are several outputs, so `{name}` is unclear", hint)
            names = [*(f"{name}_loss" for name in outputs), *(each.name for each in metrics)]
            if twice := [name for name in names if names.count(name) > 1 and failures == self._report.failures]:
                message = f"two outputs would both log {show(twice[0])}"
                self._report.add(codes.METRIC, message, settings.section.span, "rename one")
        terms = self._terms(outputs, metrics)
        if failures == self._report.failures and not settings.in_doubt("metrics"):
            self.logged = logged_names(metrics, outputs, terms, self._data)
        return metrics

    def read(self, scorings: list[Scoring], is_first: bool) -> Phase | None:
        settings = self._settings
        updates, optimizer = self._updates, (
            None if self._updates else read_optimizer(self._report, settings["optimizer"])
        )
        losses = [] if updates else [each.loss(settings) for each in scorings]
        metrics = self._metrics(scorings)
        stopping = settings["early_stopping"]
        schedule, patience = self._schedule(), stopping.value and self._patience(stopping, "wait")
        weights = self._class_weights([each.output for each in scorings])
        frozen, callbacks = self._freeze(), self._callbacks()
        if is_first and settings.value("start") == "best":
            settings.no_effect("start", "this is the first phase")
        if updates and self._graph:
            updates = without_frozen(settings, updates, self._graph, frozen)
        if not (optimizer or updates) or None in losses or self.logged is None or settings.in_doubt("length"):
            return None
        phase = Phase(
            settings.section.label.name if settings.section.label else None,
            settings.value("loop"),
            duration(settings["length"]),
            optimizer.setting() if optimizer else updates[0].optimizer,
            rate_of(optimizer).setting() if optimizer else updates[0].learning_rate,
            schedule,
            tuple(loss.setting() for loss in losses if loss),
            metrics,
            weights,
            patience,
            frozen,
            settings.value("batch_norm"),
            "last" if is_first else settings.value("start"),
            callbacks,
            updates,
        )
        self._check_times(phase)
        return phase

    def _patience(self, word: Val, wait: str) -> Patience:
        val = word_argument(word, "monitor")
        if val.value is None and self._best.value is not None and self._best.value.get("name") in (self.logged or ()):
            monitor = Monitor(self._best.value.get("name"), self._best.value.path)
        elif val.value is None or self.logged is None:
            monitor = Monitor("val_loss" if self._data.validation else "loss", "lowest")
        else:
            monitor = read_monitor(self._report, val, self.logged)
        return Patience(duration(word_argument(word, wait)), monitor, optional(word_argument(word, "min_delta")))

    def _schedule(self) -> Schedule | None:
        word = self._settings["schedule"]
        if word.value is None:
            return None
        if isinstance(word.expr, e.UserCall):
            return self._own_schedule(word, word.expr.is_class)
        if word.value.path == "plateau" and self._updates[1:]:
            self._report.add(
                codes.CONFLICT, "`plateau` works with one optimizer only", word.span, "use `drops` or `cosine`"
            )
        kind, warmup, hold = word.value.path, word_argument(word, "warmup"), word_argument(word, "hold")
        schedule = Schedule(
            kind,
            duration(warmup) if _counts(warmup) else None,
            duration(hold) if _counts(hold) else None,
            floor.setting() if _counts(floor := word_argument(word, "floor")) else None,
            word_argument(word, "stepped").value,
        )
        if kind in ("cosine", "linear"):
            return schedule
        schedule = replace(schedule, factor=word_argument(word, "factor").setting())
        if kind == "drops":
            return replace(schedule, after=tuple(map(duration, items_of(word_argument(word, "after")))))
        if kind == "exponential":
            return replace(schedule, every=duration(word_argument(word, "every")))
        return replace(schedule, patience=self._patience(word, "patience"))

    def _own_schedule(self, word: Val, is_class: bool) -> Schedule:
        code = self._settings.top.user_code
        lacking = code.lacking(word.value)
        if not is_class and lacking not in (["step"], ["step", "steps"]):
            message = "a schedule's function takes `step`, and may take `steps` after it"
            self._report.add(codes.PYTHON, message, word.span, "give its other parameters by name, or defaults")
        if (
            is_class
            and getattr(optimizer := self._settings.value("optimizer"), "path", "").startswith("optimizers.")
            and optimizer.get("learning_rate")
        ):
            self._settings.complain(
                codes.NO_EFFECT, "optimizer", "this rate has no effect: a schedule's class gives its own"
            )
        return Schedule("python", call=word.setting(), takes_steps="steps" in lacking or None)

    def _class_weights(self, outputs: list[OutputField]) -> Any:
        settings, output = self._settings, outputs[0]
        weights = settings.value("class_weights")
        if weights is not None and self._updates:
            hint = "weigh its terms there, or the rows with `weights` in `dataset`"
            settings.complain(codes.CONFLICT, "class_weights", "class weights do not apply to an objective", hint)
        elif weights is not None and len(outputs) > 1:
            hint = "weigh the rows with `weights` in `dataset`"
            settings.complain(codes.CONFLICT, "class_weights", "class weights need a model with one output", hint)
        elif weights is not None and (not output.is_one_class or output.is_of_tokens):
            message = f"class weights do not suit {task_of(output)}"
            settings.complain(codes.CONFLICT, "class_weights", message, "remove them")
        elif isinstance(weights, tuple) and len(weights) != output.classes:
            message = f"there are {len(weights)} weights for {output.classes} classes"
            settings.complain(codes.CONFLICT, "class_weights", message)
        return settings.optional("class_weights") if isinstance(weights, tuple) else weights

    def _callbacks(self) -> tuple[e.Value[e.Made], ...]:
        vals = items_of(self._settings["callbacks"])
        for val in vals:
            if isinstance(val.expr, e.UserCall) and not val.expr.is_class:
                self._report.add(
                    codes.PYTHON,
                    "a callback is a class, not a function",
                    val.span,
                    "subclass `keras.callbacks.Callback`",
                )
        return tuple(each.setting() for each in vals)

    def _freeze(self) -> tuple[str, ...]:
        if self._graph is None:  # a mistake hid some layers
            return ()
        settings, nodes = self._settings, list(self._graph.all_nodes())
        named = [str(name) for node in nodes if (name := node.layer.get("name"))]
        named = list(dict.fromkeys([*(network.name for network in self._graph.networks), *named]))
        frozen: tuple[str, ...] = ()
        for val in items_of(settings["freeze"]):
            first, slash, rest = val.value.partition("/")
            fitting = [first] if first in named else [name for name in named if fnmatchcase(name, first)]
            if not fitting:
                hint, _ = suggest(first, named, val.span, '"')
                hint = hint or 'give a layer a name, as in name="backbone"'
                blame(self._report, codes.FREEZE, f"no layer is named {show(first)}", val, hint)
                return frozen
            frozen += tuple(name + slash + rest for name in fitting)
        if settings.in_doubt("freeze", "batch_norm"):
            return frozen
        trains = [name for update in self._updates for name in update.trains] if self._updates else [WHOLE_MODEL]
        training = [
            node for node in trained_nodes(self._graph, trains, frozen) if node.layer.get("trainable") is not False
        ]
        normalizing = [node for node in training if "batch_norm" in node.traits]
        if all(node.trainable == 0 for node in training) and not self._updates:
            settings.complain(
                codes.FREEZE,
                "freeze",
                "nothing is left to train",
                "the model needs a layer with weights that is not frozen",
            )
        elif settings.value("batch_norm") is None and any(
            is_pretrained(node.layer) or node.layer.path == PRETRAINED for node in normalizing
        ):
            hint = 'add `batch_norm = "frozen"` to keep its statistics, as fine-tuning usually does, or "train"'
            self._report.add(
                codes.FREEZE,
                "this phase trains a pretrained backbone, so it must state `batch_norm`",
                settings.section.span,
                hint,
            )
        elif any(
            ":" in part.path or _is_unknown_model(part)
            for node in nodes
            for part in parts(node.layer)
            if isinstance(part, e.Made)
        ):
            pass  # the user's own layer, or a model that is not in the catalog, may hold a BatchNormalization
        elif not normalizing and (settings.value("batch_norm") == "train" or not self._graph.has("batch_norm")):
            settings.no_effect("batch_norm", "no BatchNormalization trains in this phase")
        return frozen

    def _check_times(self, phase: Phase) -> None:
        epoch = None if self._settings.in_doubt("schedule") else steps_per_epoch(self._data, None)

        def fills_phase(*times: Duration | None) -> bool:
            given = [each for each in times if each]
            scale = 1 if all(each.unit == phase.length.unit for each in given) else epoch
            return bool(
                scale and given and sum(in_steps(each, scale) for each in given) >= in_steps(phase.length, scale)
            )

        complain, schedule = self._settings.complain, phase.schedule
        if schedule and fills_phase(schedule.warmup, schedule.hold):
            complain(codes.NO_EFFECT, "schedule", "the rate never falls: warm-up and hold take the whole `length`")
        elif schedule and any(map(fills_phase, schedule.after)):
            complain(
                codes.NO_EFFECT, "schedule", "a drop comes after training has ended", "shorten it, or raise `length`"
            )
        needed = phase.optimizer.value.get("gradient_accumulation_steps")
        scale = 1 if phase.length.unit == "steps" else epoch
        if isinstance(needed, int) and scale and needed > in_steps(phase.length, scale):
            complain(
                codes.DOUBTFUL, "optimizer", "gradients accumulate for longer than the whole `length`", "train longer"
            )
        if phase.early_stopping and fills_phase(phase.early_stopping.wait):
            complain(codes.NO_EFFECT, "early_stopping", "the patience is as long as the whole `length`")
