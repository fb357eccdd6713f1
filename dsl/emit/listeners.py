"""The listeners that a spec's `save` and `log` sections ask for."""

import ast

from ..code import call, expression, list_of, literal, unless
from ..plan.onnx_layers import surely_converts
from ..plan.plan import Plan
from ..plan.settings import BY_ONNX, Phase
from .compiling import metric_items, patience_code
from .script import Script

_MIXED_PRECISION_TOLERANCE = 0.05


def _checkpoints(script: Script) -> ast.expr | None:
    checkpoints, settings = script.plan.save.checkpoints, script.settings
    if not checkpoints:
        return None
    unit = "minutes" if checkpoints.every.unit == "minutes" else "steps"
    every = {unit: settings.steps(checkpoints.every, "CHECKPOINT_")}
    return call("Checkpoints", **every, keep=settings.named("CHECKPOINTS_KEPT", checkpoints.keep))


def _best_weights(plan: Plan) -> ast.expr | None:
    if not (best := plan.save.best):
        return None
    numbers = [number for number, phase in enumerate(plan.phases, 1) if phase.start == "best"]
    return call("BestWeights", literal(best.name), literal(best.goal), starts_phases=unless([], numbers))


def threshold_code(script: Script) -> ast.expr | None:
    if not (rule := script.plan.infer.threshold):
        return None
    value = script.value(rule.value) if rule.value else None
    made = call("Threshold", literal(rule.output), goal=unless(None, rule.goal), value=value)
    return made if rule.value and script.print.is_late(rule.value.expr) else script.settings.define("THRESHOLD", made)


def _exports(script: Script) -> list[ast.expr]:
    plan, formats = script.plan, list(script.plan.save.export)
    if plan.is_language_model:
        return [call("LanguageExports", literal(formats))] * bool(formats)
    if not formats:
        return []
    tolerance = None if plan.strategy.precision == "float32" else literal(_MIXED_PRECISION_TOLERANCE)
    options = {"tolerance": tolerance, "threshold": threshold_code(script)}
    # The short form's SavedModel and TFLite files have no names, whereas an ONNX file must.
    unnamed = [kind for kind in formats if not plan.names_fields and kind not in BY_ONNX]
    named = [kind for kind in formats if kind not in unnamed]
    found: list[ast.expr] = [call("Exports", literal(unnamed), **options)] * bool(unnamed)
    if plan.save.has_onnx:
        rehearses = unless(False, not surely_converts(plan.graph))
        return [*found, call("OnnxExports", literal(named), ast.Name("__file__"), **options, rehearses=rehearses)]
    return found or [call("NamedExports", literal(named), **options)]


def trackers(plan: Plan) -> list[ast.expr]:
    wanted = {"MLflow": plan.log.mlflow, "WeightsAndBiases": plan.log.wandb}
    return [call(name) for name in wanted if wanted[name]]


def run_listeners(script: Script) -> list[ast.expr]:
    """Those that last the whole run."""
    plan = script.plan
    preview, curves = call("Preview") if plan.log.preview else None, call("Curves") if plan.log.curves else None
    networks = call("NetworkFiles") if plan.program.networks else None
    return list_of(
        [preview, _checkpoints(script), _best_weights(plan), curves, networks, *_exports(script), *trackers(plan)]
    ).elts


def phase_listeners(script: Script, phase: Phase) -> list[ast.expr]:
    found: list[ast.expr] = []
    if board := script.plan.log.tensorboard:
        metrics = list_of(metric_items(script, phase.metrics, with_losses=not phase.updates))
        maker = expression("lambda: metrics", metrics=metrics) if metrics.elts else None
        steps = script.settings.steps(board.every, "TENSORBOARD_")
        found.append(call("TensorBoard", steps=steps, metrics=maker, images=unless(0, board.images)))
    if phase.early_stopping:
        found.append(call("EarlyStopping", patience_code(script, phase.early_stopping)))
    return found
