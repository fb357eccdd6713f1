"""What a checkpoint depends on. The scripts and `tpugen diff` share this.

Hashes are of evaluated values, so names, comments and layout play no part. They are stored
in run folders: a change to how they are made would stop every stored run from resuming.
"""

import json
import zlib
from collections.abc import Callable
from typing import Any

from .expressions import Global, Made, Value, walk
from .fields import InputField, OutputField
from .model import Graph, Node
from .plan import PLAIN, Plan, UserModule
from .settings import Batch, Duration, Monitor, Objective, Patience, Phase, Schedule, Source, Split
from .user_code import code_of, with_imports

_PATHS = ("path", "glob", "folder")


def _stated(**values: object) -> dict[str, object]:
    """A setting that is not used is left out, so that adding one changes no hash."""
    return {key: value for key, value in values.items() if value is not None}


def _hashed_form(value: object) -> object:
    """The keys here are part of the stored format. They need not match any name in the code."""
    match value:
        case Value():
            return value.value
        case Made():
            return [value.path, dict(value.arguments)]
        case Source():
            return {"kind": value.kind, "arguments": value.arguments, "labelled": value.labelled}
        case Split():
            return {"fraction": value.fraction, "by": value.by} | _stated(seed=value.seed, folds=value.folds)
        case Batch():
            return {"size": value.size, "per_replica": value.per_replica}
        case Duration():
            return {"amount": value.amount, "unit": value.unit}
        case Monitor():
            return {"name": value.name, "goal": value.goal}
        case Patience():
            return _stated(wait=value.wait, monitor=value.monitor, min_delta=value.min_delta)
        case Schedule():
            return _stated(
                kind=value.kind,
                warmup=value.warmup,
                hold=value.hold,
                floor=value.floor,
                stepped=None if value.stepped == "step" else value.stepped,
                factor=value.factor,
                after=value.after or None,
                every=value.every,
                patience=value.patience,
                call=value.call,
            )
        case Objective():
            return value.call or value.graph
        case Graph():
            return [list(map(_layer, value.nodes)), value.ends]
    raise TypeError(f"{type(value).__name__} has no hashed form")


def canonical(value: object) -> object:
    """As JSON."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, tuple | list):
        return [canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    return canonical(_hashed_form(value))


def without(made: Made, *names: str) -> Made:
    return Made(made.path, tuple(each for each in made.arguments if each[0] not in names))


def _layer(node: Node) -> object:
    return without(node.layer, "name"), node.inputs, node.call_arguments


def _length_matters(plan: Plan, phase: Phase) -> bool:
    return phase is not plan.phases[-1] or (phase.schedule is not None and phase.schedule.spans_the_phase)


def _encoding(field: InputField | OutputField) -> object:
    """Only what is not at its default, so that a word can gain an argument."""
    assert field.declared
    stated = [(name, field.declared[name]) for name in sorted(field.declared.stated)]
    return [field.name, field.declared.word, stated, *["ctc"] * (field.kind == "ctc")]


def _operations(field: InputField) -> list[object]:
    return [(each.name, each.arguments) for each in field.augment]


def _named_parts(plan: Plan) -> dict[str, list[Any]]:
    losses = [(each.losses, each.class_weights) for each in plan.phases]
    return {
        "model": [[field.name for field in plan.inputs], plan.graph.ends],
        "preprocessing": [_encoding(field) for field in plan.fields if field.declared],
        "augmentation": [(field.name, _operations(field)) for field in plan.inputs if field.augment],
        "loss": [plan.dataset.weights, [field.weight for field in plan.outputs], losses],
    }


def _unnamed_parts(plan: Plan) -> dict[str, list[Any]]:
    data = plan.dataset
    table = [data.source[each] for each in ("numbers", "categories", "missing")] if data.source.kind == "csv" else None
    return {
        "model": [],
        "preprocessing": [data.task, data.shape, data.classes, data.class_names, data.rescale, data.standardize, table],
        "augmentation": _operations(plan.inputs[0]),
        "loss": [data.labels, [(*each.losses, each.class_weights) for each in plan.phases]],
    }


def _optimizer(val: Value[Made]) -> Value[Made]:
    return Value(without(val.value, "learning_rate", "name"), val.expr)


def _objective_parts(plan: Plan) -> dict[str, list[Any]]:
    """Nothing where a spec has no shared network and no objective, so that its hashes stay."""
    updates = [(index, update) for index, phase in enumerate(plan.phases) for update in phase.updates]
    return {
        "model": [(network.name, network.graph) for network in plan.graph.networks],
        "optimizer": [(index, _optimizer(update.optimizer)) for index, update in updates],
        "learning rate": [(index, update.learning_rate) for index, update in updates],
        "loss": [(index, update.objective, update.trains) for index, update in updates],
    }


def _parts(plan: Plan) -> dict[str, Any]:
    data, phases, nodes = plan.dataset, plan.phases, plan.graph.nodes
    of_fields = _named_parts(plan) if plan.names_fields else _unnamed_parts(plan)
    networks = [network.name for network in plan.graph.networks]
    frozen: list[list[int | str]] = [
        [index for index, node in enumerate(plan.graph.all_nodes()) if node.layer.get("name") in each.freeze]
        for each in phases
    ]
    for indices, phase in zip(frozen, phases, strict=True):
        indices += [path for path in phase.freeze if "/" in path or path in networks]
    parts: dict[str, list[Any]] = {
        "model": [list(map(_layer, nodes)), plan.program.layout, plan.strategy.precision, *of_fields["model"]],
        "preprocessing": of_fields["preprocessing"],
        "data": [data.source, data.validation, data.shuffle, plan.seed],
        "augmentation": of_fields["augmentation"],
        "batch": [data.batch, data.last_batch],
        "optimizer": [_optimizer(each.optimizer) for each in phases],
        "learning rate": [
            (each.learning_rate, each.schedule, _length_matters(plan, each) and each.length) for each in phases
        ],
        "loss": of_fields["loss"],
        "phases": [
            (each, phase.batch_norm == "frozen", phase.start) for each, phase in zip(frozen, phases, strict=True)
        ],
    }
    more = _objective_parts(plan)
    more["data"] = [data.test] if isinstance(data.test, Split) else []
    return {name: part + more.get(name, []) for name, part in parts.items()}


def _hashes(plan: Plan, code_behind: Callable[[list[UserModule]], object]) -> dict[str, str]:
    hashes = {}
    for name, part in _parts(plan).items():
        text = json.dumps(canonical(part), sort_keys=True)
        code = code_behind([module for module in plan.user_modules if f'"{module.name}:' in text])
        hashes[name] = f"{zlib.crc32(json.dumps([text, code]).encode()):08x}"
    return hashes


def fingerprint(plan: Plan) -> dict[str, str]:
    """A hash for each part; the part's name is what a refusal to resume says has changed."""

    def code_behind(named: list[UserModule]) -> object:
        return [code_of(module) for module in with_imports([module.name for module in named], plan.user_modules)]

    return _hashes(plan, code_behind)


