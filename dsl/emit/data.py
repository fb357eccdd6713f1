"""The functions that describe the fields and read the data."""

import ast
from dataclasses import replace

from ..plan import expressions as e
from ..plan.fields import Limit
from ..plan.settings import Source, Split
from .code import assign, call, expression, literal, mentions, statement, unless
from .readers import SHAPE, as_new_input, read_listing, read_records, read_source, read_table
from .script import Function, Script

FIELDS = ast.Name("fields")
_LABEL_TYPES = {"label": "Label", "binary_label": "BinaryLabel", "labels": "Labels"}


def add_function(
    script: Script, name: str, parameters: str, returns: str, body: list[ast.stmt], decorator: ast.expr | None = None
) -> None:
    arguments = script.parameters(name, parameters, body)
    script.add("Data", Function(ast.Name(name), arguments, expression(returns), body, decorator))


def _limit(script: Script, name: str, limit: Limit | None) -> ast.expr | None:
    if limit is None:
        return None
    options = {"whole": unless(False, limit.whole), "warns": unless(False, limit.warns)}
    made = call(
        "Limit",
        literal(limit.why),
        literal(limit.low),
        unless(None, limit.high),
        reaches=unless(None, limit.reaches),
        **options,
    )
    return script.settings.define(name, made)


def _input_field(script: Script) -> ast.expr:
    field, named = script.plan.input, script.settings.named
    options: dict[str, ast.expr | None] = {}
    match field.rescale:
        case e.Value(expr=e.Binary("/", e.Literal(1), divisor)) as rescale if not field.standardize:
            options["divisor"] = named("INPUT_DIVISOR", replace(rescale, expr=divisor))
        case e.Value() as rescale if not field.standardize:
            options["rescale"] = named("RESCALE", rescale)
    options |= {"standardize": unless(False, field.standardize), "missing": unless(None, field.missing)}
    options |= {"unscaled": unless(0, field.unscaled), "limit": _limit(script, "INPUT_LIMIT", field.limit)}
    if field.kind == "array":
        return call("Input", SHAPE, **options)
    options |= {"brightest": unless(255, field.brightest), "learns_range": unless(False, field.learns_range)}
    return call("Pixels", SHAPE, **options, may_be_numbers=unless(False, field.may_be_numbers))


def _output_field(script: Script) -> ast.expr:
    field = script.plan.output
    if field.kind == "reconstruction":
        return call("Reconstruction")
    if field.kind == "number":
        width = field.shape[-1] if field.shape else None
        columns = literal(list(field.names)) if field.names else None
        return call("Number", literal(width), names=columns, limit=_limit(script, "TARGET_LIMIT", field.limit))
    names = field.names and script.settings.define("CLASS_NAMES", literal(list(field.names)))
    return call(
        _LABEL_TYPES[field.kind],
        names or ast.Name("CLASSES"),
        names_from=unless(None, field.names_from),
        one_hot=unless(False, field.one_hot),
        logits=unless(False, field.logits),
    )


def add_fields(script: Script) -> None:
    script.settings.define("SHAPE", literal(script.plan.input.shape))
    script.settings.define("CLASSES", literal(script.plan.output.classes))
    made = call("Fields", input=_input_field(script), output=_output_field(script))
    add_function(script, "make_fields", "", "Fields", [ast.Return(made)])


def _encoded(script: Script, source: Source, group: str | None = None) -> ast.expr:
    return call("fields.encode", read_source(script, source, group))


def _split(script: Script, split: Split) -> ast.expr:
    examples, fraction = ast.Name("examples"), script.settings.named("VALIDATION_FRACTION", split.fraction)
    if split.by:
        return call("split_tail" if split.by == "order" else "split_groups", examples, fraction)
    strata = expression("examples.y") if script.plan.output.is_one_class else None
    return call("split_at_random", examples, fraction, strata=strata)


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
    if script.plan.input.learns:
        body.append(statement("fields.learn(training)"))
    body.append(statement("return training, validation" if validation else "return training"))
    add_function(script, "load_data", "fields: Fields", "tuple[Examples, Examples]" if validation else "Examples", body)


def add_load_examples(script: Script, source: Source) -> None:
    add_function(script, "load_examples", "fields: Fields", "Examples", [ast.Return(_encoded(script, source))])


def _when(test: str, result: ast.expr) -> ast.stmt:
    return ast.If(expression(test), [ast.Return(result)], [])


def _read_input_body(script: Script) -> list[ast.stmt]:
    field, path = script.plan.input, ast.Name("path")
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


def add_read_input(script: Script) -> ast.Call:
    """Gives the call that reads `--input`."""
    body = _read_input_body(script)
    needs_fields = mentions(FIELDS.id, body)
    add_function(script, "read_input", "path: str, fields: Fields" if needs_fields else "path: str", "Examples", body)
    return script.call("read_input", expression("flags.input"), *[FIELDS] * needs_fields)
