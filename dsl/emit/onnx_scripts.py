"""Writes to_onnx.py, and the code of a service."""

import ast
from dataclasses import replace

from ..code import assign, call, expression, literal, statement, unless
from ..plan.plan import Plan
from .data import add_fields, add_function
from .entry import default_params, fetch_params
from .infer_script import load_model_code
from .model import add_model
from .new_input import requested_rows_body
from .script import Function, Script


def for_converting(plan: Plan) -> Plan:
    """One run's model alone, on TensorFlow, whose graphs are those that convert."""
    strategy = replace(
        plan.strategy, backend="tensorflow", device="cpu", replicas=None, sharding="none", precision="float32"
    )
    return replace(plan, strategy=strategy)


def write_converter(script: Script) -> None:
    add_fields(script)
    add_model(script)
    fields, model = script.call("make_fields"), load_model_code(script)
    body = [
        assign("run", call("run_to_convert", expression("argv[0]"), ast.Name("SPEC"), default_params(script))),
        *fetch_params("run", [fields, model]),
        statement("backend = TensorFlow.connect(run.flags)"),
        statement("convert_to_onnx(run, backend, model, fields)", model=model, fields=fields),
    ]
    parameters = script.parameters("main", "argv: list[str]", [])
    script.add("Main", Function(ast.Name("main"), parameters, literal(None), body, expression("exit_on_error()")))


def _whole_inputs(plan: Plan) -> dict[str, ast.expr | None]:
    """Those whose cell is a file's content, and those whose cell is an array."""
    found: dict[str, list[str]] = {"files": [], "arrays": []}
    for field in plan.fed_inputs:
        if field.takes_image_files or (field.declared and field.declared.word in ("image", "audio")):
            found["files"].append(field.name)
        elif field.declared.word == "array" if field.declared else plan.dataset.source.kind != "csv":
            found["arrays"].append(field.name)
    return {kind: unless([], names) for kind, names in found.items()}


def write_predictor(script: Script) -> None:
    plan = script.plan
    add_fields(script, plan.infer.shown_columns)
    add_function(script, "read_input", "given: Any, fields: Fields", "Examples", requested_rows_body(script))
    columns = script.settings.define("COLUMNS", literal(dict(plan.infer.columns)))
    parts = ast.Name("folder"), script.call("make_fields"), script.reference("read_input"), columns
    served = call("Served", *parts, **_whole_inputs(plan))
    body = [statement("folder = ServiceFolder(Path(__file__).parent)"), *fetch_params("folder", [served])]
    parameters = script.parameters("load", "", [])
    script.add("Main", Function(ast.Name("load"), parameters, ast.Name("Served"), [*body, ast.Return(served)]))
