"""The layers `language_model` and `decoder`, which are one network with its weights."""

import dataclasses
import functools
import json
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from ..errors import ScriptError
from ..io.hub_files import HUB
from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import IS_JAX, framework
from ..model.divided import refill, weight_from_parts, whole_value
from ..model.origins import Origin, recalled_now
from .architecture import Architecture, architecture_of
from .configs import llama_config
from .model_files import ModelFiles, open_model_files
from .transformer import Transformer

NEW_DEVIATION = 0.02  # of a new decoder's weights


@dataclasses.dataclass
class HeldWeights:
    """By their names. Keras does not look inside this, so it saves none of the borrowed."""

    trained: dict[str, keras.Variable] = dataclasses.field(default_factory=dict)
    borrowed: dict[str, keras.Variable] = dataclasses.field(default_factory=dict)

    @property
    def in_use(self) -> dict[str, keras.Variable]:
        """A trained weight takes the place of the one that it began from."""
        return self.borrowed | self.trained


def tensors_of(variables: dict[str, keras.Variable]) -> dict[str, Tensor]:
    if IS_JAX:
        return {name: own.value for name, own in variables.items()}
    return {
        name: framework.convert_to_tensor(own.value) for name, own in variables.items()
    }


def stored_weight(
    files: ModelFiles, name: str, shape: Sequence[int], dtype: str
) -> Tensor:
    return weight_from_parts(shape, lambda part: files.read(name, part).astype(dtype))


def new_weight(name: str, plan: Architecture) -> keras.Initializer:
    if name.endswith("lora_A.weight"):  # as peft draws it
        return keras.initializers.VarianceScaling(1 / 3, "fan_out", "uniform")
    if name.endswith(("lora_B.weight", ".bias")):
        return keras.initializers.Zeros()
    if "norm" in name:
        return keras.initializers.Ones()
    # All blocks add to one sum, whose size then does not grow with their number.
    adds = name.endswith(("o_proj.weight", "down_proj.weight"))
    shrinking = (2 * len(plan.windows)) ** 0.5 if adds else 1
    return keras.initializers.RandomNormal(stddev=NEW_DEVIATION / shrinking)


def drawn_weight(draw: keras.Initializer, shape: Sequence[int], dtype: str) -> Tensor:
    whole = np.asarray(draw(shape, dtype))
    return weight_from_parts(shape, lambda part: whole[part].copy())


