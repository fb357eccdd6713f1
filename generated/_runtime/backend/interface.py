"""What training asks of a backend. TensorFlow and JAX each provide it."""

import abc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self, TypeAlias

import keras

from ..flags import DeviceFlags

Tensor: TypeAlias = Any  # TensorFlow's or JAX's
Pipeline: TypeAlias = Any  # a tf.data.Dataset, on both backends


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    weights: Tensor | None = None  # 0 for padding; None where every example counts


Step: TypeAlias = Callable[[Batch], None]
Steps: TypeAlias = Callable[[Iterator[Any], int], None]  # takes that many batches


class Backend(abc.ABC):
    device: str  # the kind that "auto" came to
    replicas: int
    jit: bool = False  # whether TensorFlow compiles the step with XLA
    is_chief: bool = True  # among several workers, the one that writes

    @classmethod
    @abc.abstractmethod
    def connect(
        cls, flags: DeviceFlags, replicas: int | None = None, jit: str = "never"
    ) -> Self:
        """Find the devices. `jit` is "always", "on_gpu" or "never"."""

    @abc.abstractmethod
    def scope(self) -> AbstractContextManager[object]:
        """Variables that are made inside it are copied to every replica."""

    @abc.abstractmethod
    def distribute(self, pipeline: Pipeline) -> Iterator[Any]:
        """Its batches, each shared among the replicas."""

    @abc.abstractmethod
    def repeat(self, step: Step, variables: Sequence[keras.Variable]) -> Steps:
        """Compile a step that uses these variables, to be run many times a call."""

    def repeat_training(
        self, step: Step, variables: Sequence[keras.Variable], model: keras.Model
    ) -> Steps:
        """As `repeat`, for a step that changes the model."""
        return self.repeat(step, variables)

    @abc.abstractmethod
    def predict(
        self, forward: Callable[[Tensor], Tensor], inputs: Pipeline, model: keras.Model
    ) -> Iterator[Any]:
        """What `forward` gives for each batch, as NumPy arrays."""

    @abc.abstractmethod
    def gradients(
        self, model: keras.Model, inputs: Tensor, loss_of: Callable[..., Any]
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """Inside a step: run the model, and differentiate its loss.

        `loss_of(outputs, penalties)` gives the loss and each example's losses. The
        result is the gradients, the outputs and those losses.
        """

    @abc.abstractmethod
    def apply_gradients(self, model: keras.Model, gradients: list[Tensor]) -> None:
        """Inside a step: have the model's optimizer update its weights."""

    @abc.abstractmethod
    def trace(self, folder: str) -> AbstractContextManager[object]:
        """Record what runs inside it, for TensorBoard's profiler."""

    # The rest suits a backend whose step sees the whole batch, on one host.

    def total(self, value: Tensor) -> Tensor:
        """Inside a step: the sum of a number over the replicas."""
        return value

    def whole_batch_size(self, share: Tensor) -> Tensor:
        """Inside a step: the number of examples on all replicas together."""
        return share.shape[0]

    def adapt_model(self, model: keras.Model) -> None:  # noqa: B027
        """Mend what Keras's layers do wrongly on several replicas."""

    def adapt_optimizer(self, optimizer: keras.Optimizer) -> None:  # noqa: B027
        """Mend what Keras's optimizers do wrongly on several replicas."""

    def even_out(self, variables: Sequence[keras.Variable]) -> None:  # noqa: B027
        """Share metrics' sums evenly among the replicas, as resuming does."""

    def on_any_worker(self, *flags: bool) -> Sequence[bool]:
        """Workers must save and stop at one step, whatever their clocks and signals."""
        return flags
