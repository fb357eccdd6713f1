"""What training asks of a backend. TensorFlow and JAX each provide it."""

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Self, TypeAlias, TypeVar

import keras
import numpy as np

from ..fields.collection import Packed
from ..flags import DeviceFlags
from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import Function, Variables
from ..loading.loader import Loader
from ..loading.recipe import BatchParts, Recipe, Step

Steps: TypeAlias = Callable[[Loader, int], None]  # takes that many batches
Forward: TypeAlias = Callable[[Packed], dict[str, Tensor]]  # to each output's result
Beside = TypeVar("Beside")  # the tensors that come with a loss


class Backend(abc.ABC):
    name: str  # as Keras knows it
    device: str  # the kind that "auto" came to
    replicas: int
    jit: bool = False  # whether TensorFlow compiles the step with XLA
    is_chief: bool = True  # among several workers, the one that writes
    leaves_divided = False  # whether `bring_home` passes over sharded weights

    @classmethod
    @abc.abstractmethod
    def connect(
        cls, flags: DeviceFlags, replicas: int | None = None, jit: str = "never"
    ) -> Self:
        """Find the devices. `jit` is "always", "on_gpu" or "never"."""

    def fewest_quick_rows(self, model: keras.Model) -> int:
        """On a replica. A smaller batch may take a slow kernel."""
        return 1

    @abc.abstractmethod
    def scope(self) -> AbstractContextManager[object]:
        """Variables that are made inside it are copied to every replica."""

    @abc.abstractmethod
    def loader(self, recipe: Recipe, first_step: int = 0) -> Loader:
        """The batches from that step on, each shared among the replicas."""

    @staticmethod
    @abc.abstractmethod
    def whole_batches(recipe: Recipe, first_step: int = 0) -> Iterator[BatchParts]:
        """The same batches as NumPy arrays, which one worker can make by itself."""

    @abc.abstractmethod
    def repeat(self, step: Step, variables: Variables, sums: Variables) -> Steps:
        """Compile a step that uses these variables and metrics' sums, to be run many times a call."""

    def repeat_training(
        self, step: Step, variables: Variables, sums: Variables, model: keras.Model
    ) -> Steps:
        """As `repeat`, for a step that changes the model."""
        return self.repeat(step, variables, sums)

    @abc.abstractmethod
    def predicting(
        self, forward: Forward, model: keras.Model
    ) -> Callable[[Recipe], Iterator[dict[str, np.ndarray]]]:
        """Compile `forward`. The result gives it for each batch of a pass, in NumPy.

        Every recipe must make its batches in the same way.
        """

    @abc.abstractmethod
    def compiled(
        self, function: Callable[..., Tensor], variables: Variables
    ) -> Callable[..., Tensor]:
        """A function that reads these variables, and that every device runs whole. It may reuse its first argument's memory."""

    @abc.abstractmethod
    def gradients(
        self,
        model: keras.Model,
        optimizer: keras.Optimizer,
        weights: Variables,
        loss_of: Callable[[], tuple[Tensor, Beside]],
    ) -> tuple[list[Tensor], Beside]:
        """Inside a step: differentiate a loss by some of the model's weights.

        `loss_of` gives the loss and other tensors, which come back beside the gradients.
        It may read the model's variables, and the optimizer's scale.
        """

    @abc.abstractmethod
    def apply_gradients(
        self, optimizer: keras.Optimizer, weights: Variables, gradients: list[Tensor]
    ) -> None:
        """Inside a step: have the optimizer update these weights."""

    @abc.abstractmethod
    def trace(self, folder: str) -> AbstractContextManager[object]:
        """Record what runs inside it, for TensorBoard's profiler."""

    @abc.abstractmethod
    def on_cpu(self) -> "AbstractContextManager[Backend]":
        """Gives one for a single CPU of this host. Inside it, Keras sees no other device."""

    @abc.abstractmethod
    def chip_mark(self) -> str:
        """What `chip_marked` knows the devices by."""

    # The rest suits a backend whose step sees the whole batch, on one host.

    def total(self, value: Tensor) -> Tensor:
        """Inside a step: the sum of a number over the replicas."""
        return value

    def mean(self, value: Tensor) -> Tensor:
        """Inside a step: the mean of a number over the replicas."""
        return value

    def gather(self, share: Tensor) -> Tensor:
        """Inside a step: every replica's rows, in order. A gradient goes back to each."""
        return share

    def whole_batch_size(self, share: Tensor) -> Tensor:
        """Inside a step: the number of examples on all replicas together."""
        return share.shape[0]

    def as_traced(self, function: Function, called: Iterable[object]) -> Function:
        """For a part of a step that calls these losses or metrics, and no other code of a user's."""
        return function

    def adapt_model(self, model: keras.Model) -> None:  # noqa: B027
        """Mend what Keras's layers do wrongly on several replicas."""

    def adapt_optimizer(self, optimizer: keras.Optimizer) -> None:  # noqa: B027
        """Mend what Keras's optimizers do wrongly on several replicas."""

    def even_out(self, variables: Variables) -> None:  # noqa: B027
        """Share metrics' sums evenly among the replicas, as resuming does."""

    def on_any_worker(self, *flags: bool) -> Sequence[bool]:
        """Workers must save and stop at one step, whatever their clocks and signals."""
        return flags

    def bring_home(self, variables: Variables) -> None:  # noqa: B027
        """Make them whole on this host. Every worker must call it at the same point."""

    def naming_failures(self) -> AbstractContextManager[object]:
        """Inside it, an error that the library buries becomes one line."""
        return contextlib.nullcontext()
