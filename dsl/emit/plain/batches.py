"""The lines that turn arrays into batches: with tf.data, or on JAX with NumPy."""

import ast

from ...code import assign, call, expression, literal, statement
from ...plan import expressions as e
from ...plan.settings import Batch, Phase
from ..rendering import Line
from .data import classes_in, scaled
from .facts import is_cramped, streams_images, trains_statistics
from .script import PlainScript, fits_a_line, macro

_X, _Y, _WEIGHTS = map(expression, ("x", "y", "weights"))


def batch_size(script: PlainScript, batch: Batch, name: str) -> ast.expr:
    if not batch.per_replica:
        return script.settings.named(name, batch.size)
    return expression("size * replicas", size=script.settings.named(f"{name}_PER_REPLICA", batch.size))


class Sizes:
    """Of the two kinds of batch. One that is not just a setting gets a line and a name."""

    def __init__(self, script: PlainScript) -> None:
        data = script.plan.dataset
        self.lines: list[Line] = []
        self.training = self.validation = self._named("size", batch_size(script, data.batch, "BATCH_SIZE"))
        if data.validation and data.validation_batch:
            self.validation = self._named(
                "val_size", batch_size(script, data.validation_batch, "VALIDATION_BATCH_SIZE")
            )

    def _named(self, name: str, size: ast.expr) -> ast.expr:
        if isinstance(size, ast.Name):
            return size
        self.lines.append(assign(name, size))
        return ast.Name(name)


def steps_per_epoch(script: PlainScript) -> ast.expr:
    pattern = "-(-len(x) // size)" if script.plan.dataset.last_batch == "keep" else "len(x) // size"
    return expression(pattern, size=Sizes(script).training)


def class_weights(script: PlainScript, phase: Phase) -> list[Line]:
    if isinstance(phase.class_weights, e.Value):
        weights = call("np.float32", script.print(phase.class_weights.expr))
    elif phase.class_weights:
        weights = call("balanced_weights", classes_in(script.plan, "y"))
    else:
        return []
    if phase.loop == "fit" and phase.metrics and isinstance(phase.class_weights, e.Value):
        weights = call("np.maximum", weights, literal(1e-30))  # as 0 marks a repeat, which no metric counts
    return [assign("class_weights", weights)]


def weight_of_class(script: PlainScript) -> ast.expr:
    """For each example of a batch whose targets are `y`."""
    output = script.plan.outputs[0]
    if script.is_jax:
        return expression("class_weights[classes]", classes=classes_in(script.plan, "y"))
    classes = "tf.argmax(y, 1)" if output.one_hot else 'tf.cast(y[:, 0], "int32")' if output.shape else "y"
    return expression(f"tf.gather(class_weights, {classes})")


def shaped_weights(script: PlainScript, weights: ast.expr) -> ast.expr:
    """With an axis for each that the loss leaves, as Keras would else match them with the last."""
    added = max(len(script.plan.outputs[0].shape or ()) - 1, 0)
    return expression(f"weights[:{', None' * added}]", weights=weights) if added else weights


def _taken(script: PlainScript, x: ast.expr, y: ast.expr, weights: ast.expr | None, *, in_graph: bool) -> ast.expr:
    """What the model and the loss take."""
    inputs = scaled(script, x, in_graph=in_graph)
    parts = [inputs, inputs if script.plan.outputs[0].is_the_input else y]
    return ast.Tuple([*parts, *([shaped_weights(script, weights)] if weights else [])])


def _add_fill(script: PlainScript) -> None:
    """It scales the examples too."""
    x, y = (expression(f"{name}[rows]" if script.is_jax else f"tf.gather({name}, rows)") for name in "xy")
    result = _taken(script, x, y, _WEIGHTS, in_graph=not script.is_jax)
    size = Sizes(script).training
    default = size if isinstance(size, ast.Name) and size.id == "BATCH_SIZE" else None
    script.define("Data", macro("batches.fill", is_jax=script.is_jax, size=default, result=ast.Return(result)))


def _fill(script: PlainScript, length: str) -> ast.expr:
    """A function of a batch. On one replica it can stay short, which BatchNorm needs to be exact."""
    _add_fill(script)
    size = Sizes(script).training
    if trains_statistics(script.plan):
        size = expression(f"size if replicas > 1 else {length}", size=size)
    return script.call("fill", _X, _Y, size)


def _chained(start: str, methods: list[str], parts: dict[str, ast.expr]) -> list[Line]:
    """As many of a dataset's methods on each line as fit there."""
    patterns = [start]
    for method in methods:
        longer = f"{patterns[-1]}.{method}"
        # AutoGraph can't tell two lambdas of one line apart.
        if longer.count("lambda") > 1 or not fits_a_line(statement(f"ds = {longer}", **parts)):
            patterns.append("ds")
        patterns[-1] += f".{method}"
    return [assign("ds", expression(pattern, **parts)) for pattern in patterns]


