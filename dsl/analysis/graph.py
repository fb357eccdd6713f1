"""Builds the Graph as layers are applied, tracking pixel ranges and activations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isclose
from typing import Any

from ..catalog import applications, hub, rules
from ..catalog.hub import PRETRAINED
from ..catalog.kinds import is_number
from ..catalog.records import UNKNOWN, Applied, Refused
from ..catalog.signatures import argument
from ..diagnostics import Label, Span
from ..plan.expressions import Literal, Made
from ..plan.model import Graph, Node, Shape
from . import codes, limits
from .report import Report
from .values import Flow, ListValue, Val, blame, show

INVALID = "invalid"
KEEPS_PIXELS = re.compile(
    r"layers\.(Identity|Reshape|Permute|Resizing|CenterCrop|Concatenate|GaussianNoise|RandAugment|AugMix"
    r"|AutoContrast|Equalization|Solarization|Random\w+|(UpSampling|ZeroPadding|Cropping|\w+Pooling)2D)"
)
_KEEPS_ACTIVATION = re.compile(r"layers\.(Identity|Flatten|Reshape|Dropout|Average|GlobalAveragePooling\dD)")
_KEEPS_IDS = re.compile(r"layers\.(Identity|Flatten|Reshape|RepeatVector|Concatenate)")
# Layers that take ids, each with the argument that says how many.
_TAKE_IDS = {"Embedding": "input_dim", "CategoryEncoding": "num_tokens", "Hashing": "", "HashedCrossing": ""}
_RANGES = {"raw": (0.0, 255.0), "symmetric": (-1.0, 1.0)}


def _is_scaled_as(pixels: tuple[float, float] | str, scaling: str) -> bool:
    if isinstance(pixels, str) or scaling not in _RANGES:
        return pixels == scaling
    return all(isclose(a, b, abs_tol=0.02) for a, b in zip(pixels, _RANGES[scaling], strict=True))


def _describe(pixels: tuple[float, float] | str) -> str:
    pixels = _RANGES.get(pixels, pixels) if isinstance(pixels, str) else pixels
    if isinstance(pixels, tuple):
        return f"pixels from {pixels[0]:.3g} to {pixels[1]:.3g}"
    return "standardized pixels" if pixels == "standardized" else f"{pixels.title()}'s scaling"


def _own_activation(layer: Made) -> Any:
    if layer.path.startswith("applications."):
        has_top = argument(layer, "include_top") and not layer.get("taps")
        return argument(layer, "classifier_activation") if has_top else None
    if isinstance(inner := layer.get("layer") or layer.get("activation"), Made):
        return _own_activation(inner)
    if layer.path in ("layers.Softmax", "layers.ReLU", "layers.LeakyReLU", "layers.ELU"):
        return layer.path.removeprefix("layers.").lower()
    return argument(layer, "activation")


def _dtype_after(layer: Made, applied: Applied, sources: list[Flow]) -> str | None:
    if layer.path == "TextMask":
        return "bool"
    if ":" in layer.path or layer.path.endswith(("Hashing", "HashedCrossing", "Discretization", "IntegerLookup")):
        return None
    kinds = {each.dtype for each in sources}
    if applied.trainable or applied.non_trainable or kinds == {"float"}:
        return "float"
    return kinds.pop() if len(kinds) == 1 and _KEEPS_IDS.fullmatch(layer.path) else None


def _lies_along_text(shape: Shape | None, sources: list[Flow]) -> bool:
    """Whether a tensor that is made of these still has a text's positions."""
    return bool(
        shape and shape[1:] and any(each.along_text and (each.shape or ())[:1] == shape[:1] for each in sources)
    )


