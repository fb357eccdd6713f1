"""The functions that describe the fields and read the data."""

import ast

from ..plan.settings import Source, Split
from .code import assign, call, expression, literal, statement, unless
from .fields import fields_code
from .readers import SHAPE, as_new_input, given_code, read_listing, read_records, read_source, read_table
from .rows import new_rows_body, rows_code, series_code
from .script import Function, Script

FIELDS = ast.Name("fields")


def add_function(
    script: Script, name: str, parameters: str, returns: str, body: list[ast.stmt], decorator: ast.expr | None = None
) -> None:
    arguments = script.parameters(name, parameters, body)
    script.add("Data", Function(ast.Name(name), arguments, expression(returns), body, decorator))


def add_fields(script: Script) -> None:
    add_function(script, "make_fields", "", "Fields", [ast.Return(fields_code(script))])


def _encoded(script: Script, source: Source, group: str | None = None) -> ast.expr:
    data = script.plan.dataset
    if not script.plan.names_fields:
        return call("fields.encode", read_source(script, source, group))
    weights = unless(None, data.weights) if source is data.source else None
    if source.kind == "series":
        ends = {name: given_code(script, source, name) for name in ("start", "end")}
        read = call("_.read", rows_code(script, source), FIELDS, **ends, weights=weights)
        read.func = ast.Attribute(series_code(script, source), "read")
        return call("fields.encode", read)
    targets = literal("optional") if source is data.test else None
    read = call("read_fields", rows_code(script, source), FIELDS, targets, weights=weights, group=unless(None, group))
    return call("fields.encode", read)


def _strata(script: Script) -> ast.expr | None:
    outputs = script.plan.outputs
    labels = [literal(output.name) for output in outputs if output.is_one_class and not output.positions]
    pattern = "examples.y" if len(outputs) == 1 else "examples.targets[name]"
    return expression(pattern, name=labels[0]) if labels else None


def folds_code(script: Script) -> ast.expr | None:
    count = script.plan.dataset.folds
    return script.settings.define("FOLDS", literal(count)) if count else None


def _split(script: Script, split: Split) -> ast.expr:
    examples, kind = ast.Name("examples"), script.plan.dataset.source.kind
    seed = script.settings.named("SPLIT_SEED", split.seed) if split.seed else None
    if split.folds:
        which = examples, ast.Name("fold"), folds_code(script)
        if split.by == "order":
            return call("fold_in_time" if kind == "series" else "fold_in_order", *which)
        return call("fold_of_groups" if split.by else "fold_at_random", *which, strata=_strata(script), seed=seed)
    fraction = script.settings.named("VALIDATION_FRACTION", split.fraction)
    if kind in ("series", "text_file") or split.by == "order":
        return call("split_in_time" if kind == "series" else "split_tail", examples, fraction)
    if split.by:
        return call("split_groups", examples, fraction, seed=seed)
    return call("split_at_random", examples, fraction, strata=_strata(script), seed=seed)


def _finished(script: Script, examples: ast.expr) -> ast.expr:
    """A text file is cut into pieces only once its tokenizer is known."""
    return call("in_pieces", examples, FIELDS) if script.plan.dataset.source.kind == "text_file" else examples


def add_load_data(script: Script, validation: Source | Split | None) -> None:
    source = script.plan.dataset.source
    if isinstance(validation, Split):
        group = None if validation.by == "order" else validation.by
        body = [
            assign("examples", _encoded(script, source, group)),
            assign("training, validation", _split(script, validation)),
        ]
    else:
        body = [assign("training", _encoded(script, source))]
        if validation:
            body.append(assign("validation", _encoded(script, validation)))
    if script.plan.inputs[0].learns:
        body.append(statement("fields.learn(training)"))
    splits = [_finished(script, ast.Name(name)) for name in ("training", "validation")]
    body.append(ast.Return(ast.Tuple(splits) if validation else splits[0]))
    parameters = "fields: Fields" + ", fold: int = 0" * bool(isinstance(validation, Split) and validation.folds)
    add_function(script, "load_data", parameters, "tuple[Examples, Examples]" if validation else "Examples", body)


def add_load_examples(script: Script, source: Source, name: str) -> ast.Call:
    """Gives the call."""
    add_function(script, name, "fields: Fields", "Examples", [ast.Return(_finished(script, _encoded(script, source)))])
    return script.call(name, FIELDS)


def _when(test: str, result: ast.expr) -> ast.stmt:
    return ast.If(expression(test), [ast.Return(result)], [])


def _read_input_body(script: Script) -> list[ast.stmt]:
    field, path = script.plan.inputs[0], ast.Name("path")
    by_kind = {source.kind: source for source in script.plan.dataset.sources}
    if table := by_kind.get("csv"):
        return [ast.Return(read_table(script, table, path, **as_new_input(script, table)))]
    key = script.print(by_kind["npz"]["x"].expr) if "npz" in by_kind else literal("x")
    arrays = call("check_arrays", call("read_npz", path, key, guess=literal(True)), SHAPE)
    body = [_when('path.lower().endswith((".npz", ".npy"))', arrays)] if field.takes_image_files else []
    if listing := by_kind.get("image_csv"):
        body.append(
            _when(
                "has_table_ending(path)",
                read_listing(script, listing, path, **as_new_input(script, listing)),
            )
        )
    if records := by_kind.get("tfrecord"):
        body.append(_when("holds_records(path)", read_records(script, records, path, literal(None))))
    if not field.takes_image_files:
        return [*body, ast.Return(arrays)]
    if field.brightest is None:
        body.append(statement("fields.input.require_bytes()"))
    return [*body, ast.Return(call("read_images", path, SHAPE))]


def add_read_input(script: Script) -> ast.expr:
    """Gives the function that reads what is to be predicted."""
    if script.plan.names_fields:
        add_function(script, "read_input", "given: Any, fields: Fields", "Examples", new_rows_body(script))
    else:
        add_function(script, "read_input", "path: str, fields: Fields", "Examples", _read_input_body(script))
    return script.reference("read_input")


def load_data_call(script: Script, fold: str) -> ast.Call:
    return script.call("load_data", FIELDS, *[expression(fold)] * bool(script.plan.dataset.folds))
