"""The user's own augmentations, which are traced once and then run compiled."""

import contextlib
import functools
import random
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import keras
import numpy as np

from ..errors import ScriptError
from ..fields.input import Input
from ..io.libraries import tensorflow_for
from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import IS_JAX, framework, shaped_like
from .layer_draws import layers_drawing_from, layers_in_training

OwnFunction = Callable[..., Tensor]
SEEDED_DRAWS = "keras.random" if IS_JAX else "tf.random.stateless_uniform or its kin"
HOW_TO_DRAW = f"give it a `seed` parameter, and pass that to {SEEDED_DRAWS}"


def names_in(function: OwnFunction) -> set[str]:
    return set(getattr(getattr(function, "__code__", None), "co_names", ()))


def generator_states(function: OwnFunction) -> str:
    """Of NumPy's own generator, and those that the function names. Keras uses Python's."""
    states: list[object] = [np.random.get_state()]
    for name in sorted(names_in(function)):
        value = function.__globals__.get(name)
        owner = getattr(value, "__self__", value)  # for `from random import uniform`
        if isinstance(owner, np.random.Generator):
            states.append(owner.bit_generator.state)
        elif isinstance(owner, np.random.RandomState):
            states.append(owner.get_state())
        elif owner is random or type(owner) is random.Random:
            states.append(owner.getstate())
    return repr(states)


@contextlib.contextmanager
def watching_draws(function: OwnFunction, is_stored: bool) -> Iterator[None]:
    """A run of the first rules goes on as it began."""
    before = generator_states(function)
    yield
    names = names_in(function)
    on_the_host = {"numpy_function", "py_function", "pure_callback"} & names
    makes_one = {"default_rng", "RandomState"} & names and not on_the_host
    if not is_stored and (makes_one or generator_states(function) != before):
        problem = f"{function.__name__} draws from NumPy or `random` only once, when it is compiled"
        raise ScriptError(
            f"{problem}, so every batch would get the same: {HOW_TO_DRAW}."
        )


def refuse_augmentation(function: OwnFunction, error: Exception) -> NoReturn:
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == file]
    problem = f"{function.__name__}{''.join(lines[-1:])} can't be compiled"
    advice = f"Write it in keras.ops; for random numbers, {HOW_TO_DRAW}."
    # TensorFlow puts a traceback before the cause, and Keras puts it in bold among other lines.
    cause = str(error).strip().splitlines() or [""]
    said = cause[-1 if cause[0].startswith("in user code") or not IS_JAX else 0].strip()
    said = [said, *re.findall(r"\x1b\[1m([^\x1b\n]+)", str(error))][-1]
    raise ScriptError(f"{problem} ({said or type(error).__name__}). {advice}")


@functools.cache
def as_graph(
    function: OwnFunction,
) -> Any:  # TensorFlow may be absent, so its type has no name
    tensorflow = tensorflow_for(function.__name__)
    print(f"{function.__name__} runs in TensorFlow on the host, which is slower.")

    def on_the_cpu(x: Tensor, **options: object) -> Tensor:
        with tensorflow.device("CPU:0"):
            return function(x, **options)

    return tensorflow.function(on_the_cpu)


def in_tensorflow(
    function: OwnFunction,
    x: Tensor,
    seeded: dict[str, Tensor],
    options: dict[str, object],
) -> Tensor:
    """From inside a JAX step, for a function that was written for tf.data."""
    graph = as_graph(function)

    def call(x: Tensor, seeded: dict[str, Tensor]) -> np.ndarray:
        seeds = {name: np.asarray(value, "int64") for name, value in seeded.items()}
        return np.asarray(graph(np.asarray(x), **seeds, **options), x.dtype)

    # Traced now, as a failure inside the step could not be named.
    blank_seeds = dict.fromkeys(seeded, np.zeros(2, "int64"))
    traced = graph.get_concrete_function(
        np.zeros(x.shape, x.dtype), **blank_seeds, **options
    )
    if not traced.output_shapes.is_compatible_with(x.shape):
        raise ValueError(f"it gives the shape {traced.output_shapes}, not {x.shape}")
    like_x = framework.ShapeDtypeStruct(x.shape, x.dtype)
    return framework.pure_callback(call, like_x, x, seeded)


def in_jax_step(
    function: OwnFunction,
    x: Tensor,
    seed: Tensor,
    seeded: dict[str, Tensor],
    options: dict[str, object],
) -> Tensor:
    try:
        with keras.StatelessScope(), layers_drawing_from(seed):
            result = function(x, **seeded, **options)
        if isinstance(result, framework.Array):
            return result
    except ScriptError:
        raise
    except Exception:
        if not sys.modules.get("tensorflow"):  # so it can't have been written for that
            raise
    return in_tensorflow(function, x, seeded, options)


def own_augmentation(
    function: OwnFunction,
    field: Input,
    x: Tensor,
    layers_seed: Tensor = None,
    /,
    **options: object,
) -> Tensor:
    """`layers_seed` is given where the function takes no `seed` itself."""
    seeded = {"seed": options.pop("seed")} if "seed" in options else {}
    seed = seeded.get("seed", layers_seed)
    mode = contextlib.nullcontext() if field.reads_as_stored else layers_in_training()
    try:
        with watching_draws(function, field.reads_as_stored), mode:
            if not IS_JAX:
                with layers_drawing_from(seed):
                    return shaped_like(function(x, **seeded, **options), x)
            return shaped_like(in_jax_step(function, x, seed, seeded, options), x)
    except ScriptError:
        raise
    except Exception as error:
        refuse_augmentation(function, error)
