"""The base of a model in the subclass style."""

import json
from typing import Self

import keras
import numpy as np

from ..keras_fixes.layers import fix_layers
from .origins import Recalled, building_as, origins_in, recalled_now
from .precision import dtype_policy

BUILT_AS = "built_as"


class Subclassed(keras.Model):
    """Its file holds no layers, so loading builds and mends them as the script did."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.has_first_rules = recalled_now().has_first_rules

    def get_config(self) -> dict[str, object]:
        built_as = [origins_in(self), self.has_first_rules, self.dtype_policy.name]
        # A plain script's class would refuse another key, but passes over one in here.
        policy = keras.dtype_policies.serialize(self.dtype_policy)
        return {
            **super().get_config(),
            "dtype": policy | {BUILT_AS: json.dumps(built_as)},
        }

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        stored = own if isinstance(own := config.get("dtype"), dict) else {}
        earlier = [recalled_now().origins, True, keras.config.dtype_policy().name]
        *recalled, policy = json.loads(stored.get(BUILT_AS, json.dumps(earlier)))
        with building_as(Recalled(*recalled)), dtype_policy(policy):
            model: Self = super().from_config(config)
        return model

    def build_from_config(self, config: dict[str, object]) -> None:
        super().build_from_config(config)
        blanks = keras.tree.map_shape_structure(
            lambda shape: np.zeros((1, *shape[1:]), "float32"), config["input_shape"]
        )
        fix_layers(self, blanks, "cpu", False, self.has_first_rules)
