"""The functions that read examples, check them and scale them. Both scripts have them."""

import ast
import math

from ...code import assign, call, expression, literal, statement
from ...plan import expressions as e
from ...plan.fields import Limit
from ...plan.plan import Plan
from ...plan.settings import Source, Split
from ..rendering import Line
from .facts import has_fixed_data
from .script import PlainScript, block, macro, refusal

_BUILTIN_CLASSES = {"cifar100": 100}
_MODES = {(): "L", (1,): "L", (3,): "RGB", (4,): "RGBA"}


def define_sizes(script: PlainScript) -> None:
    data, settings = script.plan.dataset, script.settings
    settings.define("SHAPE", literal(data.shape))
    if data.classes:
        settings.define("CLASSES", literal(data.classes))
    if data.class_names:
        settings.define("CLASS_NAMES", literal(list(data.class_names)))


def classes_in(plan: Plan, targets: str) -> ast.expr:
    """Each example's class, from a NumPy array of targets."""
    output = plan.outputs[0]
    pattern = "y.argmax(1)" if output.one_hot else 'y.ravel().astype("int32")' if output.shape else "y"
    return expression(pattern, y=expression(targets))


def _as_targets(plan: Plan, classes: ast.expr, is_flat: bool = True) -> ast.expr:
    output = plan.outputs[0]
    if output.one_hot:
        return expression('keras.utils.to_categorical(y, CLASSES).astype("float32")', y=classes)
    if output.kind == "binary_label":
        return expression('y[:, None].astype("float32")', y=classes)
    return expression('y.astype("int32")' if is_flat else 'y.ravel().astype("int32")', y=classes)


def _targets(script: PlainScript, kind: str, source: str, labels: str = "labels") -> ast.expr | None:
    """From the labels that a reader has found."""
    output, arguments = script.plan.outputs[0], (expression(labels), ast.Name(source))
    if output.is_the_input:
        return None
    if output.kind == "labels":
        return call("class_flags", *arguments)
    if output.kind == "number":
        script.define("Data", macro("labels.target_numbers", shape=literal(output.shape or (1,))))
        return call("target_numbers", *arguments)
    names = script.plan.dataset.class_names
    function = macro(
        "labels.class_indices",
        are_stated=bool(names),
        are_folders=kind == "image_folder",
        takes_rows=kind == "npz",
        takes_indices=bool(names) and not any(map(str.isdigit, names or ())),
    )
    script.define("Data", function)
    return _as_targets(script.plan, script.call("class_indices", *arguments))


def checked_inputs(script: PlainScript, x: ast.expr, source: str) -> ast.expr:
    script.define("Data", macro("arrays.check_inputs", are_images=script.plan.dataset.is_image))
    return script.call("check_inputs", x, expression(source))


def _builtin_lines(script: PlainScript, name: str, split: str | None) -> list[Line]:
    """They name `x` and `y`, as they are stored. With no `split`, that is a variable."""
    data = script.plan.dataset
    if name == "digits":
        return [macro("arrays.digits")]
    return [
        macro(
            "arrays.builtin",
            file=literal(f"{name}.npz"),
            dataset=expression(f"keras.datasets.{name}"),
            split=split and {"arrays": literal((f"x_{split}", f"y_{split}")), "index": literal(int(split == "test"))},
            shape=expression("SHAPE[:2]" if data.shape[2:] == (1,) else "SHAPE"),
            classes=ast.Name("CLASSES") if data.classes else literal(_BUILTIN_CLASSES.get(name, 10)),
        )
    ]


def _builtin_arrays(plan: Plan) -> ast.Tuple:
    targets = _as_targets(plan, ast.Name("y"), is_flat=False) if plan.dataset.classes else ast.Name("y")
    return ast.Tuple([expression("x[..., None]" if plan.dataset.shape[2:] == (1,) else "x"), targets])


def _builtin(script: PlainScript, source: Source) -> ast.expr:
    name = source["name"].value
    body = [*_builtin_lines(script, name, None), ast.Return(_builtin_arrays(script.plan))]
    script.define("Data", block(f"def load_{name}({'' if name == 'digits' else 'split'}):", body))
    return call(f"load_{name}", None if name == "digits" else literal(source["split"].value))


