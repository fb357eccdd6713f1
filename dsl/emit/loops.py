"""The fragments that train: the step, the loops, and the run that they report to."""

from collections.abc import Iterable
from typing import Any

from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Metric
from .code import Code, factor, fill, joined, literal
from .phases import freezes, mixes_loops
from .pipeline import runs_short_batch_at_true_size
from .script import Script

_CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")
_BUILT_LATE = ("metrics.F1Score", "metrics.FBetaScore", "metrics.R2Score", "metrics.AUC")
# About a second of work on a laptop, so that progress and signals are not kept waiting.
_CPU_FLOPS_PER_CALL = 5e10
_STEPS_PER_CALL = 256
_HEAVY_STEPS_PER_CALL = 32


def is_regularized(plan: Plan) -> bool:
    def adds_loss(value: object) -> bool:
        if isinstance(value, e.Made):
            own = ":" in value.path or value.path == "layers.ActivityRegularization"
            return own or any(name.endswith("_regularizer") or adds_loss(each) for name, each in value.arguments)
        return isinstance(value, tuple) and any(map(adds_loss, value))

    return any(adds_loss(node.layer) for node in plan.graph.nodes)


def builds_late(metrics: Iterable[Metric]) -> bool:
    return any(each.make.value.path in _BUILT_LATE or ":" in each.make.value.path for each in metrics)


def _all_metrics(plan: Plan) -> list[Metric]:
    return [metric for phase in plan.phases for metric in phase.metrics]


def _optimizers_have(plan: Plan, *names: str) -> bool:
    return any(phase.optimizer.value.get(name) for phase in plan.phases for name in names)


def has_own_step(plan: Plan) -> bool:
    """Whether Keras's `train_step` would be wrong, or is not wanted."""
    return (
        plan.strategy.backend == "jax"
        or plan.dataset.last_batch == "keep"
        or plan.log.tensorboard is not None
        or _optimizers_have(plan, *_CLIPPING, "gradient_accumulation_steps")
        or any(each.loop == "custom" or each.class_weights for each in plan.phases)
    )


def _weighted_losses(plan: Plan) -> Code:
    losses = "example_losses(phase.loss, y, outputs)"
    if any(each.class_weights for each in plan.phases):
        return Code(f"weigh({losses}, y, phase.class_weights)")
    return Code(losses)


def _jit(plan: Plan) -> Code | None:
    """XLA speeds up dense layers everywhere, but slows convolutions on a CPU and shuts out cuDNN's RNNs."""
    graph, alone = plan.graph, "run.strategy.num_replicas_in_sync == 1"
    if plan.strategy.jit is False or plan.strategy.device == "tpu":
        return None
    if plan.strategy.jit is None and (
        graph.has("no_xla")
        or graph.has("recurrent")
        or any(":" in each.loss.value.path for each in plan.phases)
        or builds_late(_all_metrics(plan))
    ):
        return None
    where = 'run.device == "gpu"' if plan.strategy.jit is None and graph.has("convolution") else 'run.device != "tpu"'
    return Code(f"{where} and {alone}")


def _steps_per_call(script: Script) -> Code:
    plan = script.plan
    if plan.strategy.steps_per_execution:
        return script.setting("STEPS_PER_EXECUTION", plan.strategy.steps_per_execution)
    forward = plan.graph.total("flops")
    # Powers of two, so that a small edit to the model rarely changes the script here.
    fitting = _CPU_FLOPS_PER_CALL / (3 * max(forward, 1) * plan.dataset.batch.size.value) if forward is not None else 8
    steps = min(2 ** max(int(fitting).bit_length() - 1, 0), _STEPS_PER_CALL)
    return (
        literal(steps)
        if steps >= _HEAVY_STEPS_PER_CALL
        else Code(f'{steps} if self.device == "cpu" else {_HEAVY_STEPS_PER_CALL}')
    )


def add_evaluate(script: Script, section: str, metrics: Iterable[Metric]) -> None:
    plan = script.plan
    is_jax = plan.strategy.backend == "jax"
    script.add(
        section,
        "training/evaluate",
        regularized=is_regularized(plan),
        freezes=freezes(plan),
        lazy_metrics=builds_late(metrics),
        jax=is_jax,
    )


def _done(plan: Plan) -> Code:
    """The steps that the current phase has taken."""
    return Code("self.phase_step" if len(plan.phases) > 1 else "self.step")


def _logs_each_epoch(plan: Plan) -> bool:
    every = plan.log.every
    return every.unit == "epochs" and every.amount.expr == e.Literal(1)


