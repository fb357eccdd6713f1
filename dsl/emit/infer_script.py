"""Writes infer.py."""

import ast
from dataclasses import dataclass

from ..plan.settings import Source, Split
from .code import assign, call, expression, list_of, literal, statement, unless
from .data import FIELDS, add_fields, add_load_data, add_load_examples, add_read_input
from .entry import connect, default_params, fetch_params, read_flags
from .model import add_model, custom_objects
from .objectives import loss_code, metrics_code
from .rendering import Template
from .script import Script
from .training import batch_size


@dataclass(frozen=True)
class _Report(Template):
    path = "script/report.j2"
    parameters: ast.arguments
    loss: ast.expr
    metrics: ast.expr
    confusion: bool


@dataclass(frozen=True)
class _Main(Template):
    path = "script/infer_main.j2"
    flags: ast.expr
    run: ast.expr
    params: list[ast.stmt]
    backend: ast.expr
    model: ast.expr
    data: list[ast.stmt]
    batch_size: ast.expr
    results: list[ast.stmt]


def _scored_source(script: Script) -> Source | Split | None:
    on = script.plan.infer.on
    return getattr(script.plan.dataset, on) if on else None


def _add_data(script: Script) -> list[ast.stmt]:
    """Gives the lines of `main` that make `fields` and `examples`."""
    plan, source = script.plan, _scored_source(script)
    learns = plan.input.learns or plan.output.names_from is not None
    add_fields(script)
    lines = [assign("fields", script.call("make_fields"))]
    if learns or isinstance(source, Split):
        split = plan.dataset.validation
        add_load_data(script, split if isinstance(split, Split) else None)
    if learns:
        lines.append(statement("if not run.teach(fields): load", load=script.call("load_data", FIELDS)))
    if isinstance(source, Source):
        add_load_examples(script, source)
    new = call("run.checked", add_read_input(script), FIELDS)
    if source is None:
        return [*lines, assign("examples", new)]
    if isinstance(source, Source):
        own = script.call("load_examples", FIELDS)
    else:
        own = call("run.held_out", ast.Starred(script.call("load_data", FIELDS)))
    return [*lines, ast.If(expression("flags.input"), [assign("examples", new)], [assign("examples", own)])]


def _add_report(script: Script) -> ast.expr | None:
    """Gives the call, if there is anything to compare predictions with."""
    plan, source = script.plan, _scored_source(script)
    if source is None or not (isinstance(source, Split) or source.labelled or plan.output.is_the_input):
        return None
    loss, mean = loss_code(script, plan.phases[-1]), expression('keras.metrics.Mean(name="loss")')
    metrics = list_of([mean if plan.infer.report_loss else None, *metrics_code(script, plan.infer.report)])
    parameters = script.parameters("report", "run: StoredRun, predictor: Predictor", [loss, metrics])
    script.add("Main", _Report(parameters, loss, metrics, plan.infer.confusion))
    return script.call("report", ast.Name("run"), ast.Name("predictor"))


def _results(script: Script, report: ast.expr | None) -> list[ast.stmt]:
    infer = script.plan.infer
    path = expression('run.path("predictions.csv")')
    if infer.output and isinstance(infer.output.value, str):
        path = script.settings.named("OUTPUT", infer.output)
    columns = script.settings.define("COLUMNS", literal(dict(infer.columns)))
    tables = [script.print(source["path"].expr) for source in script.plan.dataset.sources if source.is_table]
    output = expression("flags.output or path", path=path)
    write: ast.stmt = ast.Expr(call("predictor.write", output, columns, spare=list_of(tables) if tables else None))
    if report is None:
        return [write]
    if not infer.output:
        write = ast.If(expression("flags.input or flags.output"), [write], [])
    return [statement("if not flags.input: report", report=report), write]


def _load_model(script: Script) -> ast.expr:
    plan = script.plan
    # Loaded whole, a subclass from an older file would be made with the default params.
    always_builds = unless(False, plan.program.style == "subclass" and script.takes_params("build_model"))
    options = {"custom_objects": custom_objects(script), "always_builds": always_builds}
    return call("run.load_model", script.reference("build_model"), **options)


def write_infer(script: Script) -> None:
    plan, dataset = script.plan, script.plan.dataset
    data = _add_data(script)
    size = batch_size(script, dataset.validation_batch or dataset.batch, "BATCH_SIZE", "backend.replicas")
    add_model(script)
    model, backend = _load_model(script), connect(script)
    results = _results(script, _add_report(script))
    device = "auto" if plan.strategy.device == "multi_worker" else plan.strategy.device
    flags = read_flags(script, "inference_flags", device, needs_input=unless(False, plan.infer.on is None))
    run = call("StoredRun", ast.Name("flags"), ast.Name("SPEC"), default_params(script))
    params = fetch_params("run", [backend, model, size, *data, *results])
    script.add("Main", _Main(flags, run, params, backend, model, data, size, results))