def _dataset(script: PlainScript, phase: Phase, first: ast.expr | None) -> list[Line]:
    plan, data = script.plan, script.plan.dataset
    keeps_last, streams = data.last_batch == "keep", streams_images(plan)
    parts = {"seed": script.seed(), "size": Sizes(script).training, "first": first or _X}
    methods = ["shuffle(len(x), seed=seed)"] * data.shuffle
    methods += [
        "batch(size)" if keeps_last else f"batch(size, {'True' if is_cramped(plan) else 'drop_remainder=True'})",
        "repeat()",
        *["skip(first)"] * bool(first),
    ]
    methods += ["map(lambda rows, y: (read_batch(x, rows), y), tf.data.AUTOTUNE)"] * streams
    arguments, x, y = "x, y", _X, _Y
    if plan.augment:
        methods.append("enumerate(first)" if first else "enumerate()")
        arguments, x, y = "step, xy", script.call("augment", expression("xy[0]"), ast.Name("step")), expression("xy[1]")
    weighs = phase.class_weights and phase.loop == "fit"
    if plan.augment and (keeps_last or weighs or plan.outputs[0].is_the_input):
        methods.append(f"map(lambda {arguments}: augmented)")
        parts["augmented"], arguments, x, y = ast.Tuple([x, y]), "x, y", _X, _Y
    if keeps_last:
        parts["filled"] = _fill(script, "tf.shape(x)[0]")
        is_usual = ast.unparse(parts["filled"]) == "fill(x, y, BATCH_SIZE)"
        methods.append("map(fill)" if is_usual else "map(lambda x, y: filled)")
    else:
        parts["taken"] = _taken(script, x, y, weight_of_class(script) if weighs else None, in_graph=True)
        methods.append(f"map(lambda {arguments}: taken)")
    targets = "tf.one_hot(np.int32(y.flat), CLASSES)" if is_cramped(plan) else "y"
    start = f"tf.data.Dataset.from_tensor_slices(({'np.arange(len(x))' if streams else 'x'}, {targets}))"
    return _chained(start, methods, parts)


def _generator(script: PlainScript, phase: Phase, steps: ast.expr) -> list[Line]:
    plan, keeps_last = script.plan, script.plan.dataset.last_batch == "keep"
    x = expression("x[rows]")
    generator = macro(
        "batches.generator",
        per_epoch=expression("-(-len(x) // size)" if keeps_last else "len(x) // size"),
        seed=script.seed() if plan.dataset.shuffle else None,
        inputs=call("np.asarray", script.call("augment", x, ast.Name("step"))) if plan.augment else x,
    )
    script.define("Data", generator)
    lines: list[Line] = [assign("batches", script.call("training_batches", _X, _Y, Sizes(script).training, steps))]
    of_class = weight_of_class(script) if phase.class_weights else None
    taken = _fill(script, "len(x)") if keeps_last else _taken(script, _X, _Y, of_class, in_graph=False)
    return [*lines, statement("batches = (taken for x, y in batches)", taken=taken)]


def training_batches(script: PlainScript, phase: Phase, first: ast.expr | None, count: ast.expr) -> list[Line]:
    """From the run's step `first` on. They are `ds`, which has no end, or on JAX `count` of `batches`."""
    if not script.is_jax:
        return _dataset(script, phase, first)
    steps = expression("range(first, first + count)", first=first, count=count) if first else call("range", count)
    return _generator(script, phase, steps)


def held_out_batches(script: PlainScript) -> list[Line]:
    """Repeats fill the last batch. The weights make a mean over the batches the mean over the real examples."""
    size, streams = Sizes(script).validation, streams_images(script.plan)
    count = expression("len(x_val) + -len(x_val) % size", size=size)
    if script.is_jax or (script.plan.dataset.last_batch == "keep" and not streams):
        _add_fill(script)
        filled = script.call("fill", ast.Name("x_val"), ast.Name("y_val"), count)
        lines: list[Line] = [assign("held_out" if script.is_jax else "arrays", filled)]
    else:
        x, y = (expression(f"{name}[rows]") for name in ("x_val", "y_val"))
        arrays = (
            ast.Tuple([ast.Name("rows"), y, _WEIGHTS]) if streams else _taken(script, x, y, _WEIGHTS, in_graph=False)
        )
        lines = [macro("batches.filled_rows", count=count, arrays=assign("arrays", arrays))]
    if script.is_jax:
        return lines
    lines.append(statement("held_out = tf.data.Dataset.from_tensor_slices(arrays).batch(size, True)", size=size))
    taken = _taken(script, expression("read_batch(x_val, rows)"), _Y, _WEIGHTS, in_graph=True)
    return (
        lines
        + [statement("held_out = held_out.map(lambda rows, y, weights: taken, tf.data.AUTOTUNE)", taken=taken)]
        * streams
    )
