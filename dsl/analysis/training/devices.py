"""The `strategy` section, and what a device or a backend asks of the rest."""

from ...catalog.hub import HUB, PRETRAINED
from ...catalog.signatures import argument
from ...plan.durations import global_batch, steps_per_epoch
from ...plan.expressions import Made
from ...plan.plan import Plan
from ...plan.settings import Dataset, Strategy
from ..values import codes
from ..values.report import Report
from ..values.settings import Settings
from ..values.values import show

_GUIDE = "see the Cloud TPU performance guide, cloud.google.com/tpu/docs/performance-guide"
_KERAS_FOR_HUB = (3, 15)


def read_strategy(settings: Settings) -> Strategy:
    jit, steps = settings.value("jit"), settings["steps_per_execution"]
    if steps.value == "auto" and steps.params:
        settings.complain(codes.PARAM, "steps_per_execution", "a param here must be a number")
    return Strategy(
        settings.value("device"),
        settings.optional("replicas"),
        settings.value("backend"),
        settings.value("precision"),
        None if jit == "auto" else jit,
        None if steps.value == "auto" else steps.setting(),
        settings.value("sharding") or "none",
        bool(settings.value("recompute")),
    )


def check_batches(data: Dataset, strategy: Strategy, dataset: Settings) -> None:
    replicas = strategy.replicas.value if strategy.replicas else None
    for name in ("batch", "validation_batch"):
        batch = getattr(data, name)
        if batch and replicas and global_batch(batch, replicas) % replicas:
            size = batch.size.value
            hint = f"use {size - size % replicas + replicas}, or give it `per replica`"
            dataset.complain(codes.BATCH, name, f"a batch of {size} does not divide among {replicas} replicas", hint)
    if steps_per_epoch(data, replicas or 1) == 0:
        message = f"the batch is larger than the {data.examples:,} training examples"
        dataset.complain(codes.BATCH, "batch", message, 'make it smaller, or set `last_batch = "keep"`')


def _is_from_a_hub(layer: Made) -> bool:
    """Hugging Face's, or a preset. A folder may hold a run, which needs no KerasHub."""
    source = str(layer.get("source"))
    return layer.path == PRETRAINED and (source.startswith(HUB) or source.isidentifier())


def _check_hub_models(plan: Plan, report: Report) -> None:
    """Refuses what no environment can hold together with KerasHub."""
    node = next((node for node in plan.graph.all_nodes() if _is_from_a_hub(node.layer)), None)
    if node is None:
        return
    if plan.strategy.device == "tpu" and plan.strategy.backend != "jax":
        message = "on a TPU, a model from a hub needs JAX: TensorFlow's build for TPUs is too old for KerasHub"
        report.add(codes.BACKEND, message, node.span, 'use `backend = "jax"`')
    if plan.min_keras > _KERAS_FOR_HUB:
        has, needs = ("{}.{}".format(*version) for version in (_KERAS_FOR_HUB, plan.min_keras))
        message = f"a model from a hub needs Keras {has}, but this spec uses something that is new in {needs}"
        report.add(codes.CONFLICT, message, node.span, f"leave out the layer, operation or argument that {has} lacks")


def check_device(plan: Plan, strategy: Settings, save: Settings) -> None:
    chosen, report = plan.strategy, strategy.report
    is_jax = chosen.backend == "jax"
    _check_hub_models(plan, report)
    for node in plan.graph.all_nodes():
        name = show(node.layer)
        instead = "use `augment`, which runs on the CPU, or bilinear resizing"
        if node.layer.get("flash_attention") and (not is_jax or chosen.device != "gpu"):
            message = "Keras's flash attention is right only with JAX on a GPU, so elsewhere the scripts turn it off"
            report.add(codes.NO_EFFECT, message, node.span, "remove `flash_attention`")
        if is_jax and node.layer.path.endswith(("Hashing", "HashedCrossing", "IntegerLookup", "Discretization")):
            report.add(
                codes.BACKEND, f"{name} needs TensorFlow inside the model", node.span, 'use `backend = "tensorflow"`'
            )
        elif "no_tpu" not in node.traits or is_jax or node.network:
            continue
        elif chosen.device == "tpu" or chosen.jit:
            report.add(
                codes.NO_KERNEL,
                f"{name} has no {'TPU' if chosen.device == 'tpu' else 'XLA'} kernel",
                node.span,
                instead,
            )
        elif chosen.device == "auto":
            report.add(codes.DOUBTFUL, f'{name} has no TPU kernel, and "auto" may take a TPU', node.span, instead)
    if chosen.device == "tpu" and chosen.precision == "mixed_float16":
        strategy.complain(codes.CONFLICT, "precision", "a TPU has no float16", 'use "mixed_bfloat16"')
    if chosen.device == "multi_worker":
        strategy.no_effect("replicas", f"{'`--processes`' if is_jax else 'TF_CONFIG'} says how many workers there are")
    if is_jax or chosen.device == "tpu":
        if chosen.jit is False:
            strategy.complain(
                codes.NO_EFFECT,
                "jit",
                f"`jit` has no effect: {'JAX' if is_jax else 'a TPU'} always compiles",
                "remove it",
            )
    elif chosen.jit and (chosen.device == "multi_worker" or (chosen.replicas and chosen.replicas.value > 1)):
        strategy.no_effect("jit", "TensorFlow can't compile a step that spans several GPUs or CPUs")
    if chosen.sharding != "none" and not is_jax:
        strategy.complain(codes.BACKEND, "sharding", "only JAX can divide the weights", 'use `backend = "jax"`')
    if "tflite" in plan.save.export and chosen.precision != "float32":
        save.complain(
            codes.CONFLICT, "export", "TFLite can't convert a mixed-precision model", 'use `precision = "float32"`'
        )


def advise_on_tpu(plan: Plan, strategy: Settings, dataset: Settings) -> None:
    if plan.strategy.device != "tpu":
        return
    batch, replicas = plan.dataset.batch, plan.strategy.replicas.value if plan.strategy.replicas else 8
    each = global_batch(batch, replicas) / replicas
    if each.is_integer() and each % 8:
        message = f"on {replicas} cores each gets {each:g} examples, which a TPU pads to a multiple of 8"
        dataset.complain(codes.TPU_ADVICE, "batch", message, _GUIDE)
    for node in plan.graph.nodes[:-1]:
        width = argument(node.layer, "units") or argument(node.layer, "filters")
        if isinstance(width, int) and width > 128 and 0 < width % 128 <= 64:
            message = f"a TPU pads a width of {width} to {width - width % 128 + 128}"
            strategy.report.add(codes.TPU_ADVICE, message, node.span, _GUIDE)
    if not strategy.is_stated("precision") and (plan.graph.total("flops") or 0) > 1e8:
        message = 'float32 activations take twice the memory that `precision = "mixed_bfloat16"` would'
        strategy.complain(codes.TPU_ADVICE, "device", message, _GUIDE)
