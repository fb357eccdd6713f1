"""The inputs that a spec asks for with `NAME.previous` and `NAME.segments`."""

from dataclasses import replace
from typing import Any

from ...catalog.hub import PRETRAINED
from ...catalog.records import UNKNOWN
from ...kinds import KINDS
from ...kinds.base import Context
from ...kinds.parts import part_declaration
from ...plan.fields import InputField
from ...plan.settings import Dataset
from ...syntax import tree
from ..values.constants import TopLevel
from ..values.declarations import declaration_of
from ..values.loader import attributes_in, names_in
from ..values.values import Val


def find_parts(top: TopLevel, words: dict[str, Val], role: str) -> None:
    """By the look of the spec, as a model's inputs come before its layers. Each gets a name that is free."""
    bodies = (*(each.body for each in top.spec.sections.values()), *top.spec.definitions.values())
    names = {each.name for each in names_in(bodies)}
    asked = {(each.owner.name, each.name.name) for each in attributes_in(bodies) if isinstance(each.owner, tree.Name)}
    for owner, word in words.items():
        for part in () if word.value is UNKNOWN else KINDS[word.value.path].parts(declaration_of(word), role):
            if (owner, part) in asked or (part == "segments" and PRETRAINED in names):
                name = f"{owner}_{part}"
                while name in names:
                    name += "_"
                top.parts[owner, part] = name


def part_inputs(top: TopLevel, words: dict[str, Val], data: Dataset) -> tuple[InputField, ...]:
    return tuple(
        KINDS[part].input(name, part_declaration(part, owner, declaration_of(words[owner])), Context(data))
        for (owner, part), name in top.parts.items()
    )


def with_segments(top: TopLevel, starts: dict[str, Any]) -> dict[str, Any]:
    """A pair's tensor knows its segments, which `pretrained` takes itself."""
    pairs = {owner: starts[name] for (owner, part), name in top.parts.items() if part == "segments"}
    return starts | {owner: replace(starts[owner], segments=segments) for owner, segments in pairs.items()}
