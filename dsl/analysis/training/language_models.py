"""The loss, the metrics and the settings of a language model."""

from ...language.sections import LANGUAGE_EXPORTS
from ...plan.fields import OutputField
from ...plan.plan import Plan
from ...plan.settings import Metric
from ..model.model import Head
from ..values import codes
from ..values.calls import derived_call
from ..values.report import Report
from ..values.settings import Settings
from ..values.values import Val, blame
from .scoring import Scoring

_MEANS = {"perplexity": "TokenPerplexity", "accuracy": "TokenAccuracy"}


def is_dpo(settings: Settings) -> bool:
    return getattr(settings.value("loss"), "path", "") == "dpo"


class DecoderScoring(Scoring):
    """All of the logits are never made, so only our own loss and metrics can be had."""

    def __init__(self, report: Report, output: OutputField, head: Head, word: Val) -> None:
        super().__init__(report, output, head, True, word, "")
        self.logits, self._is_preference = True, word.items[0].value.path == "preference"
        self.usual_metrics = ("accuracy",) if self._is_preference else ("perplexity", "accuracy")
        for name in ("loss", "weight"):
            if name in word.arguments:
                blame(
                    report, codes.LOSS, f"a decoder's `next_token` takes no `{name}`", word.arguments[name], "remove it"
                )

    def loss(self, settings: Settings) -> Val | None:
        if self._is_preference and is_dpo(settings):
            return settings["loss"]
        if self._is_preference:
            settings.complain(codes.LOSS, "loss", "a `preference` is trained by `dpo`", "write `loss = dpo(beta=0.1)`")
        elif settings.value("loss") is not None:
            settings.complain(codes.LOSS, "loss", "a decoder's loss is the mean over its scored tokens", "remove it")
        return None if self._is_preference else derived_call("NextTokenLoss", settings.section.span)

    def meaning_of(self, word: str) -> tuple[str, dict[str, object]] | None:
        return (_MEANS[word], {}) if word in _MEANS else None

    def _class(self, val: Val) -> Metric | None:
        hint = 'use "perplexity" or "accuracy"'
        self._report.add(codes.METRIC, "this needs all of the logits, which a decoder never makes", val.span, hint)
        return None


def _check_other_model(plan: Plan, strategy: Settings, save: Settings) -> None:
    only = "is only for `language_model` and `decoder`"
    if plan.strategy.precision == "bfloat16":
        strategy.complain(codes.CONFLICT, "precision", f'"bfloat16" {only}', 'use "mixed_bfloat16"')
    if plan.strategy.recompute:
        strategy.complain(codes.CONFLICT, "recompute", f"`recompute` {only}", "remove it")
    for kind in sorted(set(plan.save.export) & set(LANGUAGE_EXPORTS)):
        save.complain(codes.CONFLICT, "export", f'"{kind}" {only}', 'use "saved_model"')


def check_language_settings(
    plan: Plan, dataset: Settings, strategy: Settings, save: Settings, training: list[Settings]
) -> None:
    if not plan.is_language_model:
        return _check_other_model(plan, strategy, save)
    layer, [text] = plan.graph.nodes[0].layer, plan.inputs
    if plan.dataset.folds:
        dataset.complain(codes.CONFLICT, "validation", "answers can't be averaged over folds", "use `split(0.1)`")
    if plan.dataset.weights:
        dataset.complain(
            codes.CONFLICT, "weights", "a decoder's loss weighs tokens, and not rows", "remove it, or use `mix`"
        )
    if plan.strategy.precision == "mixed_float16":
        strategy.complain(codes.CONFLICT, "precision", "language models overflow in float16", 'use "bfloat16"')
    for kind in sorted(set(plan.save.export) - set(LANGUAGE_EXPORTS)):
        save.complain(codes.CONFLICT, "export", f'a language model has no "{kind}"', 'use "transformers"')
    if "peft" in plan.save.export and not layer.get("lora"):
        save.complain(codes.CONFLICT, "export", "there is no adapter for peft", 'add `lora=8`, or use "transformers"')
    if (plan.save.model or "").endswith(".h5"):
        save.complain(codes.CONFLICT, "model", "a language model can't be loaded from a .h5 file", 'use "model.keras"')
    for settings, phase in zip(training, plan.phases, strict=True):
        if phase.updates:
            name = "updates" if settings.value("updates") else "loss"
            settings.complain(codes.OBJECTIVE, name, "a decoder takes no objective", "remove it")
        if text.kind == "preference" and layer.path == "decoder":
            hint = 'train it first, and then use `language_model("runs/NAME")`'
            settings.complain(codes.LOSS, "loss", "`dpo` needs a trained model as its reference", hint)
    return None
