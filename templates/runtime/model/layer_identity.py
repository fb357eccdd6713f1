"""Which stored layer is which of a model's.

Keras goes by position, and orders layers by their distance from the output. So a Dropout
in one of two branches can make the two swap weights.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, NoReturn

import keras

from ..errors import ScriptError
from ..keras_fixes.graphs import upstream_layers
from ..keras_fixes.private import snake_case
from ..names import shortened


class LayerFacts(NamedTuple):
    """A layer that has weights, in a model or in a file."""

    slot: str  # its class, numbered by position, as a weights file calls it
    name: str  # "" where a file does not say
    shapes: list[list[int]]  # of its weights, sorted
    rank: int | None = None  # its place in the wiring, where that is known
    weights: Sequence[int] = ()  # their places among the whole model's
    inner: "Sequence[LayerFacts]" = ()  # where it is a model


def slots_of(model: keras.Model) -> dict[str, keras.Layer]:
    slots, counts = {}, collections.Counter[str]()
    for layer in model.layers:
        kind = snake_case(type(layer).__name__)
        slots[f"{kind}_{counts[kind]}".removesuffix("_0")] = layer
        counts[kind] += 1
    return slots


def facts_of(model: keras.Model, whole: keras.Model | None = None) -> list[LayerFacts]:
    places = {id(weight): at for at, weight in enumerate((whole or model).weights)}
    ranks = {name: rank for rank, name in enumerate(upstream_layers(model))}
    return [
        LayerFacts(
            slot,
            layer.name,
            sorted(list(weight.shape) for weight in layer.weights),
            ranks.get(layer.name),
            [places[id(weight)] for weight in layer.weights],
            facts_of(layer, whole or model) if isinstance(layer, keras.Model) else (),
        )
        for slot, layer in slots_of(model).items()
        if layer.weights
    ]


def wiring_of(layers: Sequence[LayerFacts], path: str = "") -> dict[str, int | None]:
    """Each layer's rank, by its path of names."""
    wiring = {}
    for layer in layers:
        wiring[f"{path}/{layer.name}"] = layer.rank
        wiring |= wiring_of(layer.inner, f"{path}/{layer.name}")
    return wiring


def kind_of(layer: LayerFacts) -> str:
    return re.sub(r"_\d+$", "", layer.slot)


def turn_of(layer: LayerFacts) -> int | None:
    """Keras numbers a layer that has no name of its own as it is made."""
    found = re.fullmatch(rf"{re.escape(kind_of(layer))}(?:_(\d+))?", layer.name)
    return int(found[1] or 0) if found else None


def lie_side_by_side(layers: Sequence[LayerFacts], model: keras.Model) -> bool:
    """If each feeds the next, no edit can have changed their order."""
    if len(layers) < 2:
        return False
    upstream = upstream_layers(model)
    names = [layer.name for layer in layers]
    return bool(upstream) and any(
        first not in upstream.get(second, ())
        for first, second in itertools.pairwise(names)
    )


def refuse_to_guess(layers: Sequence[LayerFacts]) -> NoReturn:
    names = shortened([layer.name for layer in layers], 200)
    raise ScriptError(
        f"The stored weights fit the layers {names} in more than one way. Give each the "
        "`name` that it has there, or write them as the stored model had them."
    )


def paired_alike(
    old: list[LayerFacts], new: list[LayerFacts], model: keras.Model, edit: str
) -> Iterable[tuple[LayerFacts, LayerFacts]]:
    """Layers that neither a name nor a shape tells apart. All else must agree."""

    def paired_by(key: Callable[[LayerFacts], int | None]) -> dict[str, str] | None:
        if None in map(key, [*old, *new]):
            return None
        sides = (sorted(side, key=lambda layer: key(layer) or 0) for side in (old, new))
        return {first.slot: second.slot for first, second in zip(*sides, strict=True)}

    if not lie_side_by_side(new, model):
        return zip(old, new, strict=True)
    by_turn, by_rank = paired_by(turn_of), paired_by(lambda layer: layer.rank)
    by_position = {
        first.slot: second.slot for first, second in zip(old, new, strict=True)
    }
    if by_rank:
        evidence = [by_rank, by_turn or by_rank]
    elif by_turn:  # a spec's layers are made in the same turn after an edit
        evidence = [by_turn, by_turn if edit == "of a spec" else by_position]
    else:
        evidence = [by_position, {} if edit else by_position]
    if evidence[0] != evidence[1]:
        refuse_to_guess(new)
    slots = {layer.slot: layer for layer in new}
    return ((layer, slots[evidence[0][layer.slot]]) for layer in old)


def paired_layers(
    old: Sequence[LayerFacts], new: Sequence[LayerFacts], model: keras.Model, edit: str
) -> list[tuple[LayerFacts, LayerFacts]]:
    """By name, then by shape, then by order.

    `edit` is "of a spec" or "unknown" where layers were added or removed, and else "".
    """
    pairs: list[tuple[LayerFacts, LayerFacts]] = []
    for kind in dict.fromkeys(map(kind_of, new)):
        sides = [[own for own in side if kind_of(own) == kind] for side in (old, new)]
        if len(sides[0]) != len(sides[1]):
            continue  # which loading names
        named = {own.name: own for own in sides[1] if turn_of(own) is None}
        known = [(own, named[own.name]) for own in sides[0] if own.name in named]
        pairs += known
        taken = {first.name for first, _ in known}
        sides = [[own for own in side if own.name not in taken] for side in sides]
        shapes = [sorted(own.shapes for own in side) for side in sides]
        groups = collections.defaultdict[str, list[list[LayerFacts]]](lambda: [[], []])
        for at, side in enumerate(sides):
            for layer in side:  # a file holds LoRA's, for one, in other shapes
                groups[str(layer.shapes) * (shapes[0] == shapes[1])][at].append(layer)
        for before, now in groups.values():
            pairs += paired_alike(before, now, model, edit)
    return pairs


def require_one_order(model: keras.Model) -> None:
    """For stored weights that have nothing but their positions and shapes."""
    groups = collections.defaultdict(list)
    for layer in facts_of(model):
        groups[str(layer.shapes)].append(layer)
        if layer.inner:
            require_one_order(slots_of(model)[layer.slot])
    for group in groups.values():
        if lie_side_by_side(group, model):
            refuse_to_guess(group)


def order_of_weights(
    stored: Sequence[LayerFacts], model: keras.Model, order: list[int]
) -> list[int]:
    """For each of the model's weights, its place among those that `stored` describes."""

    def match(
        old: Sequence[LayerFacts], new: Sequence[LayerFacts], level: keras.Model
    ) -> None:
        facts = [LayerFacts(*layer) for layer in old]  # JSON has them as lists
        for before, now in paired_layers(facts, new, level, "of a spec"):
            places.update(zip(now.weights, before.weights, strict=False))
            if now.inner:
                match(before.inner, now.inner, slots_of(level)[now.slot])

    places: dict[int, int] = {}
    match(stored, facts_of(model), model)
    others = iter(sorted(set(order) - set(places.values())))
    return [places[at] if at in places else next(others) for at in order]