class GraphBuilder:
    def __init__(self, report: Report, *, in_objective: bool = False) -> None:
        self._report, self.in_objective = report, in_objective
        self._scaled_at: Span | None = None  # of the tensor at hand
        self._named: dict[str, Span] = {}
        self.nodes: list[Node] = []
        self.layers: list[Val] = []
        self.is_whole = True

    def stand_in(self, span: Span) -> Flow:
        """A tensor in place of one that a mistake has hidden, so that later layers are checked."""
        self.is_whole = False
        self.nodes.append(Node(Made(INVALID), (-1,), (None,), None, None, None, frozenset(), (), span))
        self.layers.append(Val(Made(INVALID), Literal(None), span))
        return Flow(None, len(self.nodes) - 1, activation=None)

    def add(self, layer: Val, inputs: Val, options: Mapping[str, Val], span: Span) -> Any:
        """Apply a layer, giving a Flow or a list of them."""
        made, extra = layer.value, {name: val.value for name, val in options.items()}
        sources = [each for each in rules.parts((inputs.value, *extra.values())) if isinstance(each, Flow)]
        if not self._reads_ids_rightly(layer, sources):
            return UNKNOWN
        try:
            applied = self._apply(layer, inputs.value, extra)
        except Refused as refusal:
            culprit = {**layer.arguments, **options}.get(refusal.argument or "")
            if culprit:
                blame(self._report, codes.SHAPE, refusal.message, culprit, refusal.hint)
            else:
                made_at = {self.nodes[each.node].span: each.shape for each in sources if each.node >= 0}
                related = tuple(
                    Label(where, f"this gives {shape}") for where, shape in made_at.items() if where != span
                )
                self._report.add(codes.SHAPE, refusal.message, span, refusal.hint, related=related)
            return UNKNOWN
        self._check_name(layer)
        others = {
            name: ("tensor" if any(isinstance(part, Flow) for part in rules.parts(value)) else value)
            for name, value in extra.items()
        }
        traits = rules.traits(made)
        if self.in_objective and (applied.trainable != 0 or applied.non_trainable or "random" in traits):
            message = f"an objective makes no weights and holds no state, so it can't have {show(made)}"
            self._report.add(codes.OBJECTIVE, message, layer.span, "put it in a `shared` network")
            return UNKNOWN
        index = self.record(layer, sources, applied, traits, others, span)
        self._scaled_at = next((each.scaled_at for each in sources if each.scaled_at), None)
        pixels, activation = self._pixels(layer, sources), self._activation(layer, sources)
        kept_ids = [each.ids for each in sources if each.ids and _KEEPS_IDS.fullmatch(made.path)]
        ids = max(kept_ids, key=lambda each: each[1], default=None)
        dtype = _dtype_after(made, applied, sources)
        flows = [
            Flow(
                shape,
                index,
                at,
                pixels,
                activation,
                self._scaled_at,
                ids,
                None,
                _lies_along_text(shape, sources),
                dtype=dtype,
            )
            for at, shape in enumerate(applied.shapes)
        ]
        return flows[0] if len(flows) == 1 and not made.get("taps") else ListValue(flows)

    def record(
        self,
        layer: Val,
        sources: list[Flow],
        applied: Applied,
        traits: Iterable[str],
        others: dict[str, Any],
        span: Span,
    ) -> int:
        """Add a node, and give its index."""
        if len(self.nodes) >= limits.LAYERS:
            raise self._report.past_limit(f"the model has more than the limit of {limits.LAYERS:,} layers", span)
        if any(each.output for each in sources):
            others = others | {"outputs": tuple(each.output for each in sources)}
        self.nodes.append(
            Node(
                layer.value,
                tuple(each.node for each in sources),
                applied.shapes,
                applied.trainable,
                applied.non_trainable,
                applied.flops,
                frozenset(traits),
                tuple(sorted(others.items())),
                span,
                tuple(reversed(self._report.calls)),
            )
        )
        self.layers.append(layer)
        return len(self.nodes) - 1

    def widening(self, tensor: Flow) -> Val:
        """The last layer before a tensor that sets its width."""
        at = tensor.node
        while not {"units", "filters", "classes"} & self.layers[at].arguments.keys() and self.nodes[at].inputs[0] >= 0:
            at = self.nodes[at].inputs[0]
        return self.layers[at]

    def _reads_ids_rightly(self, layer: Val, sources: list[Flow]) -> bool:
        made, held = layer.value, [each.ids for each in sources if each.ids]
        if made.path == PRETRAINED:
            return self._suits_pretrained(layer, sources)
        if not held or ":" in made.path or made.path == "TextMask":
            return True
        (name, size), kind = max(held, key=lambda each: each[1]), made.path.removeprefix("layers.")
        if kind not in _TAKE_IDS and not (_KEEPS_IDS.fullmatch(made.path) and len(held) == len(sources)):
            hint = f"apply `Embedding({name}.size, 8)` to them first, or make the input `one_hot`"
            self._report.add(codes.IDS, f"{show(made)} would take the ids of `{name}` for amounts", layer.span, hint)
            return False
        room = made.get(count := _TAKE_IDS.get(kind, ""))
        if isinstance(room, int) and room < size:
            message = f"{show(made)} has room for {room:,} ids, but `{name}` has {size:,}"
            blame(self._report, codes.IDS, message, layer.arguments[count], f"write `{name}.size`")
        return True

    def _suits_pretrained(self, layer: Val, sources: list[Flow]) -> bool:
        source, tokenizer = layer.value.get("source"), sources[0].tokenizer
        if tokenizer is None and (sources[0].ids or "vocabulary" in hub.facts_of(source)):
            message = f"{show(source)} is given something else than a `text` input"
        elif tokenizer is not None and not (tokenizer and hub.is_same_tokenizer(tokenizer, source)):
            message = f"{show(source)} is given the ids of another tokenizer than its own"
        else:
            return True
        self._report.add(codes.IDS, message, layer.span, f"give the text `tokenizer={show(source)}`")
        return False

    def reserve(self, name: str, span: Span) -> None:
        """An input is a layer too."""
        self._named[name] = span

    def _apply(self, layer: Val, inputs: Any, options: dict[str, Any]) -> Applied:
        made = layer.value
        if made.get("output_shape") is not None and ":" in made.path:
            return Applied((tuple(made.get("output_shape")),))
        applied = rules.apply(made, inputs, options)
        shapes_were_known = all(each.shape is not None for each in rules.parts(inputs) if isinstance(each, Flow))
        if applied.shapes[0] is None and shapes_were_known:
            hint = (
                "state `output_shape=(...)` to have the rest checked"
                if ":" in made.path or made.path == PRETRAINED
                else "later shapes are not checked"
            )
            self._report.add(codes.UNKNOWN_SHAPE, f"the shape after {show(made)} is not known", layer.span, hint)
        return applied

    def _check_name(self, layer: Val) -> None:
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

    def _check_automatic_names(self) -> None:
        """Keras names the other layers "dense", "dense_1" and so on, whatever is taken."""
        seen: Counter[str] = Counter()
        for node in self.nodes:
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

    def _pixels(self, layer: Val, sources: list[Flow]) -> tuple[float, float] | str | None:
        made, ranges = layer.value, {each.pixels for each in sources}
        pixels = ranges.pop() if len(ranges) == 1 else None
        if "scaling" in layer.arguments:
            if pixels is not None and not _is_scaled_as(pixels, "raw"):
                self._wrong_scaling(layer, "`preprocess_input`", pixels, "raw", codes.SCALING)
                return None
            scaling: str = layer.arguments["scaling"].value
            self._scaled_at = self._scaled_at if scaling == "raw" else layer.span
            return None if pixels is None else _RANGES.get(scaling, scaling)
        if pixels is None:
            return None
        if applications.is_pretrained(made) and not _is_scaled_as(
            pixels, wanted := applications.expected_scaling(made)
        ):
            name = made.path.partition(".")[2]
            if argument(made, "weights") == "imagenet":
                self._wrong_scaling(layer, f"pretrained `{name}`", pixels, wanted, codes.SCALING)
            else:  # a file may have been trained with any scaling
                who = f"if its file holds ImageNet's weights, `{name}`"
                self._wrong_scaling(layer, who, pixels, wanted, codes.FILE_SCALING)
        if hub.takes_raw_pixels(made) and not _is_scaled_as(pixels, "raw"):
            self._wrong_scaling(layer, "a model from a hub scales them itself, so it", pixels, "raw", codes.SCALING)
        scale, offset = argument(made, "scale"), argument(made, "offset")
        if made.path == "layers.Rescaling" and isinstance(pixels, tuple) and is_number(scale) and is_number(offset):
            self._scaled_at = layer.span
            return pixels[0] * scale + offset, pixels[1] * scale + offset
        stated = argument(made, "value_range")
        if (
            isinstance(pixels, tuple)
            and stated
            and not all(isclose(a, b, abs_tol=0.02) for a, b in zip(pixels, stated, strict=True))
        ):
            message = f"{show(made)} takes {_describe(tuple(stated))}, but gets {_describe(pixels)}"
            self._report.add(codes.DOUBTFUL, message, layer.span, "set its `value_range`")
        return pixels if KEEPS_PIXELS.fullmatch(made.path) else None

    def _wrong_scaling(self, layer: Val, who: str, pixels: tuple[float, float] | str, wanted: str, code: str) -> None:
        message = f"{who} takes {_describe(wanted)}, but gets {_describe(pixels)}"
        add = f'`preprocess_input("{layer.value.path.partition(".")[2]}")` before the application'
        if self._scaled_at is None:
            hint = f"add {add}" if _is_scaled_as(pixels, "raw") else "bring the pixels to 0 to 255 first"
            self._report.add(code, message, layer.span, hint)
        else:
            hint = "remove this scaling" + ("" if wanted == "raw" else f", and put {add}")
            related = (Label(layer.span, f"takes {_describe(wanted)}"),)
            self._report.add(code, message, self._scaled_at, hint, label="scaled here", related=related)

    def _activation(self, layer: Val, sources: list[Flow]) -> str | None:
        made, before = layer.value, {each.activation for each in sources}
        own = _own_activation(made)
        stands_alone = made.path in ("layers.Activation", "layers.Softmax")
        if stands_alone and own in ("softmax", "sigmoid") and before <= {"softmax", "sigmoid"}:
            related = (Label(self.nodes[sources[0].node].span, "this already gives probabilities"),)
            self._report.add(
                codes.HEAD, f"{own} is applied to probabilities", layer.span, "remove one of the two", related=related
            )
        if _KEEPS_ACTIVATION.fullmatch(made.path) or (stands_alone and own in (None, "linear")):
            return before.pop() if len(before) == 1 else None
        return (
            None
            if ":" in made.path or (made.path == PRETRAINED and not hub.takes_raw_pixels(made))
            else own or "linear"
        )

    def finish(self, input_shapes: tuple[Shape, ...], ends: list[Flow]) -> Graph:
        """Keep the layers that the outputs depend on, and warn of the rest."""
        self._check_automatic_names()
        needed = {end.node for end in ends}
        for index in reversed(range(len(self.nodes))):
            if index in needed:
                needed.update(self.nodes[index].inputs)
        consumed = {each for node in self.nodes for each in node.inputs}
        for index, node in enumerate(self.nodes):
            # Applying a network is also how a spec says what it takes.
            if self.is_whole and index not in needed and index not in consumed and not node.network:
                message = f"the result of {show(node.layer)} never reaches the output"
                self._report.add(
                    codes.UNUSED,
                    message,
                    node.span,
                    "use it, or remove it" if self.in_objective else "join it to `x`, or remove it",
                )
        renumbered = {old: new for new, old in enumerate(sorted(index for index in needed if index >= 0))}
        nodes = tuple(
            replace(node, inputs=tuple(renumbered.get(each, each) for each in node.inputs))
            for node in map(self.nodes.__getitem__, renumbered)
        )
        return Graph(input_shapes, nodes, tuple((renumbered.get(end.node, end.node), end.output) for end in ends))
