"""The function that describes the inputs and outputs."""

import ast
import keyword
from dataclasses import replace

from ..plan import expressions as e
from ..plan.fields import Declaration, InputField, OutputField
from .code import call, dict_of, list_of, literal, unless
from .readers import SHAPE
from .script import Script

_LABEL_TYPES = {"label": "Label", "binary_label": "BinaryLabel", "labels": "Labels"}
_Options = dict[str, ast.expr | None]


def _setting(field: InputField | OutputField, what: str, unnamed: str) -> str:
    """The name of one of a field's settings."""
    return f"{field.name}_{what}".upper() if field.declared else unnamed


def _limit(script: Script, field: InputField | OutputField) -> ast.expr | None:
    if (limit := field.limit) is None:
        return None
    options = {"whole": unless(False, limit.whole), "warns": unless(False, limit.warns)}
    high, reaches = unless(None, limit.high), unless(None, limit.reaches)
    made = call("Limit", literal(limit.why), literal(limit.low), high, reaches=reaches, **options)
    name = _setting(field, "limit", "INPUT_LIMIT" if isinstance(field, InputField) else "TARGET_LIMIT")
    return script.settings.define(name, made)


def _stated(script: Script, declared: Declaration, *names: str) -> _Options:
    return {name: script.print(declared[name].expr) for name in names if name in declared.stated}


def _first(script: Script, declared: Declaration) -> ast.expr:
    return script.print(declared.arguments[0][1].expr)


def _column_list(script: Script, declared: Declaration) -> ast.expr:
    code = _first(script, declared)
    return list_of([code]) if isinstance(declared.arguments[0][1].value, str) else code


def _rescaling(script: Script, field: InputField | OutputField, rescale: e.Value[float] | None) -> _Options:
    def named(unnamed: str, value: e.Value[float]) -> ast.expr:
        return script.print(value.expr) if field.declared else script.settings.named(unnamed, value)

    match rescale:
        case e.Value(expr=e.Binary("/", e.Literal(1), divisor)):
            return {"divisor": named("INPUT_DIVISOR", replace(rescale, expr=divisor))}
        case e.Value(value) if value is not None:
            return {"rescale": named("RESCALE", rescale)}
    return {}


def _named_input(script: Script, field: InputField, declared: Declaration) -> ast.expr:
    first, limit = _first(script, declared), _limit(script, field)
    match field.kind:
        case "noise":
            return call("Noise", literal(field.shape))
        case "numbers":
            options = _stated(script, declared, "missing", "scale", "count")
            if declared["missing"].value == "error":
                options["missing"] = literal(None)
            return call("Numbers", _column_list(script, declared), **options, limit=limit)
        case "category":
            return call("Category", first, script.print(declared["size"].expr))
        case "one_hot":
            return call("OneHot", first)
        case "date":
            return call("Date", first, **_stated(script, declared, "parts", "format"))
        case "text":
            options = _stated(script, declared, "vocabulary", "by", "tokenizer", "revision")
            is_predicted = any(each.word == "next_token" and each.follows == field.name for each in script.plan.outputs)
            return call("Text", first, literal(field.shape[0]), **options, is_predicted=unless(False, is_predicted))
        case "audio":
            return call("Sound", first, rate=script.print(declared["rate"].expr), samples=literal(field.shape[0]))
        case "past":
            return call("Past", _column_list(script, declared), script.print(declared["steps"].expr))
    return call("Array", first, literal(field.shape), **_stated(script, declared, "dtype"), limit=limit)


