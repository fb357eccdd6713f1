"""The fragments that turn examples into batches."""

import ast
from dataclasses import replace
from typing import Any

from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Augmentation
from .code import Code, call, comments, factor, fill, literal, unparse
from .script import Script
from .sources import missing_fill


def add_prepare(script: Script) -> None:
    data = script.plan.dataset
    scaled = Code("tf.cast(x, tf.float32)")
    match data.rescale:
        case e.Value(expr=e.Binary("/", e.Literal(1), divisor)) as rescale:
            # Dividing rounds once, as everyone's own `x / 255` does; a reciprocal rounds twice.
            scaled = fill("{} / {}", scaled, factor(script.setting("INPUT_DIVISOR", replace(rescale, expr=divisor))))
        case e.Value():
            scaled = fill("{} * {}", scaled, factor(script.setting("RESCALE", data.rescale)))
    script.add("Data", "data/prepare", fill=missing_fill(script), standardize=data.standardize, scaled=scaled)


class _Augment:
    """Writes the body of `augment`.

    Rescaling and standardizing are affine, so the operations give the same result before
    them. Pixels stay as bytes while they are only moved, then run from 0 to 1, and are
    prepared last, or where the user's own function needs them so.
    """

    def __init__(self, script: Script) -> None:
        self._script, self._data = script, script.plan.dataset
        self._top = literal(self._data.brightest) if self._data.brightest else Code('learned["brightest"]')
        self._stage, self._has_added_axis, self._has_target = "raw", False, self._data.task != "autoencoder"
        self.lines: list[Code] = []
        operations = script.plan.augment
        seeds = [index for index, each in enumerate(operations) if each.random]
        if len(seeds) > 1:
            self.lines.append(Code(f"seeds = tf.random.split(seed, {len(seeds)})"))
        for index, operation in enumerate(operations):
            seed = Code(f"seeds[{seeds.index(index)}]" if len(seeds) > 1 else "seed") if operation.random else None
            self._add(operation, seed)
        if self._has_target:
            self.lines.append(fill("return {}, y", self._prepared()))
        else:
            self.lines += [fill("x = {}", self._prepared()), Code("return x, x")]

    def _prepared(self) -> Code:
        x = Code("x[..., 0]" if self._has_added_axis else "x")
        if self._stage == "unit":
            x = fill("{} * {}", x, self._top)
        return x if self._stage == "prepared" else call("prepare", x)

    def _add(self, operation: Augmentation, seed: Code | None) -> None:
        data, arguments = self._data, dict(operation.arguments)
        fills = operation.name == "cutout" or (operation.name == "pad" and arguments["mode"].value == "constant")
        fills_with_mean = fills and data.standardize and self._stage != "prepared"
        if operation.effect == "corrupts" and not self._has_target:
            self.lines.append(fill("y = {}", self._prepared()))
            self._has_target = True
        if operation.name == "python" or not data.is_image:
            if self._prepared() != "x":
                self.lines.append(fill("x = {}", self._prepared()))
            self._stage, self._has_added_axis = "prepared", False
        else:
            if len(data.shape) == 2 and not self._has_added_axis:
                self.lines.append(Code("x = x[..., None]"))
                self._has_added_axis = True
            if self._stage == "raw" and (operation.effect != "moves" or fills_with_mean):
                self.lines.append(fill("x = tf.cast(x, tf.float32) / {}", self._top))
                self._stage = "unit"
        self.lines += comments(operation.comments)
        self.lines.append(self._statement(operation, seed, fills_with_mean))

    def _statement(self, operation: Augmentation, seed: Code | None, fills_with_mean: bool) -> Code:
        printer, x = self._script.print, Code("x")
        if operation.name == "python":
            expr = operation.arguments[0][1].expr
            assert isinstance(expr, e.UserCall)
            node = printer.call(printer.user_name(expr), replace(expr.arguments, positional=(e.Local("x"),)))
            if seed:
                node.keywords.append(ast.keyword("seed", ast.parse(seed, mode="eval").body))
            return fill("x = tf.ensure_shape({}, x.shape)", unparse(node))
        given = [*filter(None, [seed]), *(printer(value.expr) for _, value in operation.arguments)]
        if operation.effect == "mixes":
            return fill("x, y = {}", call(operation.name, x, Code("y"), *given))
        mean = fill('np.float32(learned["mean"]) / {}', self._top) if fills_with_mean else None
        clip = literal(False) if not self._data.is_image else None
        return fill("x = {}", call(operation.name, x, *given, fill=mean, clip=clip))


def _batching(plan: Plan) -> dict[str, Any]:
    data = plan.dataset
    fetch = "from_tensor" if all(each.kind == "builtin" for each in data.sources) else "from_anywhere"
    labels = "labels(rows)"
    if data.task == "binary":
        labels = "tf.cast(labels(rows)[:, None], tf.float32)"
    elif data.task == "classification" and data.labels == "one_hot":
        labels = "tf.one_hot(labels(rows), CLASSES)"
    has_labels = data.task != "autoencoder"
    is_streamed = any(each.is_streamed for each in data.sources)
    return {
        "fetchers": Code(
            f"inputs, labels = {fetch}(examples.x), from_tensor(examples.y)"
            if has_labels
            else f"inputs = {fetch}(examples.x)"
        ),
        "labels": has_labels and Code(labels),
        "parallel": Code(", parallel=True" if is_streamed or plan.augment else ""),
    }


def runs_short_batch_at_true_size(plan: Plan) -> bool:
    trains_statistics = plan.graph.has("batch_norm") and any(each.batch_norm != "frozen" for each in plan.phases)
    return plan.dataset.last_batch == "keep" and trains_statistics


def add_train_batches(script: Script) -> None:
    plan = script.plan
    if plan.augment:
        script.add(
            "Data",
            "data/augment",
            lines=_Augment(script).lines,
            compiled=all(each.effect == "moves" for each in plan.augment),
        )
    seed = script.setting("SEED", plan.seed)
    script.add(
        "Data",
        "data/train_batches",
        **_batching(plan),
        keep=plan.dataset.last_batch == "keep",
        true_size=runs_short_batch_at_true_size(plan),
        augmented=bool(plan.augment),
        none_code=literal(None),
        seed=seed,
        shuffle_seed=fill("seed={}", seed if plan.dataset.shuffle else literal(None)),
    )


def add_eval_batches(script: Script) -> None:
    script.add("Data", "data/eval_batches", **_batching(script.plan))
