"""The calls that read `shards` and `mix`, and the crops that are cut from their stored photos."""

import ast

from ..code import call, list_of, literal, unless
from ..plan.fields import InputField
from ..plan.plan import Plan
from ..plan.settings import Augmentation, Source, Split
from ..sources import SOURCES
from .new_input import file_kinds
from .script import Script

_FIELDS = ast.Name("fields")


def _rows(script: Script, source: Source) -> ast.expr:
    return SOURCES[source.kind].rows(source, script, file_kinds(script.plan))


def _counts(plan: Plan) -> ast.expr | None:
    return unless(False, any(phase.length.unit == "epochs" for phase in plan.phases))


def _training_options(script: Script) -> dict[str, ast.expr | None]:
    plan = script.plan
    seed = script.settings.named("SEED", plan.seed)
    return {"seed": seed, "counts": _counts(plan), "weights": unless(None, plan.dataset.weights)}


def stream_code(script: Script, source: Source) -> ast.expr:
    data = script.plan.dataset
    if source.kind == "mix":
        stated = source["weights"]
        shares = script.settings.named("MIX_WEIGHTS", stated) if stated.value else literal([1] * len(source.parts))
        parts = list_of(_rows(script, part) for part in source.parts)
        return call("mix_sources", parts, shares, _FIELDS, **_training_options(script))
    if source is data.source:
        return call("read_shards", _rows(script, source), _FIELDS, **_training_options(script))
    if source is data.test:
        return call("read_shards", _rows(script, source), _FIELDS, literal("optional"))
    return call("read_shards", _rows(script, source), _FIELDS, counts=_counts(script.plan))


def split_stream_code(script: Script, split: Split) -> ast.expr:
    fraction = script.settings.named("VALIDATION_FRACTION", split.fraction)
    seed = script.settings.named("SPLIT_SEED", split.seed) if split.seed else None
    options = {"by": unless(None, split.by), "split_seed": seed, **_training_options(script)}
    return call("split_shards", _rows(script, script.plan.dataset.source), _FIELDS, fraction, **options)


def stored_crop(plan: Plan, field: InputField) -> Augmentation | None:
    """A flip before it may as well come after. A target that moves with the photo keeps it on the device."""
    first = next((each for each in field.augment if each.name != "random_flip"), None)
    is_free = plan.dataset.source.is_fed and not any(output.is_moved for output in plan.outputs)
    return first if is_free and first and first.name == "random_resized_crop" else None


def crops_code(script: Script) -> ast.expr | None:
    crops = {field.name: crop for field in script.plan.inputs if (crop := stored_crop(script.plan, field))}
    calls = [call("StoredCrop", *(script.value(value) for _, value in crop.arguments)) for crop in crops.values()]
    return ast.Dict(list(map(literal, crops)), list(calls)) if crops else None
