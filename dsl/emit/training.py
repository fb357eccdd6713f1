"""The function `train`: batches, the model, and each phase's `compile` and loop."""

import ast

from ..code import Noted, assign, call, comments, expression, list_of, literal, statement, unless
from ..frozen import frozen
from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.reach import applied_at_two_depths
from ..plan.settings import Batch, Phase, Source
from .compiling import decay_code, loss_code, loss_weights_code, metrics_code, optimizer_code, schedule_code
from .listeners import phase_listeners, run_listeners
from .model import custom_objects
from .objectives import may_accumulate, update_code
from .rendering import Template
from .script import Script
from .streams import crops_code

_MODEL, _BATCHES, _DECAY = ast.Name("model"), ast.Name("batches"), ast.Name("decay")


@frozen
class _Phase:
    before: list[ast.stmt]
    arguments: list[tuple[ast.Name, Noted]]  # of `compile`
    updates: list[Noted]  # where objectives take the place of its loss and optimizer
    loop: ast.stmt

    @property
    def code(self) -> list[ast.AST]:
        return [*self.before, *(each.code for each in (*dict(self.arguments).values(), *self.updates)), self.loop]


@frozen
class _Train(Template):
    path = "training/train.j2"
    parameters: ast.arguments
    opening: list[ast.stmt]
    build_model: ast.expr  # in the first phase's scope
    downloads: bool
    summary: bool
    phases: list[_Phase]
    ending: list[ast.stmt]


@frozen
class _CustomLoop(Template):
    path = "training/custom_loop.j2"
    has_tape: bool
    validates: bool
    takes_turns: bool


def batch_size(script: Script, batch: Batch, name: str, replicas: str) -> ast.expr:
    if not batch.per_replica:
        return script.settings.named(name, batch.size)
    return expression(f"size * {replicas}", size=script.settings.named(f"{name}_PER_REPLICA", batch.size))


def _cache(plan: Plan, source: Source) -> ast.expr | None:
    return (
        unless(False, plan.dataset.cache) if source.is_streamed or (plan.names_fields and not source.is_fed) else None
    )


def _batches(script: Script, augment: ast.expr | None) -> list[ast.stmt]:
    plan, data = script.plan, script.plan.dataset
    keeps_last = data.last_batch == "keep"
    trains_statistics = plan.graph.has("batch_norm") and any(phase.batch_norm != "frozen" for phase in plan.phases)
    size = batch_size(script, data.batch, "BATCH_SIZE", "run.replicas")
    training = call(
        "run.train_batches",
        ast.Name("training"),
        size,
        augment,
        shuffle=unless(True, data.shuffle),
        keep_last=unless(False, keeps_last),
        has_batch_norm=unless(False, keeps_last and trains_statistics),
        cache=_cache(plan, data.source),
        crops=crops_code(script),
    )
    if not data.validation:
        return [assign("batches", training)]
    if data.validation_batch:
        size = batch_size(script, data.validation_batch, "VALIDATION_BATCH_SIZE", "run.replicas")
    cache = _cache(plan, data.validation if isinstance(data.validation, Source) else data.source)
    held_out = call("run.eval_batches", ast.Name("validation"), size, cache=cache)
    return [assign("batches", training), assign("held_out", held_out)]


def _class_weights(script: Script, phase: Phase) -> ast.expr | None:
    if phase.class_weights == "balanced":
        return expression("balanced_weights(training, CLASSES)")
    return script.print(phase.class_weights.expr) if isinstance(phase.class_weights, e.Value) else None


def _prefix(plan: Plan, phase: Phase) -> str:
    """Of the names of a phase's settings."""
    return f"{phase.name}_".upper() if len(plan.phases) > 1 else ""


def _takes_turns(plan: Plan, phase: Phase) -> bool:
    """In a custom loop: whether the criterion applies the model, and the step does not."""
    return bool(phase.updates) or plan.is_language_model


def _loop(script: Script, phase: Phase, callbacks: ast.expr | None) -> ast.stmt:
    plan = script.plan
    length, in_epochs = script.settings.amount(phase.length, _prefix(plan, phase)), phase.length.unit == "epochs"
    options = {
        "validation_data": ast.Name("held_out") if plan.dataset.validation else None,
        "epochs" if in_epochs else "steps": length,
        "class_weight": _class_weights(script, phase),
        "callbacks": callbacks,
        "freeze": unless([], list(phase.freeze)),
        "freeze_batch_norm": unless(False, phase.batch_norm == "frozen"),
        "accumulator": ast.Name("Accumulation") if any(map(may_accumulate, phase.updates or [phase])) else None,
    }
    if phase.loop == "fit":
        return ast.Expr(call("run.fit", _MODEL, _BATCHES, **options))
    function = "take_turns(loop)" if _takes_turns(plan, phase) else "train_epochs(model, loop)"
    return statement(f"with context as loop: {function}", context=call("run.loop", _MODEL, _BATCHES, **options))


