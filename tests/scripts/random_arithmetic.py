"""Random lines of arithmetic, which are both a spec's and Python's. Some don't fit their input, on purpose."""

import math

from tpugen.catalog.op_rules.elementwise import ACTIVATIONS
from tpugen.catalog.op_rules.reducing import ALONG, REDUCING

UNARY = f"{ACTIVATIONS} abs negative square sign round floor exp log1p sqrt sin erf stop_gradient zeros_like isnan"
BINARY = "add subtract multiply divide maximum minimum greater equal logaddexp divide_no_nan"


class Arithmetic:
    """A line sets `x`. `skip` is the model's input."""

    def __init__(self, dice):
        self.dice, self.pick, self.between = dice, dice.choice, dice.randint

    def axis(self, shape, more=0):
        rank = len(shape) + 1 + more
        return self.between(-rank - 1, rank) if self.dice.random() < 0.2 else self.between(1, max(rank - 1, 1))

    def other(self, shape):
        sizes = tuple(self.pick([size, size, 1]) for size in shape[self.between(0, 1) :])
        return self.pick(
            [
                "x",
                "skip",
                "2",
                "0.5",
                f"ops.ones({sizes})",
                "x[..., :1]",
                "x[..., None]",
                f"ops.arange({self.between(2, 4)}.0)",
            ]
        )

    def operator(self, shape):
        a, b = self.pick([("x", self.other(shape)), (self.other(shape), "x")])
        return self.pick([f"{a} {self.pick('+-*/')} {b}"] * 4 + ["-x", "x ** 2", "2 ** x"])

    def elementwise(self, shape):
        return self.pick(
            [
                f"ops.{self.pick(UNARY.split())}(x)",
                f"ops.{self.pick(BINARY.split())}(x, {self.other(shape)})",
                f"ops.where(ops.greater(x, 0), {self.other(shape)}, 0.5)",
                "ops.clip(x, -1, 1)",
                f"ops.one_hot(ops.cast(x, 'int32'), 3, axis={self.axis(shape, 1)})",
            ]
        )

    def index(self, shape):
        def part(size):
            low, high = (self.pick(["", self.between(-size - 1, size + 1)]) for _ in range(2))
            return self.pick(
                [
                    ":",
                    "None",
                    str(self.between(-size - 1, size)),
                    f"{low}:{high}",
                    f"{low}:{high}",
                    f"::{self.pick([2, -1, -2])}",
                ]
            )

        parts = [part(size) for size in (*shape, 2)[: self.between(1, len(shape) + (self.dice.random() < 0.1) or 1)]]
        return f"x[{', '.join([self.pick([':'] * 8 + ['...'] * 3 + ['0', '1:']), *parts])}]"

    def reducing(self, shape):
        name, axis = self.pick(f"{REDUCING} {ALONG}".split()), self.axis(shape)
        axis = self.pick([axis] * 6 + [None, (1, -1)])
        keeps = name in REDUCING.split() and name != "count_nonzero" and self.dice.random() < 0.4
        return f"ops.{name}(x, {'1, ' * (name == 'roll')}axis={axis}{', keepdims=True' * keeps})"

    def reshaping(self, shape):
        order, count = self.dice.sample(range(1, len(shape) + 1), len(shape)), math.prod(shape)
        return self.pick(
            [
                f"ops.reshape(x, {self.pick([(-1, count), (-1, 2, count // 2), (-1, *shape[::-1], 1), (-1, 2)])})",
                "ops.reshape(x, (-1, 1) + x.shape[1:])",
                f"ops.transpose(x, {self.pick([(0, *order)] * 5 + [None, tuple(order)])})",
                f"ops.swapaxes(x, {self.axis(shape)}, {self.axis(shape)})",
                f"ops.moveaxis(x, {self.axis(shape)}, {self.axis(shape)})",
                f"ops.expand_dims(x, {self.axis(shape, 1)})",
                f"ops.squeeze(x, {self.axis(shape)})",
                f"ops.tile(x, {(self.pick([1, 1, 1, 2]), *(self.between(1, 2) for _ in shape))})",
                f"ops.repeat(x, 2, {self.axis(shape)})",
                f"ops.pad(x, {((0, 0), *((self.between(0, 1), self.between(0, 2)) for _ in shape))})",
                f"ops.split(x, {self.pick([2, 3, [1], [1, 2]])}, {self.axis(shape)})[{self.pick([0, -1])}]",
                f"ops.unstack(x, axis={self.axis(shape)})[0]",
            ]
        )

    def joining(self, shape):
        name = self.pick(["concatenate", "stack"])
        return f"ops.{name}([x, {self.pick(['x', 'skip', 'x[..., :1]'])}], axis={self.axis(shape, name == 'stack')})"

    def product(self, shape):
        letters, width = "ijklm"[: len(shape)], self.pick([*shape[-1:] * 3, 2])
        return self.pick(
            [
                f"ops.{self.pick(['matmul', 'dot'])}(x, ops.ones({self.pick([(width, 3), (width,)])}))",
                "ops.matmul(x, ops.swapaxes(x, -1, -2))",
                f"ops.einsum('b{letters},b{letters}->{self.pick(['b', 'b', ''])}{letters[1:][::-1]}', x, {self.pick(['x', 'skip'])})",
                f"ops.einsum('...i,ij->...j', x, ops.ones(({width}, 2)))",
            ]
        )

    def any(self, shape):
        families = [self.operator, self.elementwise, self.index, self.reducing, self.reshaping, self.reshaping]
        return "x = " + self.pick([*families, self.joining, self.product])(shape)