def _input(script: Script, field: InputField) -> ast.expr:
    declared = field.declared
    if declared and field.kind != "image":
        return _named_input(script, field, declared)
    options = _rescaling(script, field, None if field.standardize else field.rescale)
    options |= {"standardize": unless(False, field.standardize), "missing": unless(None, field.missing)}
    options |= {"unscaled": unless(0, field.unscaled), "limit": _limit(script, field)}
    if field.kind == "array":
        return call("Input", SHAPE, **options)
    options |= {"brightest": unless(255, field.brightest), "learns_range": unless(False, field.learns_range)}
    if declared:
        return call(
            "Photo", _first(script, declared), literal(field.shape), **_stated(script, declared, "fit"), **options
        )
    return call("Pixels", SHAPE, **options, may_be_numbers=unless(False, field.may_be_numbers))


def _classes(script: Script, field: OutputField) -> ast.expr:
    declared, kind = field.declared, _LABEL_TYPES[field.kind]
    classes = literal(field.classes) if declared else ast.Name("CLASSES")
    if field.names:
        classes = script.settings.define(_setting(field, "names", "CLASS_NAMES"), literal(list(field.names)))
    options = {"names_from": unless(None, field.names_from), "one_hot": unless(False, field.one_hot)}
    options["logits"] = unless(False, field.logits)
    if not declared:
        return call(kind, classes, **options)
    if field.word == "mask":
        options |= {"column": _first(script, declared), **_stated(script, declared, "ignore")}
        stated, place = script.print(declared["classes"].expr), (literal(field.follows), literal(field.positions))
        return call("BinaryMask" if field.kind == "binary_label" else "Mask", stated, *place, **options)
    options["skips"] = unless(False, "missing" in declared.stated)
    if field.kind == "labels":
        return call(kind, classes, columns=_column_list(script, declared), **options)
    if field.positions:
        kind = "BinaryGrid" if field.kind == "binary_label" else "LabelGrid"
    options |= _stated(script, declared, "ignore") | {"along": unless(None, field.follows)}
    return call(kind, classes, unless((), field.positions), column=_first(script, declared), **options)


def _output(script: Script, field: OutputField) -> ast.expr:
    if field.is_the_input:
        return call("Reconstruction")
    if field.kind == "result":
        return call("Result", bounds=unless(None, field.bounds))
    if field.word == "next_token":
        forms = {"one_hot": literal(field.classes) if field.one_hot else None, "logits": unless(False, field.logits)}
        return call("NextToken", literal(field.follows), literal(field.positions[0]), **forms)
    if field.classes:
        return _classes(script, field)
    declared, limit = field.declared, _limit(script, field)
    if not declared:
        columns = literal(list(field.names)) if field.names else None
        return call("Number", literal(field.shape[-1] if field.shape else None), names=columns, limit=limit)
    if field.kind == "number":
        options = _stated(script, declared, "transform") | {"skips": unless(False, field.skips)}
        if field.word == "future":
            steps, options["is_flat"] = script.print(declared["steps"].expr), unless(False, len(field.shape or ()) == 1)
            return call("Future", _column_list(script, declared), steps, **options, limit=limit)
        return call("Amount", _column_list(script, declared), **options, limit=limit)
    like = call("Array", _first(script, declared), literal(field.shape))
    if field.kind == "image":
        options = _stated(script, declared, "fit") | _rescaling(script, field, declared["rescale"])
        like = call("Photo", _first(script, declared), literal(field.shape), **options)
    return call("DenseTarget", like, limit=limit)


def fields_code(script: Script) -> ast.expr:
    plan = script.plan
    script.settings.define("SHAPE", literal(plan.inputs[0].shape))
    script.settings.define("CLASSES", literal(next((each.classes for each in plan.outputs if each.classes), None)))
    fields = {field.name: _input(script, field) for field in plan.inputs}
    fields |= {field.name: _output(script, field) for field in plan.outputs}
    made = call("Fields", **fields)
    if any(keyword.iskeyword(name) or name == "__debug__" for name in fields):
        made.keywords = [ast.keyword(None, dict_of(fields))]
    if plan.fed_inputs == plan.inputs:
        return made
    return ast.Call(ast.Attribute(made, "feeding"), [literal(field.name) for field in plan.fed_inputs], [])
