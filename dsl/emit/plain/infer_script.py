"""Writes infer.py."""

import ast

from ...code import assign, expression, literal, statement
from ...plan import expressions as e
from ...plan.fingerprint import plain_fingerprint
from ...plan.settings import Source, Split
from ..model import add_model
from ..rendering import Line, rendered
from . import data
from .facts import checks_weights, has_fixed_data, is_cramped
from .predictions import writing
from .report import reporting, scoring_aloud
from .script import PlainScript, avoiding_faulty_kernels, block, macro, needs, refusal


def _loading(script: PlainScript) -> list[Line]:
    """A saved model says all that it is, but for the classes that the script itself defines."""
    plan = script.plan
    file = "best.weights.h5" if plan.infer.weights == "best" else plan.save.model
    has_own_layers = any(isinstance(part, e.HelperCall) for part in e.walk(plan.program))
    is_subclass = plan.program.style == "subclass"
    # A subclass makes its layers anew, which needs what `build_model` gives it.
    needs_builder = is_subclass and (plan.strategy.precision != "float32" or script.print.is_late(plan.program))
    if is_subclass or has_own_layers or not plan.save.model:
        add_model(script)
    if plan.save.model and not (has_own_layers or needs_builder):
        if is_subclass:
            script.drop("build_model")
        if is_cramped(plan):
            script.unregister()
            return [macro("cramped.load_model")]
        return [macro("infer.load_model", model_file=literal(plan.save.model), weights_file=literal(file))]
    lines: list[Line] = [assign("model", script.call("build_model"))]
    if file:
        return [*lines, statement("model.load_weights(args.weights or args.run / file)", file=literal(file))]
    lacking = refusal("not args.weights", '"The spec saves no weights: pass --weights."')
    return [lacking, *lines, statement("model.load_weights(args.weights)")]


def _held_out(script: PlainScript, source: Source | Split) -> list[Line]:
    """Lines that name `x` and `y`, and `ids` unless those are the positions."""
    plan, is_streamed = script.plan, script.plan.dataset.source.is_streamed
    names = "x, y, ids" if is_streamed else "x, y"
    if isinstance(source, Source):
        return [assign(names, data.reading(script, source))]
    lines: list[Line] = [assign(names, data.reading(script, plan.dataset.source)), data.held_rows(script, source)]
    if not has_fixed_data(plan):
        parts = (expression(f"{name}[{rows}]") for rows in ("~is_held", "is_held") for name in "xy")
        message = '"The data or its split has changed, so these rows may have been trained on."'
        lines.append(
            refusal('run and run["fingerprint"].get("examples") != now', message, now=data.checksum(script, *parts))
        )
    ids = "ids[is_held]" if is_streamed else "np.flatnonzero(is_held)"
    return [*lines, statement(f"x, y, ids = x[is_held], y[is_held], {ids}")]


def _image_files(script: PlainScript) -> Line:
    plan, body = script.plan, []
    data.add_read_image(script)
    if plan.dataset.source.kind == "tfrecord":
        data.add_tfrecord(script)
        like = plan.dataset.test if isinstance(plan.dataset.test, Source) else plan.dataset.source
        image, name = (script.print(like[argument].expr) for argument in ("image", "id"))
        records = script.call("load_tfrecord", expression("str(path)"), image, literal(None), name)
        test = "if not path.is_dir() and path.suffix.lower() not in Image.registered_extensions():"
        body.append(block(test, [assign("x, _, ids", records), statement("return x, ids")]))
    script.define("Data", block("def read_input(path):", [*body, macro("infer.image_files")]))
    return assign("x, ids", script.call("read_input", expression("args.input")))


def _new_input(script: PlainScript) -> list[Line]:
    """It has the form that the training set has."""
    source, field = script.plan.dataset.source, script.plan.inputs[0]
    arrays: list[Line] = [statement("x = np.load(args.input)"), macro("infer.pick_array")]
    if source.is_streamed:
        lines = [_image_files(script)]
    elif source.kind == "npz":
        lines = [*arrays, assign("x", data.checked_inputs(script, ast.Name("x"), "args.input"))]
    else:
        check = macro("infer.check_pixels", top=literal(field.brightest), adds_axis=field.shape[2:] == (1,))
        lines = [*arrays, check]
    return [*lines, *data.limit_checks(script, "x", None, expression("args.input"))]