def add_read_image(script: PlainScript) -> None:
    data = script.plan.dataset
    mode = _MODES[data.shape[2:]]
    options = {"has_alpha": mode == "RGBA", "has_records": data.source.kind == "tfrecord"}
    script.define("Data", macro("images.read_image", mode=literal(mode), **options))


def add_tfrecord(script: PlainScript) -> None:
    output, may_lack_labels = script.plan.outputs[0], not script.trains
    count = math.prod(output.shape or ()) if output.kind == "number" else 1
    label = call(
        "feature_values", *map(ast.Name, ("features", "label", "place")), literal(count) if count > 1 else None
    )
    function = macro(
        "images.tfrecord",
        targets=_targets(script, "tfrecord", "pattern", "np.array(labels)"),
        label=expression("values if label else None", values=label) if may_lack_labels else label,
        may_lack_labels=may_lack_labels,
        trains=script.trains,
    )
    script.define("Data", function)


def reading(script: PlainScript, source: Source) -> ast.expr:
    """Gives the inputs and the targets. In infer.py, a source of image files gives their ids too."""
    if source.kind == "builtin":
        return _builtin(script, source)
    given = {name: script.print(value.expr) for name, value in source.arguments}
    test = script.plan.dataset.test
    may_lack_labels = isinstance(test, Source) and not test.labelled and not script.trains
    if source.kind == "npz":
        inputs, targets = checked_inputs(script, ast.Name("x"), "path"), _targets(script, "npz", "path")
        script.define("Data", macro("arrays.npz", inputs=inputs, targets=targets, may_lack_labels=may_lack_labels))
        return script.call("load_npz", *given.values())
    add_read_image(script)
    if source.kind == "tfrecord":
        add_tfrecord(script)
        return script.call("load_tfrecord", *list(given.values())[: 3 if script.trains else 4])
    targets = _targets(script, source.kind, "folder")
    options = {"targets": targets, "may_lack_labels": may_lack_labels, "trains": script.trains}
    script.define("Data", macro("images.image_folder", **options))
    return script.call("load_image_folder", given["path"], *[literal(False)] * bool(targets and not source.labelled))


def held_rows(script: PlainScript, split: Split) -> Line:
    plan, settings = script.plan, script.settings
    seed = settings.named("SPLIT_SEED", split.seed) if split.seed else literal(0)
    function = macro(
        "data.rows_to_hold_out",
        fraction=settings.named("VALIDATION_FRACTION", split.fraction),
        seed=None if split.by == "order" else seed,
        classes=classes_in(plan, "y") if plan.outputs[0].is_one_class else None,
    )
    script.define("Data", function)
    return assign("is_held", script.call("rows_to_hold_out", ast.Name("y")))


def define_checksum(script: PlainScript) -> None:
    script.define("Data", macro("data.checksum", kind=script.plan.dataset.source.kind))


def checksum(script: PlainScript, *arrays: ast.expr) -> ast.expr:
    define_checksum(script)
    return call("checksum", *arrays)


def decoded(plan: Plan, x: ast.expr) -> ast.expr:
    return call("read_images", x) if plan.dataset.source.is_streamed else x


def scaled(script: PlainScript, x: ast.expr, *, in_graph: bool) -> ast.expr:
    """As the model takes them. `in_graph` is for tf.data, and else they are NumPy's."""
    field, sources = script.plan.inputs[0], script.plan.dataset.sources
    are_bytes = all(source.kind != "npz" for source in sources)
    if field.standardize and in_graph:
        # Arrays may lie so far from 0 that float32 would blur them.
        pattern = '(tf.cast(x, exact) - learned["mean"]) / learned["deviation"]'
        exact = expression(pattern, x=x, exact=literal("float32" if are_bytes else "float64"))
        return exact if are_bytes else call("tf.cast", exact, literal("float32"))
    if field.standardize:
        return expression('np.float32((x - np.array(learned["mean"])) / learned["deviation"])', x=x)
    floats = expression('tf.cast(x, "float32")' if in_graph else "np.float32(x)", x=x)
    match field.rescale:
        case e.Value(expr=e.Binary("/", e.Literal(1), e.Literal(int()) as divisor)) if in_graph and are_bytes:
            return ast.BinOp(x, ast.Div(), script.print(divisor))  # which gives float32
        case e.Value(expr=e.Binary("/", e.Literal(1), divisor)):
            return ast.BinOp(floats, ast.Div(), script.print(divisor))
        case e.Value(expr=factor):
            return ast.BinOp(floats, ast.Mult(), script.print(factor))
    return floats


