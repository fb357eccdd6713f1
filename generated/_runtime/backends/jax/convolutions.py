"""A kernel's gradient on a CPU, where XLA's own is up to 25 times slower than the convolution.

It is one product of each window with the result's slope, for a few examples at a time.
"""

import contextlib
import functools
import itertools
import math
import types
from collections.abc import Callable, Iterator
from typing import TypeAlias

import jax
import keras

from ...keras_fixes.operations import Tensor, ops
from ...keras_fixes.private import all_layers

OfTwo: TypeAlias = Callable[[Tensor, Tensor], Tensor]
WINDOWS_AT_ONCE = 1024  # which stay in a core's cache
MOST_KERNEL_PLACES = 49  # each is an operation to compile


def kernel_gradient(layer: keras.Layer, x: Tensor, slopes: Tensor) -> Tensor:
    sides, strides, gaps = slopes.shape[1:-1], layer.strides, layer.dilation_rate
    reach = [
        (size - 1) * gap + 1 for size, gap in zip(layer.kernel_size, gaps, strict=True)
    ]
    pads = jax.lax.padtype_to_pads(x.shape[1:-1], reach, strides, layer.padding.upper())
    most = max(WINDOWS_AT_ONCE // math.prod(sides), 1)
    rows = max(count for count in range(1, most + 1) if len(x) % count == 0)

    def seen_from(padded: Tensor, place: tuple[int, ...]) -> Tensor:
        cuts = (
            slice(at * gap, at * gap + (side - 1) * stride + 1, stride)
            for at, gap, side, stride in zip(place, gaps, sides, strides, strict=True)
        )
        return padded[:, *cuts]

    def add_rows(total: Tensor, some: tuple[Tensor, Tensor]) -> tuple[Tensor, None]:
        padded = jax.numpy.pad(some[0], [(0, 0), *pads, (0, 0)])
        places = itertools.product(*map(range, layer.kernel_size))
        windows = jax.numpy.stack([seen_from(padded, at) for at in places], -2)
        flat = some[1].reshape(-1, len(total))
        return total + flat.T @ windows.reshape(len(flat), -1), None

    parts = tuple(own.reshape(-1, rows, *own.shape[1:]) for own in (x, slopes))
    width = math.prod(layer.kernel_size) * x.shape[-1]
    total, _ = jax.lax.scan(add_rows, jax.numpy.zeros((slopes.shape[-1], width)), parts)
    return total.T.reshape(*layer.kernel_size, x.shape[-1], -1)


def with_quick_gradient(as_keras_does: OfTwo, of_kernel: OfTwo) -> OfTwo:
    """`as_keras_does` takes an input and a kernel; `of_kernel`, that input and the result's slopes."""

    def forward(x: Tensor, kernel: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        return as_keras_does(x, kernel), (x, kernel)

    def backward(kept: tuple[Tensor, Tensor], slopes: Tensor) -> tuple[Tensor, Tensor]:
        x, kernel = kept
        [of_x] = jax.vjp(lambda x: as_keras_does(x, kernel), x)[1](slopes)
        return of_x, of_kernel(x, slopes)

    convolve = jax.custom_vjp(lambda x, kernel: as_keras_does(x, kernel))
    convolve.defvjp(forward, backward)
    return lambda *given: convolve(*map(ops.convert_to_tensor, given))


def transposed_call(layer: keras.Layer) -> Callable[[Tensor], Tensor]:
    """The layer is a convolution run backwards, so its input and its slopes swap places."""
    convolve = with_quick_gradient(
        lambda x, kernel: ops.conv_transpose(x, kernel, layer.strides, layer.padding),
        lambda x, slopes: kernel_gradient(layer, slopes, x),
    )

    def call(inputs: Tensor) -> Tensor:
        sums = convolve(inputs, layer.kernel)
        return layer.activation(ops.add(sums, layer.bias) if layer.use_bias else sums)

    return call


def quicker_methods(layer: keras.Layer) -> dict[str, Callable[..., Tensor]]:
    kind = type(layer)
    if not (
        kind in (keras.layers.Conv2D, keras.layers.Conv2DTranspose)
        and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")
        and 1 < math.prod(layer.kernel_size) <= MOST_KERNEL_PLACES
    ):
        return {}
    if kind is keras.layers.Conv2DTranspose:
        is_unwrapped = layer.call == types.MethodType(kind.call, layer)
        is_usual = layer.output_padding is None and max(layer.dilation_rate) == 1
        return {"call": transposed_call(layer)} if is_unwrapped and is_usual else {}
    convolve = with_quick_gradient(
        functools.partial(kind.convolution_op, layer),
        functools.partial(kernel_gradient, layer),
    )
    return {"convolution_op": convolve} if layer.groups == 1 else {}


@contextlib.contextmanager
def quick_kernel_gradients(model: keras.Model) -> Iterator[None]:
    """For what is differentiated inside it."""
    with contextlib.ExitStack() as undo:
        for layer in all_layers(model):
            for name, method in quicker_methods(layer).items():
                vars(layer)[name] = method
                undo.callback(vars(layer).pop, name, None)
        yield