def first_fingerprint(plan: Plan) -> dict[str, str]:
    """As the first release stored it: of a named Python file's whole text, and of none that it imports."""
    return _hashes(plan, lambda named: [module.text for module in named])


def _bookkeeping(plan: Plan) -> list[object]:
    phases = [
        (each.name, each.loop, [metric.make for metric in each.metrics], each.early_stopping) for each in plan.phases
    ]
    counting = plan.strategy.backend, plan.phases[-1].length.unit
    return [phases, counting, plan.log.every, plan.save.best, plan.save.model, plan.infer.weights]


def plain_bookkeeping(plan: Plan) -> str:
    """A plain script's checkpoint holds the history as it is, so what fills that may not change either."""
    return json.dumps(canonical(_bookkeeping(plan)))


def plain_fingerprint(plan: Plan) -> dict[str, str]:
    """Short enough for one line. The parts that inference needs are the runtime's, so each opens the other's runs."""
    hashes = fingerprint(plan)
    kept = {part: hashes.pop(part) for part in ("model", "preprocessing")}
    return kept | {"training": f"{zlib.crc32(json.dumps([hashes, plain_bookkeeping(plan)]).encode()):08x}"}


def params_behind(plan: Plan, root: object) -> set[str]:
    """The params that any expression in `root` uses, through other constants too."""
    names = {part.name for part in walk(root) if isinstance(part, Global)}
    for constant in reversed(plan.constants):
        if constant.name in names:
            names.update(part.name for part in walk(constant.expr) if isinstance(part, Global))
    return {each.name for each in plan.constants if each.is_param and each.name in names}


def _without_paths(source: Source) -> list[object]:
    if source.kind == "mix":
        return [source["weights"], *map(_without_paths, source.parts)]
    has_only_paths = source.kind in ("paired", "coco")
    return [value for name, value in source.arguments if name not in _PATHS and not has_only_paths]


def params_in_fingerprint(plan: Plan) -> list[str]:
    """Paths are left out: data may move, and the script has a checksum of what it reads."""
    parts = _parts(plan)
    parts["model"] = plan.program
    parts["data"] = [_without_paths(each) if isinstance(each, Source) else each for each in parts["data"]]
    return sorted(params_behind(plan, [*parts.values(), _bookkeeping(plan) if plan.runtime == PLAIN else None]))
