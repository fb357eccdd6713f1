"""The function that describes the inputs and outputs."""

import ast
import keyword
from collections.abc import Sequence

from ..code import call, dict_of, literal
from ..kinds import KINDS
from ..kinds.unnamed import unnamed_input_code, unnamed_output_code
from ..plan.fields import InputField, OutputField
from .script import Script


def _input(script: Script, field: InputField) -> ast.expr:
    if not field.declared:
        return unnamed_input_code(field, script)
    return KINDS[field.declared.word].input_code(field, field.declared, script)


def _output(script: Script, field: OutputField) -> ast.expr:
    if not field.declared:
        return unnamed_output_code(field, script)
    return KINDS[field.declared.word].output_code(field, field.declared, script)


def fields_code(script: Script, shown: Sequence[str] = ()) -> ast.expr:
    plan = script.plan
    script.settings.define("SHAPE", literal(plan.inputs[0].shape))
    script.settings.define("CLASSES", literal(next((each.classes for each in plan.outputs if each.classes), None)))
    fields = {field.name: _input(script, field) for field in plan.inputs}
    fields |= {field.name: _output(script, field) for field in plan.outputs}
    made = call("LanguageFields" if plan.is_language_model else "Fields", **fields)
    if any(keyword.iskeyword(name) or name == "__debug__" for name in fields):
        made.keywords = [ast.keyword(None, dict_of(fields))]
    if shown:
        made = ast.Call(ast.Attribute(made, "showing"), list(map(literal, shown)), [])
    if plan.fed_inputs == plan.inputs:
        return made
    return ast.Call(ast.Attribute(made, "feeding"), [literal(field.name) for field in plan.fed_inputs], [])