@keras.saving.register_keras_serializable("tpugen")
class TextDecoder(keras.Layer):
    """From ids to logits. With `lora`, its own weights are only the adapters.

    The first weights come from `files`. With none, they are drawn.
    """

    saves_in_parts = True

    def __init__(
        self,
        source: str,
        stored: Origin,
        lora: int | None = None,
        lora_alpha: float = 8,
        lora_targets: Sequence[str] | None = None,
        precision: str = "float32",
        recompute: bool = False,
        files: ModelFiles | None = None,
        name: str = "decoder",
    ) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.source, self.precision, self.recompute = source, precision, recompute
        self.lora, self.lora_alpha = lora, lora_alpha
        # Keras would wrap a list or a dict that it saw being set.
        object.__setattr__(self, "origin", {source: stored})
        object.__setattr__(self, "lora_targets", lora_targets)
        self.plan = architecture_of(json.loads(stored["config"]), source)
        self.held, shapes = HeldWeights(), self.plan.shapes()
        if lora:
            shapes = self.plan.adapter_shapes(lora, lora_targets)
            self.borrow(files)
        for key, shape in shapes.items():
            first = functools.partial(drawn_weight, new_weight(key, self.plan))
            if files and not lora:
                first = functools.partial(stored_weight, files, key)
            self.held.trained[key] = self.add_weight(shape, first, name=key)
        self.built = True

    def borrow(self, files: ModelFiles | None = None) -> None:
        """The source's weights, frozen."""
        if self.held.borrowed:
            return
        files = files or open_model_files(
            self.source, self.origin[self.source]["revision"]
        )
        dtype = "bfloat16" if self.precision == "bfloat16" else "float32"
        for key, shape in self.plan.shapes().items():
            read = functools.partial(stored_weight, files, key)
            self.held.borrowed[key] = keras.Variable(
                read, shape, dtype, False, name=key
            )

    def borrowed_variables(self) -> list[keras.Variable]:
        return list(self.held.borrowed.values())

    @property
    def adapter_scale(self) -> float:
        return self.lora_alpha / self.lora if self.lora else 0.0

    def transformer(self, as_loaded: bool = False) -> Transformer:
        held = self.held.borrowed if as_loaded else self.held.in_use
        dtype = self.precision.removeprefix("mixed_")
        parts = tensors_of(held), dtype, self.adapter_scale, self.recompute
        return Transformer(self.plan, *parts)

    def merged(self, name: str) -> np.ndarray:
        """One weight in float32, with its adapter added."""
        held, stem = self.held.in_use, name.removesuffix("weight")
        weight = np.asarray(whole_value(held[name]), "float32")
        if f"{stem}lora_A.weight" not in held:
            return weight
        first, second = (
            whole_value(held[f"{stem}lora_{side}.weight"]) for side in "AB"
        )
        change = self.adapter_scale * second @ first
        return np.asarray(weight + (change.T if self.plan.is_gpt2 else change))

    def call(self, rows: Tensor) -> Tensor:
        transformer = self.transformer()
        return transformer.logits(transformer.hidden(rows))

    def compute_output_spec(self, rows: keras.KerasTensor) -> keras.KerasTensor:
        if (length := rows.shape[1]) > self.plan.longest:
            problem = f"{self.source} takes at most {self.plan.longest:,} tokens"
            raise ScriptError(f"{problem}, but `length` is {length:,}.")
        return keras.KerasTensor((*rows.shape, self.plan.vocabulary), "float32")

    def save_own_variables(self, store: MutableMapping[str, np.ndarray]) -> None:
        for at, weight in enumerate(self.held.trained.values()):
            store[str(at)] = whole_value(weight)

    def load_own_variables(self, store: Mapping[str, Tensor]) -> None:
        if (count := len(store.keys())) != len(self.held.trained):
            problem = f"the file has {count} weights for the language model"
            raise ValueError(f"{problem}, which trains {len(self.held.trained)}")
        for at, weight in enumerate(self.held.trained.values()):
            refill(weight, store[str(at)])

    def get_config(self) -> dict[str, object]:
        names = (
            "name",
            "source",
            "lora",
            "lora_alpha",
            "lora_targets",
            "precision",
            "recompute",
        )
        config = {name: getattr(self, name) for name in names}
        return config | {"stored": json.dumps(self.origin[self.source])}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**(config | {"stored": json.loads(config["stored"])}))


def decoder_of(model: keras.Model) -> TextDecoder:
    if not hasattr(layer := model.layers[-1], "transformer"):
        raise ScriptError("These weights are not of a `language_model` or a `decoder`.")
    found: TextDecoder = layer
    return found


def load_language_model(
    source: str, revision: str | None = None, weights: bool = True, **options: Any
) -> TextDecoder:
    """infer.py passes `weights=False`, and then needs the source only for LoRA."""
    stored = recalled_now().origins.get(source)
    if stored and not weights:
        return TextDecoder(source, stored, **options)
    if stored or source.startswith(HUB):
        revision = (stored or {}).get("revision") or revision
    else:
        revision = None
    files = open_model_files(source, revision)
    stored = files.origin | {"config": json.dumps(files.config)}
    return TextDecoder(source, stored, files=files, **options)


def new_decoder(
    vocabulary: int,
    length: int,
    precision: str = "float32",
    recompute: bool = False,
    **sizes: int,
) -> TextDecoder:
    stored: Origin = {"config": json.dumps(llama_config(vocabulary, length, **sizes))}
    return TextDecoder("the decoder", stored, precision=precision, recompute=recompute)
