"""Two gradients that XLA would work out at a greater cost by itself."""

from collections.abc import Callable

from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import IS_JAX, framework


@ops.custom_gradient
def adapter_product(
    narrow: Tensor, adapter: Tensor
) -> tuple[Tensor, Callable[..., Tensor]]:
    """Left to itself, XLA turns the wide gradient over, which takes a sixth of a CPU's step."""

    def gradients(*given: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
        wide = given[0] if upstream is None else upstream
        turned = ops.einsum("btr,bte->re", narrow, wide)
        return ops.einsum("bte,er->btr", wide, adapter), ops.transpose(turned)

    return ops.einsum("btr,er->bte", narrow, adapter), gradients


def pulled_back(
    block: Callable[..., Tensor], arguments: list[Tensor], upstream: Tensor
) -> tuple[Tensor, ...]:
    if IS_JAX:
        return tuple(framework.vjp(block, *arguments)[1](upstream))
    with framework.GradientTape() as tape:
        tape.watch(arguments)
        result = block(*arguments)
    return tuple(tape.gradient(result, arguments, upstream))


def recomputed(block: Callable[..., Tensor], x: Tensor, *weights: Tensor) -> Tensor:
    """`block(x, *weights)`, which has the shape of `x`. Only `x` is kept for the backward pass."""

    @ops.custom_gradient
    def forgetting(x: Tensor, *weights: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        def gradients(*given: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
            upstream = given[0] if upstream is None else upstream
            # This makes it wait. With `keras.remat`, a CPU computes all blocks again at once.
            return pulled_back(block, [x + 0 * upstream, *weights], upstream)

        return block(x, *weights), gradients

    return forgetting(x, *weights)
