"""The input or output `image`."""

import ast
from dataclasses import replace

from ..catalog import expects as k
from ..catalog.slots import RESCALE, Slot, Word
from ..code import Writer, call, literal, unless
from ..plan import expressions as e
from ..plan.fields import Declaration, InputField, OutputField
from ..sources import SOURCES
from .base import (
    COLUMN,
    SCORING,
    SHAPE,
    Context,
    Kind,
    Options,
    Problem,
    first,
    limit_code,
    stated,
)


def rescaling(script: Writer, field: InputField | OutputField, rescale: e.Value[float] | None) -> Options:
    def named(unnamed: str, value: e.Value[float]) -> ast.expr:
        return script.value(value) if field.declared else script.setting(unnamed, value)

    match rescale:
        case e.Value(expr=e.Binary("/", e.Literal(1), divisor)):
            return {"divisor": named("INPUT_DIVISOR", replace(rescale, expr=divisor))}
        case e.Value(value) if value is not None:
            return {"rescale": named("RESCALE", rescale)}
    return {}


def scaling(script: Writer, field: InputField) -> Options:
    """Of any array, in either form of spec."""
    options = rescaling(script, field, None if field.standardize else field.rescale)
    options |= {"standardize": unless(False, field.standardize), "limit": limit_code(script, field)}
    if field.kind == "image":
        options |= {"brightest": unless(255, field.brightest), "learns_range": unless(False, field.learns_range)}
    return options


class Image(Kind):
    word = Word(
        "input or output",
        "Pixels, from files, bytes or arrays",
        {
            "column": COLUMN,
            "shape": SHAPE,
            "rescale": RESCALE,
            "standardize": Slot(k.FLAG | k.NONE, False),
            "fit": Slot(k.one_of("stretch", "crop", "pad"), "stretch"),
            **SCORING,
        },
    )
    files, takes_patterns, may_stream = "images", True, True

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        shape = declared["shape"].value
        if len(shape) != 2 and shape[2:] not in ((1,), (3,), (4,)):
            return "shape", "an image's shape is (height, width), or that with 1, 3 or 4 channels", "or use `array`"
        if role == "output" and declared["standardize"].value:
            return "standardize", "a target image can't be standardized", "use `rescale`"
        return None

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        source, rescale = context.data.source, declared["rescale"]
        return InputField(
            name,
            "image",
            tuple(declared["shape"].value),
            rescale=None if rescale.value is None else rescale,
            standardize=bool(declared["standardize"].value),
            brightest=SOURCES[source.kind].brightest(source),
            declared=declared,
        )

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        return replace(output, shape=tuple(declared["shape"].value))

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "fit") | scaling(script, field)
        options["from_arrays"] = unless(False, script.plan.dataset.source.holds_arrays)
        return call("Photo", first(script, declared), literal(field.shape), **options)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "fit") | rescaling(script, field, declared["rescale"])
        like = call("Photo", first(script, declared), literal(field.shape), **options)
        return call("DenseTarget", like, limit=limit_code(script, field))