def _predicting(script: PlainScript) -> list[Line]:
    """Lines that name `outputs`, and for an autoencoder `y`."""
    plan = script.plan
    size = script.print((plan.dataset.validation_batch or plan.dataset.batch).size.expr)
    is_the_input = plan.outputs[0].is_the_input
    if not plan.dataset.source.is_streamed:
        inputs = data.scaled(script, ast.Name("x"), in_graph=False)
        x = ast.Name("y") if is_the_input else inputs
        predict = statement("outputs = model.predict(x, batch_size=size, verbose=0)", x=x, size=size)
        return [*[assign("y", inputs)] * is_the_input, predict]
    inputs = data.scaled(script, data.decoded(plan, expression("x[start : start + size]", size=size)), in_graph=False)
    batches = "inputs for start in range(0, len(x), size)"
    return [
        statement(f"batches = [{batches}]" if is_the_input else f"batches = ({batches})", inputs=inputs, size=size),
        statement("outputs = np.concatenate([model.predict_on_batch(batch) for batch in batches])"),
        *[statement("y = np.concatenate(batches)")] * is_the_input,
    ]


def _examples(script: PlainScript, source: Source | Split) -> list[Line]:
    """The new input if there is any, and else the held-out set."""
    plan = script.plan
    if is_cramped(plan) and isinstance(source, Source):
        name, split = source["name"].value, source["split"].value
        stored = {"file": literal(f"{name}.npz"), "arrays": literal((f"x_{split}", f"y_{split}"))}
        fetched = {"dataset": expression(f"keras.datasets.{name}"), "index": literal(int(split == "test"))}
        return [macro("cramped.examples", **stored, **fetched, picking=macro("infer.pick_array"))]
    if has_fixed_data(plan) and isinstance(source, Source):  # which passes the input's checks
        choice = statement(
            "x, y = (np.load(args.input), None) if args.input else own", own=data.reading(script, source)
        )
        return [choice, *_new_input(script)[1:]]
    needs_ids = isinstance(source, Split) and not plan.dataset.source.is_streamed
    new = [*_new_input(script), *[statement("ids = range(len(x))")] * needs_ids]
    own = [*_held_out(script, source), *data.limit_checks(script, "x", None, literal(f"the {plan.infer.on} set"))]
    return [block("if args.input:", new, otherwise=own)]


def _results(script: PlainScript) -> list[Line]:
    plan, infer = script.plan, script.plan.infer
    is_streamed = plan.dataset.source.is_streamed
    if infer.on is None:
        return [*_new_input(script), *_predicting(script), *writing(script, has_ids=is_streamed)]
    source = getattr(plan.dataset, infer.on)
    lines: list[Line] = []
    if infer.also_on_validation and plan.dataset.validation:
        scoring = [*_held_out(script, plan.dataset.validation), *_predicting(script), *reporting(script)]
        lines.append(block("if not args.input:", scoring))
    is_split = isinstance(source, Split)
    lines += [*_examples(script, source), *_predicting(script)]
    write = writing(script, has_ids=is_streamed or is_split)
    if not (is_split or source.labelled or plan.outputs[0].is_the_input):
        return [*lines, *write]
    if is_cramped(plan):
        lines += [block("if not args.input:", scoring_aloud(script)), macro("cramped.write_report")]
    else:
        lines.append(block("if not args.input:", reporting(script)))
    return [*lines, *(write if infer.output else [block("if args.input or args.output:", write)])]


def write_infer(script: PlainScript) -> None:
    plan = script.plan
    data.define_sizes(script)
    # In a notebook train.py may have set one, under which an uneven batch would raise.
    alone = [statement("keras.distribution.set_distribution(None)")] * script.is_jax
    body = [*alone, *avoiding_faulty_kernels(script), *_loading(script), *_results(script)]
    hashes = {part: value for part, value in plain_fingerprint(plan).items() if part != "training"}
    script.settings.define("HASHES", literal(hashes))
    # A pattern of TFRecords is no path, and their reader says if it finds none.
    paths = "[args.weights]" if plan.dataset.source.kind == "tfrecord" else "(args.weights, args.input)"
    opening = macro(
        "infer.opening",
        folder=literal(f"runs/{plan.name}"),
        needs_input=plan.infer.on is None,
        loads_model="load_model" in rendered(body),
        paths=None if is_cramped(plan) else expression(paths),
    )
    stored = [statement('params = PARAMS | run.get("params", {})')] * ("params" in needs(body))
    stored += [statement('learned = run.get("learned", {})')] * ("learned" in needs(body))
    checking = [macro("infer.require_own_weights")] * checks_weights(plan)
    if is_cramped(plan):
        checking = [macro("cramped.require_own_weights", name=literal(plan.save.model))]
    script.define("Main", block("def main(argv=None):", [opening, *checking, *stored, *body]))
