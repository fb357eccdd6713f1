"""The function `augment`, which changes a whole batch of raw images."""

import ast
from itertools import pairwise

from ...code import assign, comments, expression, literal, statement
from ...plan.settings import Augmentation
from ..rendering import Line, Printed, rendered
from .script import PlainScript, block, macro

_FLIPS = {"horizontal": ("left_right", 2), "vertical": ("up_down", 1)}


def _seeds_taken(operation: Augmentation) -> int:
    if operation.name == "random_flip":
        return sum(way in dict(operation.arguments)["mode"].value for way in _FLIPS)
    return int(operation.random)


class _Body:
    def __init__(self, script: PlainScript) -> None:
        self._script, self._field = script, script.plan.inputs[0]
        self._sides = self._field.shape[:2]
        count = sum(map(_seeds_taken, self._field.augment))
        seed = script.seed()
        pattern = "jax.random.fold_in(jax.random.key(seed), step)" if script.is_jax else "[seed, step]"
        of_step = expression(pattern, seed=seed)
        self._seeds = iter([of_step] if count == 1 else [expression(f"seeds[{at}]") for at in range(count)])
        split = expression(f"{'jax' if script.is_jax else 'tf'}.random.split(seed, {count})", seed=of_step)
        self.lines: list[Line] = [assign("seeds", split)] if count > 1 else []
        are_floats, self._has_padded_places = False, False
        for operation in self._field.augment:
            if not are_floats and (operation.effect != "moves" or self._fills_with_mean(operation)):
                self.lines.append(statement('x = ops.cast(x, "float32")'))
                are_floats = True
            self.lines += [*comments(operation.comments), *self._operation(operation)]

    def _fills_with_mean(self, operation: Augmentation) -> bool:
        """A border is 0 after scaling."""
        is_blank = operation.name == "pad" and dict(operation.arguments)["mode"].value == "constant"
        return is_blank and self._field.standardize

    def _flip(self, mode: str) -> list[Line]:
        lines: list[Line] = []
        for name, axis in (how for way, how in _FLIPS.items() if way in mode):
            if self._script.is_jax:
                lines.append(
                    statement("flips = jax.random.bernoulli(seed, shape=(len(x), 1, 1, 1))", seed=next(self._seeds))
                )
                lines.append(statement(f"x = jnp.where(flips, jnp.flip(x, {axis}), x)"))
            else:
                lines.append(statement(f"x = tf.image.stateless_random_flip_{name}(x, seed)", seed=next(self._seeds)))
        return lines

    def _pad(self, operation: Augmentation, pixels: ast.expr) -> Line:
        arguments, is_jax = dict(operation.arguments), self._script.is_jax
        (height, width), mode = self._sides, arguments["mode"].value
        self._sides = tuple(side + 2 * arguments["pixels"].value for side in self._sides)
        is_cropped = any(
            one is operation and next_.name == "random_crop" for one, next_ in pairwise(self._field.augment)
        )
        if is_cropped and height == width and mode != "constant" and not is_jax:
            self._has_padded_places = True
            return macro("augment.pad_places", side=literal(height), pixels=pixels, mode=literal(mode.upper()))
        padding = f"{'jnp' if is_jax else 'tf'}.pad(x, [[0, 0], [n, n], [n, n], [0, 0]], mode)"
        parts = {"n": pixels, "mode": literal(mode if is_jax else mode.upper())}
        if self._fills_with_mean(operation):
            mean = expression('np.float32(learned["mean"])')
            return assign("x", expression(f"{padding} + mean", x=expression("x - mean", mean=mean), mean=mean, **parts))
        return assign("x", expression(padding, **parts))

    def _crop(self, operation: Augmentation, given: dict[str, ast.expr]) -> Line:
        window = tuple(value.value for _, value in operation.arguments)
        down, across = (side - size + 1 for side, size in zip(self._sides, window, strict=True))
        self._sides, is_jax = window, self._script.is_jax
        count = "tf.shape(x)[0]" if self._script.plan.dataset.last_batch == "keep" else "x.shape[0]"
        if is_jax:
            pattern = f"jax.random.randint(seed, (2, len(x), 1), 0, jnp.array([[[{down}]], [[{across}]]]))"
        elif down == across:
            pattern = f'tf.random.stateless_uniform([2, {count}, 1], seed, 0, {down}, "int32")'
        else:
            draws = f'tf.random.stateless_uniform([2, {count}, 1], seed, 0, {down * across}, "int32")'
            pattern = f"{draws} % [[[{down}]], [[{across}]]]"
        by_places, self._has_padded_places = self._has_padded_places, False
        starts = expression(pattern, seed=next(self._seeds))
        return macro("augment.crop", starts=starts, is_jax=is_jax, by_places=by_places, **given)

    def _operation(self, operation: Augmentation) -> list[Line]:
        script, arguments = self._script, dict(operation.arguments)
        given = {name: script.print(value.expr) for name, value in arguments.items()}
        if operation.name == "random_flip":
            return self._flip(arguments["mode"].value)
        if operation.name == "pad":
            return [self._pad(operation, given["pixels"])]
        if operation.name == "random_crop":
            return [self._crop(operation, given)]
        if operation.name == "random_resized_crop":
            self._sides = arguments["height"].value, arguments["width"].value
        if operation.effect == "colours":
            top = self._field.brightest
            given["top"] = literal(top) if top else expression('learned["brightest"]')
        script.define("Augmentation", macro("augment.uniform", is_jax=script.is_jax))
        return [macro(f"augment.{operation.name}", seed=next(self._seeds), **given)]


def add_augment(script: PlainScript) -> None:
    field = script.plan.inputs[0]
    if not field.augment:
        return
    lines = _Body(script).lines
    if len(field.shape) == 2:
        lines = [statement("x = x[..., None]"), *lines, statement("x = x[..., 0]")]
    # The last line assigns to `x`.
    body = Printed("\nreturn ".join(f"\n{rendered(lines)}".rsplit("\nx = ", 1)).strip())
    script.define("Augmentation", block("def augment(x, step):", [body]))