def _limit_check(script: PlainScript, function: str, limit: Limit, values: ast.expr, source: ast.expr) -> Line:
    slack = 0 if limit.whole else 1e-6
    tests = [f"(values < {limit.low - slack!r})"]
    tests += [] if limit.high is None else [f"(values > {limit.high + slack!r})"]
    tests += ["(values % 1 != 0)"] * limit.whole
    check = macro(
        "arrays.check_limit",
        function=ast.Name(function),
        is_wrong=expression(" | ".join(tests)),
        why=literal(limit.why),
        reaches=literal(limit.reaches) if limit.reaches else None,
        warns=limit.warns,
    )
    script.define("Data", check)
    return ast.Expr(call(function, values, source))


def limit_checks(script: PlainScript, x: str, y: str | None, source: ast.expr) -> list[Line]:
    """That the values suit the model and its loss."""
    plan, lines = script.plan, []
    if limit := plan.inputs[0].limit:
        # Images are decoded for this, so a few must do.
        values = scaled(
            script, decoded(plan, expression(f"{x}[:32]" if plan.dataset.source.is_streamed else x)), in_graph=False
        )
        lines.append(_limit_check(script, "check_values", limit, values, source))
    if y and plan.outputs[0].has_labels and (limit := plan.outputs[0].limit):
        lines.append(_limit_check(script, "check_targets", limit, ast.Name(y), source))
    return lines


def _learning(script: PlainScript) -> list[Line]:
    plan, field, lines = script.plan, script.plan.inputs[0], []
    if field.learns_range:
        lines.append(statement('learned["brightest"] = brightest_pixel(x)'))
    if field.standardize:
        # A grey image has one mean, where other arrays have one for each column.
        is_picture = bool(field.brightest or field.learns_range)
        width = (
            "SHAPE[-1]" if len(field.shape) != 2 else "1" if is_picture else '1 if x.dtype == "uint8" else SHAPE[-1]'
        )
        chunk = decoded(plan, expression("x[start : start + 256]"))
        script.define("Data", macro("data.mean_and_deviation", width=expression(width), chunk=chunk))
        lines.append(statement("learned.update(mean_and_deviation(x))"))
    return list(lines)


def _training_data(script: PlainScript) -> list[Line]:
    """Lines that name `x` and `y`, and `x_val` and `y_val` if there is a validation set."""
    data = script.plan.dataset
    lines: list[Line] = [assign("x, y", reading(script, data.source))]
    if isinstance(data.validation, Split):
        lines.append(held_rows(script, data.validation))
        lines.append(statement("x, y, x_val, y_val = x[~is_held], y[~is_held], x[is_held], y[is_held]"))
    elif data.validation:
        lines.append(assign("x_val, y_val", reading(script, data.validation)))
    lines += [*_learning(script), *limit_checks(script, "x", "y", literal("the training set"))]
    return lines + (limit_checks(script, "x_val", "y_val", literal("the validation set")) if data.validation else [])


def array_names(plan: Plan) -> str:
    return "x, y, x_val, y_val" if plan.dataset.validation else "x, y"


def reading_in_place(script: PlainScript) -> list[Line]:
    """Lines that name `x` and `y` of a built-in dataset as they are stored, with no function of their own."""
    source = script.plan.dataset.source
    return _builtin_lines(script, source["name"].value, source["split"].value)


def loading(script: PlainScript) -> ast.expr:
    """Gives the arrays of `array_names`."""
    data = script.plan.dataset
    if has_fixed_data(script.plan):
        arrays = reading(script, data.source)
        if isinstance(data.validation, Source):
            arrays = ast.BinOp(arrays, ast.Add(), reading(script, data.validation))
        return expression("[*map(np.ascontiguousarray, arrays)]", arrays=arrays)  # as a checksum needs them
    body = [*_training_data(script), statement(f"return {array_names(script.plan)}")]
    script.define("Data", block("def load_data():", body))
    return script.call("load_data")


def too_few(size: ast.expr) -> Line:
    message = 'There are {len(data[0])} training examples, too few for one batch: set last_batch = "keep".'
    return refusal("len(data[0]) < size", f"f{message!r}", size=size)