def _steps_to_next(plan: Plan, intervals: list[Code]) -> Code:
    if len(intervals) == 1:
        return fill("{0} - {1} % {0}", intervals[0], _done(plan))
    return fill("each - {} % each for each in ({})", _done(plan), joined(intervals))


def _saving(script: Script) -> dict[str, Any]:
    plan = script.plan
    checkpoints, tensorboard, best = plan.save.checkpoints, plan.log.tensorboard, plan.save.best
    intervals, due = [Code("self.epoch")], None
    if checkpoints and checkpoints.every.unit == "minutes":
        due = fill(
            "time.monotonic() - self.checkpoints.saved_at >= 60 * {}",
            factor(script.steps(checkpoints.every, "CHECKPOINT_")),
        )
    elif checkpoints:
        every = factor(script.steps(checkpoints.every, "CHECKPOINT_", "self.epoch"))
        intervals.append(every)
        due = fill("{} % {} == 0", _done(plan), every)
    if tensorboard:
        intervals.append(script.steps(tensorboard.every, "TENSORBOARD_", "self.epoch"))
    pauses = checkpoints or tensorboard or not _logs_each_epoch(plan)
    starts = [index for index, each in enumerate(plan.phases) if each.start == "best"]
    return {
        "stops": pauses and _steps_to_next(plan, list(dict.fromkeys(intervals))),
        "checkpoints": checkpoints is not None,
        "checkpoint_due": due,
        "keep_checkpoints": checkpoints and script.setting("CHECKPOINTS_KEPT", checkpoints.keep),
        "tensorboard": tensorboard and factor(script.steps(tensorboard.every, "TENSORBOARD_", "self.epoch")),
        "tensorboard_images": tensorboard and tensorboard.images and literal(tensorboard.images),
        "best": best and joined([literal(best.name), literal(best.goal)]),
        "starts_from_best": starts and literal(starts),
    }


def add_training(script: Script) -> None:
    plan, phases = script.plan, script.plan.phases
    watched = "run.metrics + run.recent" if plan.log.tensorboard else "run.metrics"
    shared = {
        "jax": plan.strategy.backend == "jax",
        "clips": _optimizers_have(plan, *_CLIPPING),
        "accumulates": _optimizers_have(plan, "gradient_accumulation_steps"),
        "batch_norm": plan.graph.has("batch_norm") or any(":" in node.layer.path for node in plan.graph.nodes),
        "stops_early": any(each.early_stopping for each in phases),
    }
    if has_own_step(plan):
        script.add(
            "Training",
            f"training/step_{plan.strategy.backend}",
            **shared,
            keep=plan.dataset.last_batch == "keep",
            losses=_weighted_losses(plan),
            regularized=is_regularized(plan),
            scales_loss=plan.strategy.precision == "mixed_float16" or _optimizers_have(plan, "loss_scale_factor"),
        )
    if plan.dataset.validation:
        add_evaluate(script, "Training", _all_metrics(plan))
    script.add(
        "Training",
        "training/run",
        **shared,
        **_saving(script),
        validates=plan.dataset.validation is not None,
        done=_done(plan),
        period=script.steps(plan.log.every, None if _logs_each_epoch(plan) else "LOG_", "self.epoch"),
        logs_each_epoch=_logs_each_epoch(plan),
        by_epoch=plan.log.every.unit == "epochs",
        steps_per_call=_steps_per_call(script),
        true_size=runs_short_batch_at_true_size(plan),
        several=len(phases) > 1,
        scheduled=any(each.schedule for each in phases),
        always_scheduled=all(each.schedule for each in phases),
        plateau=any(each.schedule and each.schedule.patience for each in phases),
        lazy_metrics=builds_late(_all_metrics(plan)),
        all_metrics=Code(watched.replace("run.", "self.")),
        workers=plan.strategy.device == "multi_worker",
    )
    has_callbacks = any(each.callbacks for each in phases)
    reasons = ["run.out_of_patience()"] * shared["stops_early"] + ["run.model.stop_training"] * has_callbacks
    for loop in dict.fromkeys(each.loop for each in phases):
        script.add(
            "Training",
            f"training/{loop}",
            **shared,
            function=Code(f"run_{loop}" if mixes_loops(plan) else "run_phase"),
            own_step=has_own_step(plan),
            step=Code(f"make_train_step(run.model, phase, {watched})"),
            checkpoints=plan.save.checkpoints is not None,
            metrics=factor(Code(watched)),
            jit=_jit(plan),
            subclass=plan.program.style == "subclass",
            callbacks=has_callbacks,
            stop=Code(" or ".join(reasons)),
            averages=_optimizers_have(plan, "use_ema"),
        )
