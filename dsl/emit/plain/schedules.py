"""The function that gives a phase's learning rate."""

import ast

from ...code import assign, call, expression, literal, statement
from ...plan.plan import Plan
from ...plan.settings import Duration, Patience, Phase, Schedule
from ..rendering import Line
from .facts import goes_by_epochs, is_one
from .script import PlainScript, block


def changes_each_step(plan: Plan, phase: Phase) -> bool:
    """If not, the rate can be set between the rows of the history."""
    schedule = phase.schedule
    if schedule is None or schedule.patience:
        return False
    times = filter(None, [schedule.hold, schedule.every, *schedule.after])
    is_stepped = schedule.kind == "drops" or schedule.stepped == "epoch"
    in_epochs = goes_by_epochs(plan, phase) and all(time.unit == "epochs" for time in times)
    return bool(schedule.warmup) or not (is_stepped and in_epochs)


def rows_of(script: PlainScript, patience: Patience) -> ast.expr:
    """How many rows of the history it waits."""
    wait, period = patience.wait, script.plan.log.every
    if wait.unit == period.unit and is_one(period, period.unit):
        return script.print(wait.amount.expr)
    steps = script.settings.steps
    return expression("math.ceil(wait / period)", wait=steps(wait), period=steps(period))


def times_stalled(script: PlainScript, patience: Patience) -> ast.expr:
    pattern = "history[name][first_row:]" if script.plan.phases[1:] else "history[name]"
    scores = expression(pattern, name=literal(patience.monitor.name))
    scores = scores if patience.monitor.goal == "lowest" else call("np.negative", scores)
    delta = script.print(patience.min_delta.expr) if patience.min_delta else None
    return call("times_stalled", scores, rows_of(script, patience), delta)


def _factor(script: PlainScript, schedule: Schedule, length: ast.expr, by_step: bool) -> tuple[list[Line], ast.expr]:
    """Times are in steps, as a tensor, or else in epochs."""

    def span(time: Duration) -> ast.expr:
        return script.settings.steps(time) if by_step else script.print(time.amount.expr)

    np = "ops" if by_step else "np"
    clock: ast.expr = ast.Name("step" if by_step else "epoch")
    now = expression("ops.floor(step / per_epoch) * per_epoch") if by_step and schedule.stepped == "epoch" else clock
    delays = [span(time) for time in (schedule.warmup, schedule.hold) if time]
    lines: list[Line] = []
    parts = {"now": now, "clock": clock, "length": length}
    parts |= {name: script.print(value.expr) for name in ("factor", "floor") if (value := getattr(schedule, name))}
    if delays:
        lines.append(assign("start", ast.BinOp(delays[0], ast.Add(), delays[1]) if delays[1:] else delays[0]))
        parts["now"] = expression(f"{np}.maximum(now, start)", now=now)
    passed = "(now - start)" if delays else "now"
    if schedule.kind == "drops":
        count = 'ops.cast(now >= time, "float32")' if by_step else "(now >= time)"
        drops = [expression(count, now=parts["now"], time=span(time)) for time in schedule.after] or [literal(0)]
        parts["drops"] = drops[0]
        for drop in drops[1:]:
            parts["drops"] = ast.BinOp(parts["drops"], ast.Add(), drop)
        pattern = "factor ** drops"
    elif schedule.every:
        parts["every"], pattern = span(schedule.every), f"factor ** ({passed} / every)"
    else:
        progress = f"{passed} / max(length - start, 1)" if delays else "now / length"
        pattern = f"(1 + {np}.cos(np.pi * {progress})) / 2" if schedule.kind == "cosine" else f"1 - {progress}"
        pattern = f"floor + (1 - floor) * ({pattern})" if schedule.floor else pattern
    if schedule.floor and not schedule.spans_the_phase:
        pattern = f"{np}.maximum({pattern}, floor)"
    factor = expression(pattern, **parts)
    if not delays:
        return lines, factor
    early = expression("ops.minimum(step / warmup, 1)", warmup=delays[0]) if schedule.warmup else literal(1)
    return [*lines, assign("decay", factor)], expression(
        f"{np}.where(clock < start, early, decay)", clock=clock, early=early
    )


def rate_function(script: PlainScript, phase: Phase, name: str, prefix: str, rate: ast.expr) -> Line:
    """Of the epoch, or of the step. Each counts from 0 in its phase."""
    schedule = phase.schedule
    assert schedule
    if schedule.patience and schedule.factor:
        factor = expression(
            "factor ** times", factor=script.print(schedule.factor.expr), times=times_stalled(script, schedule.patience)
        )
        factor = call("max", factor, script.print(schedule.floor.expr)) if schedule.floor else factor
        return block(f"def {name}(epoch):", [statement("return float(rate * factor)", rate=rate, factor=factor)])
    by_step, settings = changes_each_step(script.plan, phase), script.settings
    length = settings.steps(phase.length, prefix) if by_step else settings.amount(phase.length, prefix)
    lines, factor = _factor(script, schedule, length, by_step)
    if by_step:
        lines = [statement('step = ops.cast(step, "float32")'), *lines]
    is_float = by_step or not (lines or isinstance(phase.learning_rate.value, int))  # which Keras insists on
    result = statement("return rate * factor" if is_float else "return float(rate * factor)", rate=rate, factor=factor)
    return block(f"def {name}({'step' if by_step else 'epoch'}):", [*lines, result])
