"""What follows from a Plan, and decides the shape of its plain scripts."""

from collections.abc import Iterator

from ...plan import expressions as e
from ...plan.plan import Plan
from ...plan.settings import Duration, Phase, Split


def _with_wrapped(value: object) -> Iterator[e.Made]:
    """A layer, and those that it wraps."""
    if isinstance(value, e.Made):
        yield value
        for _, inner in value.arguments:
            yield from _with_wrapped(inner)


def _layers(plan: Plan) -> Iterator[e.Made]:
    return (made for node in plan.graph.nodes for made in _with_wrapped(node.layer))


def has_penalties(plan: Plan) -> bool:
    return any(name.endswith("_regularizer") for made in _layers(plan) for name, _ in made.arguments)


def has_layer(plan: Plan, ending: str) -> bool:
    """By its class's name, also inside a wrapper."""
    return any(made.path.endswith(ending) for made in _layers(plan))


def trains_statistics(plan: Plan) -> bool:
    return plan.graph.has("batch_norm") and any(phase.batch_norm != "frozen" for phase in plan.phases)


def has_twin_branches(plan: Plan) -> bool:
    """Whether two layers that could take each other's weights lie side by side."""
    upstream: list[set[int]] = []
    latest: dict[tuple[str, int | None], int] = {}
    for index, node in enumerate(plan.graph.nodes):
        upstream.append({index}.union(*(upstream[earlier] for earlier in node.inputs if earlier >= 0)))
        if node.trainable != 0:
            if latest.get(kind := (node.layer.path, node.trainable), index) not in upstream[index]:
                return True
            latest[kind] = index
    return False


def has_fixed_data(plan: Plan) -> bool:
    """Whether the spec alone says what the data is, so that there is nothing to learn or to compare."""
    data = plan.dataset
    are_built_in = all(source.kind == "builtin" for source in data.sources)
    is_split = isinstance(data.validation, Split)  # which must be the same when it is scored
    return are_built_in and not (is_split or data.standardize or plan.inputs[0].limit)


def is_cramped(plan: Plan) -> bool:
    """Whether it has the shape of `mnist_checkpoints`, whose budget of lines leaves no room for helpers.

    Its scripts have the same guards as any other's, in the shorter forms of `cramped.j2`.
    """
    data, save, (phase, *later) = plan.dataset, plan.save, plan.phases
    if not (plan.program.style == "subclass" and save.model and save.checkpoints and has_fixed_data(plan)):
        return False
    extras = (later, data.validation, data.shape[2:], plan.augment, phase.schedule, phase.early_stopping, save.best)
    more = (phase.class_weights, phase.freeze, plan.log.curves, plan.log.preview, plan.infer.confusion)
    return (
        (phase.loop, phase.length.unit, save.checkpoints.every) == ("custom", "steps", plan.log.every)
        and (plan.infer.on, plan.infer.report_loss, plan.outputs[0].one_hot) == ("test", True, True)
        and all(source["name"].value != "digits" for source in data.sources)
        and all(metric.name == "accuracy" for metric in phase.metrics)
        and not any((*extras, *more, plan.graph.has("batch_norm")))
    )


def spares_record(plan: Plan) -> bool:
    """Whether an edited run.json is kept under another name. The source examples' shorter scripts keep the edit in it."""
    return not (is_cramped(plan) or (has_fixed_data(plan) and not plan.save.checkpoints))


def remembers_rows(plan: Plan) -> bool:
    """Whether run.json has a sample of the training rows. A built-in set's own parts lie apart."""
    return not has_fixed_data(plan)


def checks_weights(plan: Plan) -> bool:
    """Whether run.json has their checksum."""
    return bool(plan.save.best or plan.save.model)


def best_so_far(plan: Plan) -> str:
    """Keras's callback replaces any file. So in a run with no checkpoints, they get their name only at the end."""
    return "best.weights.h5" if plan.save.checkpoints else "_best.weights.h5"


def would_clip(plan: Plan, phase: Phase) -> bool:
    """Whether its loss gets only the probabilities of a softmax, and not the logits behind them."""
    is_entropy = phase.loss.value.path in ("losses.CategoricalCrossentropy", "losses.SparseCategoricalCrossentropy")
    return plan.strategy.backend == "jax" and is_entropy and not phase.loss.value.get("from_logits")


def streams_images(plan: Plan) -> bool:
    """Whether training decodes image files batch by batch."""
    return plan.dataset.source.is_streamed and not plan.dataset.cache


def is_one(time: Duration, unit: str) -> bool:
    return (time.unit, time.amount.expr) == (unit, e.Literal(1))


def divides(part: Duration, whole: Duration) -> bool:
    """Whether that is certain, whatever the data and the flags."""
    if is_one(part, "steps") and whole.unit != "minutes":
        return True
    match part.amount.expr, whole.amount.expr:
        case e.Literal(int(small)), e.Literal(int(large)):
            return part.unit == whole.unit and large % small == 0
    return part.unit == whole.unit and (part == whole or part.amount.expr == e.Literal(1))


def goes_by_epochs(plan: Plan, phase: Phase) -> bool:
    """Whether it lasts whole epochs, each of which is a row of the history."""
    return phase.length.unit == "epochs" and is_one(plan.log.every, "epochs")


def logged_by(plan: Plan, phase: Phase) -> list[str]:
    names = ["loss", *(metric.name for metric in phase.metrics)]
    held_out = [f"val_{name}" for name in names if plan.dataset.validation]
    return [*names, *held_out, *["learning_rate"] * any(each.schedule for each in plan.phases)]


def history_names(plan: Plan) -> list[str]:
    return list(dict.fromkeys(name for phase in plan.phases for name in logged_by(plan, phase)))
