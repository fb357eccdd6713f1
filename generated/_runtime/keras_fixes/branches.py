"""Steers the branches that Keras takes for one kind of device."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from .operations import Tensor
from .private import modules_of_operations


class JaxOn:
    """Stands in for `jax` inside one of Keras's modules."""

    def __init__(self, jax: Any, devices: Sequence[Any]) -> None:
        self.real, self.pretended = jax, devices

    def devices(self, *_: Any, **__: Any) -> Sequence[Any]:
        return self.pretended

    def default_backend(self) -> str:
        return str(self.pretended[0].platform)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


@contextlib.contextmanager
def keras_as_on(platform: str, devices: Sequence[Any] = ()) -> Iterator[None]:
    """Only Keras's operations are deceived. Variables and batches stay where they are."""
    devices = devices or [SimpleNamespace(platform=platform, device_kind=platform)]
    answers = {
        "_is_gpu_available": lambda: platform == "gpu",
        "_cpu_only": lambda: platform == "cpu",
    }
    with contextlib.ExitStack() as patches:
        for names in map(vars, modules_of_operations()):
            stand_ins = answers | {"jax": JaxOn(names.get("jax"), devices)}
            before = {name: names[name] for name in stand_ins if name in names}
            patches.callback(names.update, before)
            names.update({name: stand_ins[name] for name in before})
        yield


def close_attention_kernel_of_tpus() -> None:
    """It is causal and unscaled. Keras's setting does not reach a direct call."""
    for names in map(vars, modules_of_operations()):
        attend = names.get("dot_product_attention")
        if "wrap_flash_attention" in names and not hasattr(attend, "__wrapped__"):
            names["dot_product_attention"] = never_flash_on_tpus(names)


def never_flash_on_tpus(names: dict[str, Any]) -> Callable[..., Tensor]:
    @functools.wraps(attend := names["dot_product_attention"])
    def guarded(*given: Tensor, **options: object) -> Tensor:
        if names["jax"].devices()[0].platform == "tpu":
            options["flash_attention"] = False
        return attend(*given, **options)

    return guarded
