"""The function that turns a raw batch into a training batch."""

import ast
from dataclasses import replace

from ..code import assign, call, comments, expression, literal, one_or_dict, statement, unless
from ..plan import expressions as e
from ..plan.fields import InputField, OutputField
from ..plan.settings import Augmentation
from .data import add_function
from .script import Script
from .streams import stored_crop

_X = ast.Name("x")


class _Body:
    """Rescaling and standardizing are affine, so the operations give the same result before them.

    Pixels stay as bytes while they are only moved, then run from 0 to 1, and are prepared
    last, or where the user's own function needs them so.
    """

    def __init__(self, script: Script, field: InputField) -> None:
        self._print, self._field = script.print, field
        self._outputs = script.plan.outputs
        self._stage, self._has_added_axis = "raw", False
        self._has_target = not self._outputs[0].is_the_input
        self.lines: list[ast.stmt] = []
        operations = field.augment
        # Any Keras layers in the user's own function need a seed too. On TensorFlow that one is
        # not in the split, so that the other operations of a stored run keep their seeds.
        is_jax = script.plan.strategy.backend == "jax"
        takes_seed = [operation.random or (is_jax and operation.name == "python") for operation in operations]
        count = sum(takes_seed)
        seeds = iter([expression("seed")])
        if count > 1:
            self.lines.append(statement("seeds = split_seed(seed, count)", count=literal(count)))
            seeds = (expression("seeds[index]", index=literal(index)) for index in range(count))
        for place, (operation, is_seeded) in enumerate(zip(operations, takes_seed, strict=True)):
            seed = next(seeds) if is_seeded else None
            if not is_seeded and operation.name == "python":
                seed = expression("tf.random.fold_in(seed, place)", place=literal(place))
            self._add(operation, seed)
        if self._has_target:
            self.lines.append(statement("return inputs, y", inputs=self._prepared()))
        else:
            self._prepare()
            self.lines.append(statement("return x, x"))

    def _prepared(self) -> ast.expr:
        x = expression("x[..., 0]") if self._has_added_axis else _X
        if self._stage == "unit":
            x = call("field.from_unit", x)
        return x if self._stage == "prepared" else call("field.prepare", x)

    def _prepare(self) -> None:
        if (prepared := self._prepared()) is not _X:
            self.lines.append(assign("x", prepared))
        self._stage, self._has_added_axis = "prepared", False

    def _add(self, operation: Augmentation, seed: ast.expr | None) -> None:
        field, arguments = self._field, dict(operation.arguments)
        fills = operation.name == "cutout" or (operation.name == "pad" and arguments["mode"].value == "constant")
        fills_with_mean = fills and field.standardize and self._stage != "prepared"
        if operation.effect == "corrupts" and not self._has_target:
            self.lines.append(assign("y", self._prepared()))
            self._has_target = True
        if operation.name == "python" or field.kind != "image":
            self._prepare()
        else:
            if len(field.shape) == 2 and not self._has_added_axis:
                self.lines.append(statement("x = x[..., None]"))
                self._has_added_axis = True
            if self._stage == "raw" and (operation.effect != "moves" or fills_with_mean):
                self.lines.append(statement("x = field.to_unit(x)"))
                self._stage = "unit"
        line, moves = self._statement(operation, seed, fills_with_mean), operation.effect in ("moves", "warps")
        moved = [output for output in self._outputs if output.is_moved and moves and field.kind == "image"]
        boxes = [output for output in moved if output.kind == "boxes" and output.follows == field.name]
        self.lines += [*comments(operation.comments), *(self._with_boxes(boxes[0], line) if boxes else [line])]
        self.lines += [self._follow(output, operation, seed) for output in moved if output.kind != "boxes"]

    def _with_boxes(self, output: OutputField, line: ast.stmt) -> list[ast.stmt]:
        """In place of the line that moves the image alone."""
        assert isinstance(line, ast.Assign) and isinstance(line.value, ast.Call)
        plain, name, is_only = line.value, literal(output.name), len(self._outputs) == 1
        given = [plain.func, _X, expression("y" if is_only else "y[name]", name=name), *plain.args[1:]]
        made = ast.Call(ast.Name("with_boxes"), given, plain.keywords)
        if is_only:
            return [assign("x, y", made)]
        return [assign("x, boxes", made), statement("y = y | {name: boxes}", name=name)]

    def _follow(self, output: OutputField, operation: Augmentation, seed: ast.expr | None) -> ast.stmt:
        name, is_only = literal(output.name), len(self._outputs) == 1
        given = [ast.Name(operation.name), seed, *(self._print(value.expr) for _, value in operation.arguments)]
        target = expression("y" if is_only else "y[name]", name=name)
        made = call("moved_classes" if output.classes else "moved", target, *given)
        return statement("y = made" if is_only else "y = y | {name: made}", name=name, made=made)

    def _statement(self, operation: Augmentation, seed: ast.expr | None, fills_with_mean: bool) -> ast.stmt:
        if operation.name == "python":
            expr = operation.arguments[0][1].expr
            assert isinstance(expr, e.UserCall)
            made = self._print.call(self._print.user_name(expr), replace(expr.arguments, positional=(e.Local("x"),)))
            if seed and operation.random:
                made.keywords.append(ast.keyword("seed", seed))
            elif seed:
                made.args.append(seed)
            own = [made.func, ast.Name("field"), *made.args]
            return assign("x", ast.Call(ast.Name("own_augmentation"), own, made.keywords))
        given = [self._print(value.expr) for _, value in operation.arguments]
        if operation.effect == "mixes":
            return assign("x, y", call(operation.name, _X, ast.Name("y"), seed, *given))
        if self._field.kind == "audio" and operation.name == "random_shift":
            return assign("x", call("shift_in_time", _X, seed, *given))
        if self._field.kind == "audio" and operation.name == "gaussian_noise":
            return assign("x", call("noise_in_sound", _X, seed, *given))
        fill = expression("field.blank") if fills_with_mean else None
        clip = unless(True, self._field.kind == "image")
        if self._field.may_be_numbers:
            clip = expression("field.is_picture")
        return assign("x", call(operation.name, _X, seed, *given, fill=fill, clip=clip))


def _without_stored_crop(script: Script, field: InputField) -> InputField:
    crop = stored_crop(script.plan, field)
    return replace(field, augment=tuple(each for each in field.augment if each is not crop))


def add_augment(script: Script) -> ast.expr | None:
    """Gives the function, or with several inputs one for each that is augmented."""
    inputs, functions = script.plan.inputs, {}
    on_devices = (_without_stored_crop(script, field) for field in inputs)
    for field in (field for field in on_devices if field.augment):
        name = "augment" if len(inputs) == 1 else f"augment_{field.name}"
        only_moves = all(operation.effect == "moves" for operation in field.augment)
        parameters = f"x: Tensor, y: Tensor, seed: Tensor, field: {'Pixels' if field.kind == 'image' else 'Input'}"
        decorator = ast.Name("fused") if only_moves else None
        add_function(script, name, parameters, "tuple[Tensor, Tensor]", _Body(script, field).lines, decorator)
        functions[field.name] = script.reference(name)
    return one_or_dict(functions, len(inputs)) if functions else None
