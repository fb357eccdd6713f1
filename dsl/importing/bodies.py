"""The lines of `model`, and the blocks and shared networks that they use."""

import itertools
import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from ..analysis.training.sweep import as_written
from ..language.sections import RESERVED_NAMES
from ..language.words import TENSOR_WORDS, WORDS
from .applications import application_of
from .arithmetic import operation_text
from .calls import by_parameter, call_text, value_text
from .loading import CannotImport
from .rolling import rolled
from .steps import Step, graph_of, leaves, steps_of

_KEPT_TENSORS = ("skip", "branch", "side")
_TAKEN = {
    "x",
    "ops",
    "model",
    "classes",
    "python",
    "training",
    "true",
    "false",
    "none",
    "let",
    "param",
    "block",
    "repeat",
    "extends",
    "id",
}


def _is_chain(model: Any) -> bool:
    return len(graph_of(model).inputs) == len(graph_of(model).outputs) == 1


class Writer:
    def __init__(self, model: Any) -> None:
        self.definitions: list[str] = []
        self.problems: dict[str, None] = {}
        self.applications: dict[str, Any] = {}  # by their names in the spec
        self._taken = {
            *_TAKEN,
            *_KEPT_TENSORS,
            *RESERVED_NAMES,
            *TENSOR_WORDS,
            *(name for name in WORDS if WORDS[name].kind == "layer"),
        }
        self._callees: dict[int, str] = {}
        self._known: dict[int, tuple[str, list[str]] | None] = {}
        self._uses: Counter[int] = Counter()
        self._count_uses(model)

    def application(self, model: Any) -> tuple[str, list[str]] | None:
        if id(model) not in self._known:
            self._known[id(model)] = application_of(model)
        return self._known[id(model)]

    def _count_uses(self, model: Any) -> None:
        for step in () if self.application(model) else steps_of(model):
            self._uses[id(step.operation)] += 1
            if isinstance(step.operation, keras.Model) and self._uses[id(step.operation)] == 1:
                self._count_uses(step.operation)

    def free_name(self, wanted: str, usual: str) -> str:
        """`usual` stands in for one that Keras made up, or that a spec can't have."""
        name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_").lower()[:40]
        is_made_up = re.fullmatch(
            r"(functional|sequential|model|input|input_layer|keras_tensor|dense|conv\dd)(_\d+)*|(\d.*)?", name
        )
        stem = usual if is_made_up or keyword.iskeyword(name) or name.startswith("val_") else name
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        self._taken.add(chosen := next(each for each in names if each not in self._taken))
        return chosen

    def _define(self, head: str, lines: Sequence[str]) -> None:
        self.definitions.append("\n".join([f"{head} {{", *lines, "}"]))

    def application_call(self, model: Any) -> str:
        name, arguments = self.application(model) or ("", [])
        self.applications[own := self.free_name("backbone", "backbone")] = model
        return f"{name}({', '.join([*arguments, f'name={as_written(own)}'])})"

    def _callee(self, step: Step) -> str:
        """Of a layer or a model that is applied once, and has no shared network of its own."""
        layer = step.operation
        if not isinstance(layer, keras.Model):
            return call_text(layer)
        if self.application(layer):
            return self.application_call(layer)
        name = self.free_name(layer.name, "part")
        self._define(f"block {name}()", self.lines(layer, ["x"]))
        return f"{name}()"

    def _network(self, step: Step) -> str:
        layer = step.operation
        if id(layer) not in self._callees:
            name, count = self.free_name(layer.name, "common"), len(step.sources)
            inputs = ["x"] if count == 1 else [f"input_{number}" for number in range(1, count + 1)]
            if isinstance(layer, keras.Model) and not self.application(layer):
                lines = self.lines(layer, inputs)
            else:
                names = iter(inputs)
                lines = [self._applied(step, lambda _: next(names)).removesuffix("(x)")]
            self._define(f"shared {name}" + f"({', '.join(inputs)})" * (count > 1), lines)
            self._callees[id(layer)] = name
        return self._callees[id(layer)]

    def _applied(self, step: Step, name_of: Any) -> str:
        def text(value: Any) -> str:
            if isinstance(value, list | tuple) and any(isinstance(each, keras.KerasTensor) for each in value):
                return f"[{', '.join(map(text, value))}]"
            return str(name_of(value)) if isinstance(value, keras.KerasTensor) else value_text(value)

        given = by_parameter(step.operation, step.args, step.kwargs)
        if isinstance(step.operation, keras.Model):
            given = {"inputs": step.sources[0]}
        elif given.get("training") is False:  # `remarks` tells of those that were meant
            del given["training"]
        parts = [
            f"{name}=" * (at > 0 and name != "value") + text(value) for at, (name, value) in enumerate(given.items())
        ]
        return f"{self._callee(step)}({', '.join(parts)})"

    def _expression(self, step: Step, name_of: Any) -> str:
        layer = step.operation
        if not isinstance(layer, keras.Layer):
            return operation_text(step, name_of)
        is_shared = self._uses[id(layer)] > 1 and layer.weights
        if not (is_shared or (isinstance(layer, keras.Model) and not _is_chain(layer))):
            return self._applied(step, name_of)
        return f"{self._network(step)}({', '.join(map(name_of, step.sources))})"

    def _tensor_names(self) -> Iterator[str]:
        return itertools.chain(_KEPT_TENSORS, (f"side_{number}" for number in itertools.count(2)))

    def lines(self, model: Any, inputs: Sequence[str], outputs: Sequence[str] = ()) -> list[str]:
        """`x` holds the latest tensor. Any that is needed later has a name, which is then used again."""
        graph, steps = graph_of(model), steps_of(model, longest_first=True)
        needed_at = {id(source): at for at, step in enumerate(steps) for source in step.sources}
        needed_at |= dict.fromkeys(map(id, graph.outputs), len(steps))
        names = {id(tensor): name for tensor, name in zip(graph.inputs, inputs, strict=True) if name != "x"}
        x, lines = id(graph.inputs[0]) if len(inputs) == 1 else None, []

        def name_of(tensor: Any) -> str:
            return "x" if id(tensor) == x else names[id(tensor)]

        def keep(key: int, at: int) -> str:
            held = {name for other, name in names.items() if needed_at.get(other, -1) >= at}
            names[key] = next(name for name in self._tensor_names() if name not in held)
            return names[key]

        for at, step in enumerate(steps):
            try:
                text = self._expression(step, name_of)
            except CannotImport as problem:
                self.problems[f"{step.operation.name}: {problem}"], text = None, ""
            goes_on = any(id(source) == x for source in step.sources)
            is_x_needed = x is not None and needed_at.get(x, -1) > at and x not in names
            if len(step.outputs) > 1 or (is_x_needed and not goes_on):
                targets = [keep(id(each), at + 1) if id(each) in needed_at else "_" for each in step.outputs]
                lines.append(f"{', '.join(targets)} = {text}")
                continue
            if is_x_needed and x is not None:
                lines.append(f"{keep(x, at)} = x")
            is_layer = isinstance(step.operation, keras.Layer) and text.endswith(")(x)")
            lines.append(
                text.removesuffix("(x)")
                if is_layer
                else text if isinstance(step.operation, keras.Layer) else f"x = {text}"
            )
            x = id(step.outputs[0])
        results = list(map(name_of, graph.outputs))
        if outputs[1:]:
            results = [
                "{"
                + ", ".join(f"{as_written(name)}: {each}" for name, each in zip(outputs, results, strict=True))
                + "}"
            ]
        return rolled(lines, [*self._taken, *names.values()]) + [f"return {', '.join(results)}"] * (results != ["x"])

    def frozen(self) -> list[str]:
        """Entries of `freeze` for the applications."""
        found = []
        for name, model in self.applications.items():
            weighted = [
                layer for layer in leaves(model) if layer.weights and not isinstance(layer, keras.layers.Normalization)
            ]
            still = [f"{name}/{layer.name}" for layer in weighted if not layer.trainable]
            found += [name] if len(still) == len(weighted) else still
        return found
