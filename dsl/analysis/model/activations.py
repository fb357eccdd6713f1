"""Follows the last activation through a layer, to tell probabilities from logits."""

from __future__ import annotations

import re
from typing import Any

from ...catalog import hub
from ...catalog.hub import PRETRAINED
from ...catalog.signatures import argument
from ...diagnostics import Label
from ...plan.expressions import Made
from ...plan.model import Node
from ..values import codes
from ..values.report import Report
from ..values.values import Flow, Val

_KEEPS_ACTIVATION = re.compile(r"layers\.(Identity|Flatten|Reshape|Dropout|Average|GlobalAveragePooling\dD)")


def _own_activation(layer: Made) -> Any:
    if layer.path.startswith("applications."):
        has_top = argument(layer, "include_top") and not layer.get("taps")
        return argument(layer, "classifier_activation") if has_top else None
    if isinstance(inner := layer.get("layer") or layer.get("activation"), Made):
        return _own_activation(inner)
    if layer.path in ("layers.Softmax", "layers.ReLU", "layers.LeakyReLU", "layers.ELU"):
        return layer.path.removeprefix("layers.").lower()
    return argument(layer, "activation")


def activation_after(report: Report, nodes: list[Node], layer: Val, sources: list[Flow]) -> str | None:
    made, before = layer.value, {each.activation for each in sources}
    own = _own_activation(made)
    stands_alone = made.path in ("layers.Activation", "layers.Softmax")
    if stands_alone and own in ("softmax", "sigmoid") and before <= {"softmax", "sigmoid"}:
        related = (Label(nodes[sources[0].node].span, "this already gives probabilities"),)
        report.add(
            codes.HEAD, f"{own} is applied to probabilities", layer.span, "remove one of the two", related=related
        )
    if _KEEPS_ACTIVATION.fullmatch(made.path) or (stands_alone and own in (None, "linear")):
        return before.pop() if len(before) == 1 else None
    return None if ":" in made.path or (made.path == PRETRAINED and not hub.takes_raw_pixels(made)) else own or "linear"
