"""A phase's objectives with their optimizers, and whether every weight has one."""

from collections.abc import Sequence
from dataclasses import replace

from ...catalog.applications import is_pretrained
from ...catalog.hub import PRETRAINED
from ...catalog.rules import parts
from ...plan.expressions import Made
from ...plan.model import SHARED, WHOLE_MODEL, Graph, Node
from ...plan.reach import graphs_by_name, inside, reached_from, trained_nodes
from ...plan.settings import Phase, Update
from ..model.objectives import Objectives, is_objective
from ..values import codes
from ..values.calls import word_argument
from ..values.constants import TopLevel
from ..values.expressions import items_of
from ..values.settings import Settings
from ..values.values import Val
from .optimizers import rate_of, read_optimizer


def _update(
    settings: Settings, objectives: Objectives, named: Val, optimizer: Val, networks: Val | None
) -> Update | None:
    objective, made = objectives.named(named), read_optimizer(settings.report, optimizer)
    if objective is None or made is None:
        return None
    trains = objective.reaches
    if networks is not None:
        trains = tuple(part.path.removeprefix(SHARED) for part in parts(networks.value) if isinstance(part, Made))
    return Update(objective, trains, made.setting(), rate_of(made).setting())


def read_updates(settings: Settings, objectives: Objectives) -> tuple[Update, ...] | None:
    """Nothing for a phase that has plain losses, and None after a mistake."""
    if settings.in_doubt("updates") or (settings.in_doubt("loss") and objectives.are_any):
        return None
    if settings.value("updates"):
        for name in ("loss", "optimizer"):
            if settings.is_stated(name) and settings.value(name) is not None:
                settings.complain(codes.CONFLICT, name, f"each of the `updates` has its own {name}", "remove this")
        words = items_of(settings["updates"])
        arguments = [[word_argument(word, name) for name in ("objective", "optimizer", "network")] for word in words]
        found = [_update(settings, objectives, *each) for each in arguments]
    elif is_objective(settings.top, settings["loss"]):
        found = [_update(settings, objectives, settings["loss"], settings["optimizer"], None)]
    else:
        return ()
    return None if None in found else tuple(filter(None, found))


def _has_weights(nodes: Sequence[Node]) -> bool:
    return any(node.trainable != 0 and node.layer.get("trainable") is not False for node in nodes)


def without_frozen(
    settings: Settings, updates: tuple[Update, ...], model: Graph, freeze: Sequence[str]
) -> tuple[Update, ...]:
    """Also checks that each has something to learn."""
    graphs, is_listed, found = graphs_by_name(model), bool(settings.value("updates")), []
    spans = [word.span for word in items_of(settings["updates"])] if is_listed else [settings.span("loss")]
    for update, span in zip(updates, spans, strict=True):
        name, reached = update.objective.name, reached_from(model, update.objective.reaches)
        learning = tuple(each for each in update.trains if _has_weights(trained_nodes(model, [each], freeze)))
        missed = [
            each
            for each in update.trains
            if not any(part in reached and _has_weights(graphs[part].nodes) for part in inside(model, [each]))
        ]
        if unbuilt := [each for each in (*update.trains, *update.objective.reaches) if each not in graphs]:
            message = f"nothing in the spec applies `{unbuilt[0]}`, so what it takes is not known"
            hint = f"apply it in the objective; for one in Python, write `_ = {unbuilt[0]}(...)` in `model`"
            settings.report.add(codes.OBJECTIVE, message, span, hint)
        elif not update.trains or (is_listed and missed):
            what = f"the weights of `{missed[0]}`" if missed else "any weights"
            hint = "no term depends on them, or `ops.stop_gradient` or whole numbers stand between"
            settings.report.add(codes.OBJECTIVE, f"`{name}` does not reach {what}", span, hint)
        elif not learning or (is_listed and learning != update.trains):
            idle = next(each for each in update.trains if each not in learning)
            settings.report.add(codes.FREEZE, f"nothing of `{idle}` is left for `{name}` to train", span, "unfreeze it")
        found.append(replace(update, trains=learning))
    return tuple(found)


def check_all_are_trained(top: TopLevel, model: Graph, phases: Sequence[Phase]) -> None:
    trained: set[str] = set()
    frozen = [inside(model, set(phase.freeze) - {WHOLE_MODEL}) for phase in phases]
    for phase, still in zip(phases, frozen, strict=True):
        turns = [(update.trains, update.objective.reaches) for update in phase.updates] or [
            (phase.trains, phase.trains)
        ]
        for trains, reaches in turns:
            trained |= set(inside(model, trains)) & set(reached_from(model, reaches)) - set(still)
    for name, graph in graphs_by_name(model).items():
        fresh = [
            node
            for node in graph.nodes
            if not (is_pretrained(node.layer) or node.layer.path == PRETRAINED or ":" in node.layer.path)
        ]
        if name in trained or not _has_weights(fresh):
            continue
        if name == WHOLE_MODEL:
            first = next(node for node in fresh if _has_weights([node]))
            top.report.add(
                codes.UNTRAINED,
                "no phase trains the model's own layers",
                first.span,
                "apply `model(...)` in an objective",
            )
        elif all(name in still for still in frozen):
            message = f"`{name}` is frozen in every phase, so it keeps its first weights"
            top.report.add(
                codes.DOUBTFUL, message, top.spec.definitions[name].name.span, "train it first, or pass `--init-from`"
            )
        else:
            hint = "use its result in a loss, or give it one of the `updates`"
            top.report.add(codes.UNTRAINED, f"nothing trains `{name}`", top.spec.definitions[name].name.span, hint)
