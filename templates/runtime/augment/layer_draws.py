"""Keras's random layers inside the user's own augmentations."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator

import keras

from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import IS_JAX, framework


class BatchDraws(threading.local):
    """Generators with one `seed` draw alike, even in the functions of two inputs."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.uses: collections.Counter[int] = collections.Counter()
        self.sources: dict[object, tuple[Tensor, int]] = {}

    def name_of_next(self, generator: keras.random.SeedGenerator) -> object:
        stated = generator.get_config()["seed"]
        self.uses[id(generator)] += 1
        return object() if stated is None else (stated, self.uses[id(generator)])


BATCH_DRAWS = BatchDraws()


def repeated_graph(seed: Tensor) -> object:
    """TensorFlow's loop or function that is being traced, and that may run many times a batch."""
    if IS_JAX or framework.executing_eagerly():
        return None
    graph = framework.compat.v1.get_default_graph()
    while type(graph).__name__ == "CondBranchFuncGraph":
        graph = graph.outer_graph
    return None if graph is getattr(seed, "graph", None) else graph


@contextlib.contextmanager
def layers_drawing_from(seed: Tensor) -> Iterator[None]:
    """A layer's own generator is no part of a JAX step, and would never move on.

    On TensorFlow, batches that are made side by side could read the same state of it.
    """
    counter, usual = itertools.count(), keras.random.SeedGenerator.next

    def next_seed(
        generator: keras.random.SeedGenerator, ordered: bool = True
    ) -> Tensor:
        name, sources = BATCH_DRAWS.name_of_next(generator), BATCH_DRAWS.sources
        graph, source = repeated_graph(seed), seed
        if graph is not None:  # each turn needs another seed
            state = usual(generator, ordered)
            source = state ^ framework.random.uniform([2], 0, 2**30, state.dtype)
        place = name, graph and framework.compat.v1.get_default_graph()
        return framework.random.fold_in(
            *sources.setdefault(place, (source, next(counter)))
        )

    keras.random.SeedGenerator.next = next_seed
    try:
        yield
    finally:
        keras.random.SeedGenerator.next = usual


@contextlib.contextmanager
def layers_in_training() -> Iterator[None]:
    """Or noise and dropout would do nothing. A network with weights is left to predict."""
    usual = keras.Layer.__call__
    callers: list[keras.Layer] = []

    def call(layer: keras.Layer, *given: object, **named: object) -> Tensor:
        if not (callers or layer.weights or given[1:]):
            named.setdefault("training", True)
        callers.append(layer)
        try:
            return usual(layer, *given, **named)
        finally:
            callers.pop()

    keras.Layer.__call__ = call
    try:
        yield
    finally:
        keras.Layer.__call__ = usual
