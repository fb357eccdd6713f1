"""The functions that describe the fields and read the data."""

import ast
from collections.abc import Sequence

from ..code import assign, call, expression, literal, statement, unless
from ..plan.settings import Source, Split
from ..sources import SOURCES, places_to_keep_apart
from ..sources.base import given_code
from ..sources.series import series_code
from .fields import fields_code
from .new_input import file_kinds, new_input_body, other_columns
from .script import Function, Script
from .streams import split_stream_code, stream_code

FIELDS = ast.Name("fields")


def add_function(
    script: Script, name: str, parameters: str, returns: str, body: list[ast.stmt], decorator: ast.expr | None = None
) -> None:
    arguments = script.parameters(name, parameters, body)
    script.add("Data", Function(ast.Name(name), arguments, expression(returns), body, decorator))


def add_fields(script: Script, shown: Sequence[str] = ()) -> None:
    add_function(script, "make_fields", "", "Fields", [ast.Return(fields_code(script, shown))])


def _encoded(script: Script, source: Source, group: str | None = None) -> ast.expr:
    """`group` is the column that a split must keep whole."""
    plan, data = script.plan, script.plan.dataset
    if source.is_fed:
        return stream_code(script, source)
    rows = SOURCES[source.kind].rows(source, script, file_kinds(plan))
    weights = unless(None, data.weights) if source is data.source else None
    if source.kind == "series":
        ends = {name: given_code(script, source, name) for name in ("start", "end")}
        read = call("_.read", rows, FIELDS, **ends, weights=weights)
        read.func = ast.Attribute(series_code(script, source), "read")
        return call("fields.encode", read)
    may_lack = plan.names_fields and source is data.test
    is_unlabelled = not source.labelled and plan.outputs[0].has_labels
    targets = literal("optional") if may_lack else literal("unread") if is_unlabelled else None
    options = {"weights": weights, "group": unless(None, group), "columns": other_columns(plan, source)}
    return call("fields.encode", call("read_fields", rows, FIELDS, targets, **options))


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
    test = script.plan.dataset.test
    seed = script.settings.named("TEST_SEED" if split is test else "SPLIT_SEED", split.seed) if split.seed else None
    if split.folds:
        which = examples, ast.Name("fold"), folds_code(script)
        if split.by == "order":
            return call("fold_in_time" if kind == "series" else "fold_in_order", *which)
        return call("fold_of_groups" if split.by else "fold_at_random", *which, strata=_strata(script), seed=seed)
    fraction = script.settings.named("TEST_FRACTION" if split is test else "VALIDATION_FRACTION", split.fraction)
    if isinstance(test, Split) and split is not test:  # both are shares of the whole source
        taken = script.settings.named("TEST_FRACTION", test.fraction)
        fraction = expression("fraction / (1 - taken)", fraction=fraction, taken=taken)
    if kind == "series":
        return call("split_in_time", examples, fraction)
    if split.by == "order" or SOURCES[kind].is_ordered:
        return call("split_off_tail" if split is test else "split_tail", examples, fraction)
    if split.by:
        return call("split_groups", examples, fraction, seed=seed)
    return call("split_at_random", examples, fraction, strata=_strata(script), seed=seed)


def _finished(script: Script, examples: ast.expr, is_training: bool = False) -> ast.expr:
    """Text is cut into pieces or packed only once its tokenizer is known."""
    data = script.plan.dataset
    if script.plan.is_language_model and any(
        source.is_fed for source in ([data.source] if is_training else data.sources)
    ):
        return call("as_token_stream", examples, FIELDS) if is_training else call("held_whole", examples)
    return call("in_pieces", examples, FIELDS) if script.plan.dataset.source.kind == "text_file" else examples


def _add_split_off_test(script: Script, test: Split) -> ast.expr:
    """Gives the call. A table has one column of groups, which serves both splits."""
    data = script.plan.dataset
    named = [split.by for split in (data.validation, test) if isinstance(split, Split) and split.by]
    group = next((by for by in named if by != "order"), test.by)
    read = _encoded(script, data.source, None if SOURCES[data.source.kind].is_ordered else group)
    body = [assign("examples", read), ast.Return(_split(script, test))]
    add_function(script, "split_off_test", "fields: Fields", "tuple[Examples, Examples]", body)
    return script.call("split_off_test", FIELDS)


def add_load_data(script: Script, validation: Source | Split | None) -> None:
    source, test = script.plan.dataset.source, script.plan.dataset.test

    def read(name: str, group: str | None = None) -> ast.stmt:
        if isinstance(test, Split):
            return assign(f"{name}, _", _add_split_off_test(script, test))
        return assign(name, _encoded(script, source, group))

    if isinstance(validation, Split) and source.is_fed:
        body = [assign("training, validation", split_stream_code(script, validation))]
    elif isinstance(validation, Split):
        group = None if SOURCES[source.kind].is_ordered else validation.by
        body = [
            read("examples", group),
            assign("training, validation", _split(script, validation)),
        ]
    else:
        body = [read("training")]
        if validation:
            body.append(assign("validation", _encoded(script, validation)))
    for paths in places_to_keep_apart(script.plan.dataset):
        given = list(map(script.value, paths))
        apart = call("require_shards_apart", *given) if source.is_fed else call("require_apart", FIELDS, *given)
        body.insert(0, ast.Expr(apart))
    if script.plan.inputs[0].learns:
        body.append(statement("fields.learn(training)"))
    splits = [_finished(script, ast.Name(name), name == "training") for name in ("training", "validation")]
    body.append(ast.Return(ast.Tuple(splits) if validation else splits[0]))
    parameters = "fields: Fields" + ", fold: int = 0" * bool(isinstance(validation, Split) and validation.folds)
    add_function(script, "load_data", parameters, "tuple[Examples, Examples]" if validation else "Examples", body)


def add_load_examples(script: Script, source: Source | Split, name: str) -> ast.Call:
    """Gives the call. A split is the test's, and comes after `add_load_data`."""
    if isinstance(source, Split):
        examples = expression("both[1]", both=script.call("split_off_test", FIELDS))
    else:
        examples = _encoded(script, source)
    add_function(script, name, "fields: Fields", "Examples", [ast.Return(_finished(script, examples))])
    return script.call(name, FIELDS)


def add_read_input(script: Script) -> ast.expr:
    """Gives the function that reads what is to be predicted."""
    add_function(script, "read_input", "given: Any, fields: Fields", "Examples", new_input_body(script))
    return script.reference("read_input")


def load_data_call(script: Script, fold: str) -> ast.Call:
    return script.call("load_data", FIELDS, *[expression(fold)] * bool(script.plan.dataset.folds))
