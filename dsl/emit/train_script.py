"""Writes train.py."""

import ast

from ..code import assign, call, expression, unless
from ..frozen import frozen
from ..plan import expressions as e
from .augment import add_augment
from .data import add_fields, add_load_data, folds_code, load_data_call
from .entry import connect, fetch_params, read_flags
from .flag_rules import add_flag_rules
from .jit_policy import MOST_STEPS_PER_CALL, cpu_steps_per_call, when_to_compile
from .model import add_model
from .objectives import add_objectives
from .rendering import Template
from .script import Script
from .training import add_train


@frozen
class _Main(Template):
    path = "script/train_main.j2"
    flags: ast.expr
    params: list[ast.stmt]
    backend: ast.expr
    seed: ast.expr
    fields: ast.expr
    load: ast.stmt
    run: ast.expr
    train: ast.expr
    self_test: ast.expr
    folds: ast.expr | None


def _run(script: Script, seed: ast.expr) -> ast.expr:
    plan, options = script.plan, {}
    if stated := plan.strategy.steps_per_execution:
        options["steps_per_call"] = script.settings.named("STEPS_PER_EXECUTION", stated)
    elif usual := unless(MOST_STEPS_PER_CALL, cpu_steps_per_call(plan)):
        options["cpu_steps_per_call"] = usual
    every = plan.log.every
    if (every.unit, every.amount.expr) != ("epochs", e.Literal(1)):
        options[f"log_{every.unit}"] = script.settings.amount(every, "LOG_")
    flags = "fold_flags" if plan.dataset.folds else "flags"
    return call("Run", *map(expression, (flags, "backend", "fields", "SPEC")), seed, **options)


def write_train(script: Script) -> None:
    plan, validation = script.plan, script.plan.dataset.validation
    seed = script.settings.named("SEED", plan.seed)
    add_fields(script)
    add_load_data(script, validation)
    augment = add_augment(script)
    add_model(script)
    add_objectives(script, plan.objectives)
    add_train(script, augment)
    splits = ["training", "validation"] if validation else ["training"]
    fields, load = script.call("make_fields"), assign(", ".join(splits), load_data_call(script, "run.fold"))
    backend, run = connect(script, when_to_compile(plan)), _run(script, seed)
    train = script.call("train", *map(ast.Name, ["run", *splits]))
    self_test = call("self_test", train.args[0], train.func, *train.args[1:])
    checks = add_flag_rules(script)
    params = [*fetch_params("flags", [*checks, backend, seed, fields, load, run, train]), *checks]
    flags = read_flags(script, "training_flags", plan.strategy.device, folds=folds_code(script))
    script.add("Main", _Main(flags, params, backend, seed, fields, load, run, train, self_test, folds_code(script)))
