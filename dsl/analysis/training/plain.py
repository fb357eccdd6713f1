"""What plain scripts can't do, or could do only wrongly. Each is an error at its setting, so that none is dropped."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from ...catalog.rules import parts
from ...diagnostics import Span
from ...plan import expressions as e
from ...plan.model import Node
from ...plan.plan import Plan
from ...plan.settings import Metric, Phase, Source
from ...sources import places_to_keep_apart
from ..values import codes
from ..values.settings import Settings
from ..values.values import show

# Where it is, and what it is, as the end of "plain scripts can't ...".
_Refusal: TypeAlias = tuple[Span, str]
_HINT = 'set `runtime = "copy"`, whose scripts can'
_ARRAYS, _IMAGE_FILES = ("builtin", "npz"), ("image_folder", "tfrecord")
_OWN_LAYERS = ("PositionEmbedding", "CaffeScaling")
# Keras gets the first two wrong on replicas, and validates neither kind of average.
_OPTIMIZER_OPTIONS = ("gradient_accumulation_steps", "loss_scale_factor", "use_ema")
_ON_A_SIGMOID = ("losses.BinaryCrossentropy", "losses.BinaryFocalCrossentropy")


def _runs_python(setting: object) -> bool:
    return any(isinstance(part, e.UserCall) for part in e.walk(setting))


def _has_log_loss(metrics: Sequence[Metric]) -> bool:
    return any(metric.make.value.path == "LogLoss" for metric in metrics)


def _data(plan: Plan, dataset: Settings) -> Iterator[_Refusal]:
    data = plan.dataset
    sources = {name: getattr(data, name) for name in ("source", "validation", "test")}
    for name, source in sources.items():
        if not isinstance(source, Source):
            continue
        if source.kind not in (*_ARRAYS, *_IMAGE_FILES):
            what = f"read `{source.kind}(...)`"
        elif source.is_streamed and plan.strategy.backend == "jax":
            what = f"read `{source.kind}(...)` on JAX"
        elif source.kind != data.source.kind and (source.is_streamed or data.source.is_streamed):
            what = f"read both `{data.source.kind}(...)` and `{source.kind}(...)`"
        elif source.kind == "tfrecord" and data.task == "multilabel":
            what = "read several labels from a record"
        else:
            continue
        yield dataset.span(name), what
        break
    for paths in places_to_keep_apart(data):
        if any(
            fnmatch.fnmatchcase(f"{one.value}/", f"{other.value.rstrip('/')}/*") for one, other in (paths, paths[::-1])
        ):
            yield dataset.span("source"), "keep held-out files that lie among the training files out of training"
    if data.folds:
        yield dataset.span("validation"), "train folds"
    if isinstance(data.cache, str):
        yield dataset.span("cache"), "keep decoded images in a folder"


def _augmentations(plan: Plan, dataset: Settings) -> Iterator[_Refusal]:
    lines = [
        line for section in dataset.top.spec.sections.values() if section.kind == "augment" for line in section.body
    ]
    for operation, line in zip(plan.augment, lines, strict=True):
        if operation.effect not in ("moves", "warps", "colours") or operation.name == "rand_augment":
            yield line.span, f"augment with `{operation.name}`"


def _has_masks(plan: Plan) -> bool:
    return any(node.layer.path == "layers.Masking" or node.layer.get("mask_zero") for node in plan.graph.nodes)


def _may_take_flash_attention(part: e.Made) -> bool:
    """The operation does unless it is told not to. A script can turn it off only in layers."""
    asked = part.get("flash_attention")
    return asked is not False if part.path == "ops.dot_product_attention" else bool(asked)


def _layer(plan: Plan, node: Node) -> str | None:
    made = [part for part in parts(node.layer) if isinstance(part, e.Made)]
    if node.network:
        return "share a network"
    if any(":" in part.path for part in made):
        return "run your own Python"
    if not node.layer.path.startswith(("layers.", "applications.", "ops.", *_OWN_LAYERS)):
        return f"use `{node.layer.path}(...)`"
    if dict(node.call_arguments).get("training") is not None:
        return "set `training` for one call, which Keras's versions treat differently"
    if any(part.path == "layers.ActivityRegularization" or part.get("activity_regularizer") for part in made):
        return "keep the repeats that fill a batch out of a penalty on activity"
    if node.layer.path == "layers.MelSpectrogram":
        return f"keep {show(node.layer)} from mixing the clips of a batch"
    if "recurrent" in node.traits and _has_masks(plan) and any(part.get("return_sequences") for part in made):
        return "hand a mask on from a recurrent layer, which Keras 3.16 does not"
    if node.layer.path == "layers.TimeDistributed" and _has_masks(plan):
        return "hand a mask on from `TimeDistributed`, which Keras 3.16 does not"
    if "recurrent" in node.traits and plan.strategy.jit and plan.strategy.backend == "tensorflow":
        return "compile a recurrent layer with `jit = true`"
    if plan.strategy.backend == "jax" and any(map(_may_take_flash_attention, made)):
        return "keep this from Keras's faulty attention kernel on a TPU, unless it has `flash_attention=false`"
    if "Embedding" in node.layer.path.partition("layers.")[2] and plan.strategy.precision != "float32":
        return "keep mixed precision from rounding ids"
    return None


def _model(plan: Plan, dataset: Settings) -> Iterator[_Refusal]:
    found = [(node.span, what) for node in plan.graph.nodes if (what := _layer(plan, node))]
    section = dataset.top.spec.sections["model", None].span
    # A branch that is not taken has no node, but is printed all the same.
    is_foreign = any(
        isinstance(part, e.UserCall | e.Pretrained | e.Shared)
        or (isinstance(part, e.HelperCall) and part.name not in _OWN_LAYERS)
        for part in e.walk(plan.program)
    )
    if found:
        yield found[0]
    elif is_foreign:
        yield section, "build what a branch of this model names"
    elif _has_masks(plan) and len(plan.outputs[0].shape or ()) > 1:
        yield section, "mask positions in the loss"


def _has_penalties(nodes: Iterable[Node]) -> bool:
    made = (part for node in nodes for part in parts(node.layer) if isinstance(part, e.Made))
    return any(
        name.endswith("_regularizer") and name != "activity_regularizer" for part in made for name, _ in part.arguments
    )


def _frozen(plan: Plan, phase: Phase) -> Iterator[Node]:
    for node in plan.graph.nodes:
        if node.layer.get("name") in phase.freeze or (phase.batch_norm == "frozen" and "batch_norm" in node.traits):
            yield node


def _phase(plan: Plan, phase: Phase, train: Settings) -> Iterator[_Refusal]:
    if phase.updates:
        yield train.span("updates" if train.value("updates") else "loss"), "train an objective"
        return
    settings = {name: getattr(phase, name) for name in ("optimizer", "schedule", "loss", "metrics", "callbacks")}
    yield from ((train.span(name), "run your own Python") for name, value in settings.items() if _runs_python(value))
    if _has_log_loss(phase.metrics):
        yield train.span("metrics"), 'measure "log_loss"'
    if options := [name for name in _OPTIMIZER_OPTIONS if phase.optimizer.value.get(name)]:
        yield train.span("optimizer"), f"use `{options[0]}`"
    if phase.loop == "custom" and plan.strategy.backend == "jax":
        yield train.span("loop"), "have a custom loop on JAX"
    elif phase.loop == "custom" and phase.callbacks:
        yield train.span("callbacks"), "call callbacks from a custom loop"
    starts_again = plan.phases[1:] or plan.save.checkpoints
    made = [callback.value for callback in phase.callbacks]
    if starts_again and any(each.path == "callbacks.CSVLogger" and not each.get("append") for each in made):
        yield train.span("callbacks"), "keep `CSVLogger`'s earlier rows unless it has `append=true`"
    if phase.schedule and phase.schedule.patience and (phase.schedule.warmup or phase.schedule.hold):
        yield train.span("schedule"), "give `plateau` a `warmup` or a `hold`"
    if (
        plan.strategy.backend == "jax"
        and phase.loss.value.path in _ON_A_SIGMOID
        and not phase.loss.value.get("from_logits")
    ):
        yield train.span("loss"), "keep JAX from clipping this loss, unless the model ends with no sigmoid"
    if (
        phase.loop == "fit"
        and plan.dataset.last_batch == "keep"
        and (phase.class_weights or _has_penalties(plan.graph.nodes))
    ):
        what = "class weights" if phase.class_weights else "penalties"
        yield train.span(
            "class_weights" if phase.class_weights else "loop"
        ), f'average the loss of `fit` with {what} and `last_batch = "keep"`'
    elif _has_penalties(_frozen(plan, phase)):
        yield train.span("freeze" if phase.freeze else "batch_norm"), "count the penalties of frozen layers"


def _settings(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each with its dotted name."""
    strategy, output = plan.strategy, plan.infer.output and plan.infer.output.value
    has_custom_loop = any(phase.loop == "custom" for phase in plan.phases)
    rows = [
        (strategy.device == "multi_worker", "strategy.device", "run on several machines"),
        (strategy.sharding != "none", "strategy.sharding", "divide the weights among devices"),
        (strategy.precision == "mixed_float16", "strategy.precision", "see float16 overflow on every replica"),
        (
            strategy.steps_per_execution and has_custom_loop,
            "strategy.steps_per_execution",
            "take several steps a call in a custom loop",
        ),
        (plan.save.export, "save.export", "export a model"),
        (plan.log.tensorboard and strategy.backend == "jax", "log.tensorboard", "write for TensorBoard on JAX"),
        (plan.log.mlflow, "log.mlflow", "write to a tracker"),
        (plan.log.wandb, "log.wandb", "write to a tracker"),
        (plan.infer.views, "infer.views", "average views"),
        (isinstance(output, str) and not output.endswith(".csv"), "infer.output", "write other files than `.csv`"),
        (plan.sweep, "sweep.over", "be swept"),
        (plan.launch and plan.launch.out, "launch.out", "keep a run in a bucket"),
    ]
    return ((name, what) for is_used, name, what in rows if is_used)


def _refusals(plan: Plan, sections: dict[str, Settings], training: Sequence[Settings]) -> Iterator[_Refusal]:
    dataset, infer = sections["dataset"], sections["infer"]
    if plan.names_fields:  # from which all else would follow
        yield dataset.top.spec.definitions[plan.inputs[0].name].name.span, "have named inputs and outputs"
        return
    yield from _data(plan, dataset)
    yield from _augmentations(plan, dataset)
    yield from _model(plan, dataset)
    for phase, train in zip(plan.phases, training, strict=True):
        yield from _phase(plan, phase, train)
    for name, what in _settings(plan):
        kind, _, setting = name.partition(".")
        yield sections[kind].span(setting), what
    if infer.is_stated("report") and _runs_python(plan.infer.report):
        yield infer.span("report"), "run your own Python"
    if infer.is_stated("report") and _has_log_loss(plan.infer.report):
        yield infer.span("report"), 'measure "log_loss"'


def check_plain(plan: Plan, sections: Sequence[Settings], training: Sequence[Settings]) -> None:
    for span, what in _refusals(plan, {settings.section.kind: settings for settings in sections}, training):
        training[0].report.add(codes.NEEDS_RUNTIME, f"plain scripts can't {what}", span, _HINT)
