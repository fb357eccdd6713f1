"""No two layers of a model may have the same name."""

from __future__ import annotations

import re
from collections import Counter

from ...diagnostics import Label, Span
from ...plan.model import Node
from ..values import codes
from ..values.report import Report
from ..values.values import Val, show


class LayerNames:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._named: dict[str, Span] = {}

    def reserve(self, name: str, span: Span) -> None:
        """An input is a layer too."""
        self._named[name] = span

    def add(self, layer: Val) -> None:
        name = layer.value.get("name")
        if name in self._named:
            again = self._named[name] == layer.span
            hint = "in a loop or a block, build the name from an argument" if again else "rename one"
            related = () if again else (Label(self._named[name], "first used here"),)
            self._report.add(
                codes.LAYER_NAME,
                f"two layers are named {show(name)}",
                layer.arguments["name"].span,
                hint,
                related=related,
            )
        elif name is not None:
            self._named[name] = layer.span

    def check_automatic(self, nodes: list[Node]) -> None:
        """Keras names the other layers "dense", "dense_1" and so on, whatever is taken."""
        seen: Counter[str] = Counter()
        for node in nodes:
            if node.layer.get("name") is None and node.layer.path.startswith(("layers.", "ops.")):
                stem = re.sub(
                    r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", node.layer.path.partition(".")[2]
                ).lower()
                name = f"{stem}_{seen[stem]}".removesuffix("_0")
                seen[stem] += 1
                if name in self._named:
                    related = (Label(node.span, "this layer gets it"),)
                    self._report.add(
                        codes.LAYER_NAME,
                        f"Keras gives the name {show(name)} to another layer",
                        self._named[name],
                        "pick another name",
                        related=related,
                    )