def _updates(script: Script, phase: Phase, prefix: str) -> list[Noted]:
    found = []
    for update in phase.updates:
        own = prefix + f"{update.trains[0]}_".upper() * (len(phase.updates) > 1)
        rate = script.settings.named(f"{own}LEARNING_RATE", update.learning_rate)
        rate = schedule_code(script, phase.schedule, rate, _DECAY) if phase.schedule else rate
        optimizer = optimizer_code(script, update, own, rate, bool(phase.schedule))
        found.append(Noted(update_code(script, update, optimizer), comments(update.optimizer.comments)))
    return found


def _phase(script: Script, phase: Phase, shared_listeners: list[ast.expr]) -> _Phase:
    prefix, arguments = _prefix(script.plan, phase), {}
    steps = script.settings.steps(phase.length, prefix)
    rate = None if phase.updates else script.settings.named(f"{prefix}LEARNING_RATE", phase.learning_rate)
    before = comments([f"Phase {phase.name}"] if prefix else [])
    callbacks = [*phase_listeners(script, phase), *shared_listeners]
    if phase.schedule:
        before.append(assign("decay", decay_code(script, phase.schedule, steps)))
        callbacks += [_DECAY] * bool(phase.schedule.patience)
    if rate and phase.schedule:
        before.append(assign("schedule", schedule_code(script, phase.schedule, rate, _DECAY)))
        rate = ast.Name("schedule")
    callbacks += [script.print(callback.expr) for callback in phase.callbacks]
    listed: ast.expr | None = list_of(callbacks) if callbacks else None
    match callbacks:
        case [ast.Starred(value=only)]:
            listed = only
    if rate:
        optimizer = optimizer_code(script, phase, prefix, rate, bool(phase.schedule))
        arguments["optimizer"] = Noted(optimizer, comments(phase.optimizer.comments))
        arguments["loss"] = Noted(loss_code(script, phase), comments(phase.loss.comments))
        arguments |= {"loss_weights": Noted(weights, [])} if (weights := loss_weights_code(script)) else {}
    arguments |= {"metrics": Noted(metrics_code(script, phase.metrics), [])} if phase.metrics else {}
    named = [(ast.Name(name), argument) for name, argument in arguments.items()]
    return _Phase(before, named, _updates(script, phase, prefix), _loop(script, phase, listed))


def add_train(script: Script, augment: ast.expr | None) -> None:
    plan, validates = script.plan, script.plan.dataset.validation is not None
    opening, build_model = _batches(script, augment), script.call("build_model")
    listeners = run_listeners(script)
    if len(plan.phases) > 1:
        names: list[ast.expr | None] = [literal(phase.name) for phase in plan.phases]
        steps = [script.settings.steps(phase.length, _prefix(plan, phase)) for phase in plan.phases]
        opening.append(ast.Expr(call("run.expect_phases", ast.Dict(names, steps))))
        if listeners:
            opening.append(assign("listeners", list_of(listeners)))
            listeners = [ast.Starred(ast.Name("listeners"))]
    phases = [_phase(script, phase, listeners) for phase in plan.phases]
    ending: list[ast.stmt] = []
    if plan.save.model:
        file = script.settings.define("MODEL_FILE", literal(plan.save.model))
        ending.append(
            ast.Expr(
                call(
                    "run.save",
                    _MODEL,
                    file,
                    custom_objects=custom_objects(script),
                    loads_whole=unless(True, not applied_at_two_depths(plan.graph)),
                )
            )
        )
    for takes_turns in dict.fromkeys(_takes_turns(plan, phase) for phase in plan.phases if phase.loop == "custom"):
        script.add("Training", _CustomLoop(plan.strategy.backend == "tensorflow", validates, takes_turns))
    code = [*opening, build_model, *(node for phase in phases for node in phase.code)]
    parameters = script.parameters("train", "run: Run, training: Examples" + ", validation: Examples" * validates, code)
    downloads = script.downloads and any(isinstance(part, e.Application) for part in e.walk(plan.program))
    script.add("Training", _Train(parameters, opening, build_model, downloads, plan.log.summary, phases, ending))
