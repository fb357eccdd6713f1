"""Has Keras take the branches that it takes on a GPU or a TPU, on a machine that has neither."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any
from unittest import mock


class _JaxOn:
    """Stands in for `jax` inside one of Keras's modules."""

    def __init__(self, jax: Any, devices: Sequence[Any]) -> None:
        self._jax, self._devices = jax, devices

    def devices(self, *_: Any, **__: Any) -> Sequence[Any]:
        return self._devices

    def default_backend(self) -> str:
        return str(self._devices[0].platform)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._jax, name)


@contextlib.contextmanager
def keras_as_on(platform: str, devices: Sequence[Any] = ()) -> Iterator[None]:
    """Only Keras's operations are deceived. Variables and batches stay where they are."""
    devices = devices or [SimpleNamespace(platform=platform, device_kind=platform)]
    answers = {"_is_gpu_available": lambda: platform == "gpu", "_cpu_only": lambda: False}
    with contextlib.ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("keras.src.backend.") and name.endswith((".nn", ".rnn", ".numpy")):
                stand_ins = answers | {"jax": _JaxOn(vars(module).get("jax"), devices)}
                for attribute in stand_ins.keys() & vars(module).keys():
                    patches.enter_context(mock.patch.object(module, attribute, stand_ins[attribute]))
        yield
