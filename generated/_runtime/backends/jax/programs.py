"""A step that assigns to variables, compiled as a pure function of their values."""

import jax
import keras

from ...keras_fixes.operations import Tensor
from ...keras_fixes.tensors import Variables
from ...loading.recipe import Batch, Recipe, Step
from .layout import Layout
from .loader import Stretch, gather_rows, make_batch

Tensors = list[Tensor]


def convolves(program: object) -> bool:
    return any(
        equation.primitive.name == "conv_general_dilated"
        or any(convolves(part) for part in equation.params.values())
        for equation in getattr(program, "eqns", ())
    )


class Programs:
    def __init__(
        self,
        step: Step,
        variables: Variables,
        recipe: Recipe,
        layout: Layout,
        shardings: list[jax.sharding.NamedSharding],
    ) -> None:
        def on_raw(values: Tensors, number: Tensor, raw: Tensors) -> Tensors:
            batch = Batch(*make_batch(recipe, layout, number, raw))
            state = list(zip(variables, values, strict=True))
            with keras.StatelessScope(state, collect_losses=True) as scope:
                step(batch)
            return [scope.get_current_value(variable) for variable in variables]

        def on_data(
            values: Tensors, number: Tensor, data: Tensors, rows: Tensor
        ) -> Tensors:
            raw = gather_rows(recipe, data, rows[number % recipe.per_epoch])
            return on_raw(values, number, raw)

        def in_a_loop(
            values: Tensors, first: Tensor, end: Tensor, *data: Tensor
        ) -> Tensors:
            def take_step(number: Tensor, values: Tensors) -> Tensors:
                return list(self.on_data(values, number, *data))

            return list(jax.lax.fori_loop(first, end, take_step, values))

        self.on_raw, self.on_data, self.in_a_loop = (
            jax.jit(program, donate_argnums=0, out_shardings=shardings)
            for program in (on_raw, on_data, in_a_loop)
        )
        self.loops = None if layout.is_cpu else True

    def run(self, values: Tensors, stretch: Stretch) -> Tensors:
        first, steps, arrays, rows = stretch
        if rows is None:
            return list(self.on_raw(values, first, arrays))
        if self.loops is None:
            # Inside a loop, a CPU's convolutions are over twenty times slower.
            traced = self.on_data.trace(values, first, arrays, rows)
            self.loops = not convolves(traced.jaxpr)
        if self.loops:
            return list(self.in_a_loop(values, first, first + steps, arrays, rows))
        for number in range(first, first + steps):
            values = self.on_data(values, number, arrays, rows)
        return values
