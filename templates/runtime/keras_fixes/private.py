"""Every private name of Keras's that the scripts rely on."""

import contextlib
import functools
import importlib
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn, Protocol

import keras

from ..errors import ScriptError, exit_on_error
from .operations import Tensor

UPDATE_METHODS = (
    "_backend_update_step",
    "_backend_increment_gradient_accumulators",
    "_apply_weight_decay",
)
ASK_FOR_TENSORFLOW = (
    "backend.common.standardization",
    "legacy.saving.json_utils",
    "saving.serialization_lib",
    "utils.rng_utils",
)
MASKING = "keras.src.backend.common.masking"
NOT_COMPILED = {
    "compiled": False,
    "loss": None,
    "_compile_loss": None,
    "_compile_metrics": None,
    "_loss_tracker": None,
}


class NodeArguments(Protocol):
    args: tuple[object, ...]
    kwargs: dict[str, object]


class GraphNode(Protocol):
    """One use of a layer or an operation. Keras's own class is private."""

    operation: keras.Operation
    arguments: NodeArguments
    input_tensors: list[keras.KerasTensor]
    outputs: list[keras.KerasTensor]


def refuse_keras(lacking: str) -> NoReturn:
    problem = f"Keras {keras.__version__} has no {lacking}, which this script needs"
    raise ScriptError(
        f"{problem}: install an earlier Keras, or upgrade tpugen and rebuild."
    )


def private_attribute(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        refuse_keras(name)
    return getattr(owner, name)


def private_function(module: str, name: str) -> Callable[..., Tensor]:
    try:
        found: Callable[..., Tensor] = private_attribute(
            importlib.import_module(module), name
        )
        return found
    except ImportError:
        refuse_keras(module)


# Looked up now, before Keras itself can trip over a name that it has lost.
exit_on_error()(private_attribute)(keras.Layer, "_flatten_layers")
# Which positions of its argument a `Masking` or `Embedding` layer left in, or None.
keras_mask = exit_on_error()(private_function)(MASKING, "get_keras_mask")
attach_mask = exit_on_error()(private_function)(MASKING, "set_keras_mask")


def all_layers(model: keras.Model) -> list[keras.Layer]:
    """The model itself, and its layers at every depth."""
    return list(private_attribute(model, "_flatten_layers")())


def count_as_layers(model: keras.Model, parts: Iterable[keras.Layer]) -> None:
    """Keras 3.13 leaves a Functional model's attributes out of its weights."""
    held = private_attribute(model, "_layers")
    held.extend([part for part in parts if part not in held])


def graph_of(layer: keras.Layer) -> keras.Layer:
    """A Sequential keeps its graph in a model of its own."""
    return getattr(layer, "_functional", None) or layer


def nodes_of(layer: keras.Layer) -> list[GraphNode]:
    """Each use of a layer or an operation in its graph, if it has one."""
    if not isinstance(graph := graph_of(layer), keras.Function):
        return []
    by_depth = private_attribute(graph, "_nodes_by_depth")
    return [node for nodes in by_depth.values() for node in nodes]


def nodes_in_order(model: keras.Model) -> list[GraphNode]:
    """Each after those whose results it takes."""
    by_depth = private_attribute(graph_of(model), "_nodes_by_depth")
    return [
        node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]
    ]


def maker_of(tensor: keras.KerasTensor) -> GraphNode:
    """The use of a layer or an operation that gave it."""
    operation, turn, _ = private_attribute(tensor, "_keras_history")
    node: GraphNode = private_attribute(operation, "_inbound_nodes")[turn]
    return node


def forces_training(layer: keras.Layer) -> bool:
    return any(node.arguments.kwargs.get("training") for node in nodes_of(layer))


def run_graph(
    model: keras.Model, inputs: list[keras.KerasTensor], call: Callable[..., Tensor]
) -> Tensor:
    """`call` gets each layer or operation, and then its arguments."""
    run = private_attribute(graph_of(model), "_run_through_graph")
    return run(inputs, lambda operation: operation, call)


def confine_training_flags(layer: keras.Layer) -> None:
    """Make `base(x, training=False)` in a Functional model hold for `base`, and for it alone.

    Keras 3.16 lets it hold for every later layer too. Earlier ones ignore it, and
    can't tell it from the default that they note for a single layer.
    """
    graph = graph_of(layer)
    notes_defaults = tuple(map(int, keras.__version__.split(".")[:2])) < (3, 16)

    def is_pinned(operation: keras.Operation, kwargs: dict[str, object]) -> bool:
        can_tell = isinstance(operation, keras.Model) or not notes_defaults
        return can_tell and kwargs.get("training") is not None

    if not any(
        is_pinned(node.operation, node.arguments.kwargs) for node in nodes_of(layer)
    ):
        return
    run_as_keras_does = private_attribute(type(graph), "_run_through_graph")

    def run(
        inputs: Tensor,
        operation_fn: Callable[[keras.Operation], keras.Operation] | None = None,
        call_fn: object = None,
    ) -> Tensor:
        usual = operation_fn or (lambda operation: operation)
        if call_fn:  # for shapes alone
            return run_as_keras_does(graph, inputs, usual, call_fn)

        def call(operation: keras.Operation, *args: object, **kwargs: object) -> Tensor:
            if not is_pinned(operation, kwargs):
                return usual(operation)(*args, **kwargs)
            context = private_attribute(graph, "_get_call_context")()
            before = context.get_value("training")
            outputs = operation(*args, **kwargs)
            context.set_value("training", before)
            return outputs

        return run_as_keras_does(graph, inputs, lambda operation: operation, call)

    vars(graph)["_run_through_graph"] = run


def seed_generators(layer: keras.Layer) -> list[keras.random.SeedGenerator]:
    return list(private_attribute(layer, "_seed_generators"))


def inner_optimizer(optimizer: keras.Optimizer) -> keras.Optimizer:
    """The optimizer that does the work, where loss scaling wraps it."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def schedule_of(
    optimizer: keras.Optimizer,
) -> keras.optimizers.schedules.LearningRateSchedule:
    """Its learning rate's schedule, or None."""
    rate = private_attribute(inner_optimizer(optimizer), "_learning_rate")
    is_schedule = isinstance(rate, keras.optimizers.schedules.LearningRateSchedule)
    return rate if is_schedule else None


def averages_of(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """The moving averages of its weights, if it has begun to keep any."""
    optimizer = inner_optimizer(optimizer)
    if not (optimizer.use_ema and keras.ops.convert_to_numpy(optimizer.iterations)):
        return []
    return list(private_attribute(optimizer, "_model_variables_moving_average"))


def accumulators_of(optimizer: keras.Optimizer) -> list[keras.Variable]:
    return list(private_attribute(optimizer, "_accumulated_gradients"))


def calls_of(optimizer: keras.Optimizer) -> keras.Variable:
    """Its `iterations` count only the updates, where gradients accumulate."""
    return private_attribute(optimizer, "_iterations")


def added_losses(network: keras.Model) -> list[Tensor]:
    """What its layers added in its last call, without the penalties on weights."""
    layers = all_layers(network)
    return [
        x for layer in layers for x in private_attribute(layer, "_get_own_losses")()
    ]


def update_without_merging(optimizer: keras.Optimizer) -> None:
    """Have each TensorFlow replica update its own copy of the weights."""
    classes = {parent.__name__: parent for parent in type(optimizer).__mro__}
    for name in UPDATE_METHODS:
        method = private_attribute(classes.get("BaseOptimizer"), name)
        # One that the optimizer defines for itself, such as Muon's weight decay, stays.
        if getattr(type(optimizer), name) is getattr(classes.get("TFOptimizer"), name):
            setattr(optimizer, name, functools.partial(method, optimizer))


def turn_off_flash_attention(layer: keras.Layer) -> None:
    """On a TPU, Keras's is causal and unscaled, whatever was asked for."""
    if isinstance(
        layer, keras.layers.MultiHeadAttention | keras.layers.GroupQueryAttention
    ):
        private_attribute(layer, "_flash_attention")
        vars(layer)["_flash_attention"] = False


def widen_float16_attention(layer: keras.Layer) -> None:
    """JAX's kernel, which is used where there is no dropout, takes no float16 on a CPU."""
    kinds = keras.layers.MultiHeadAttention | keras.layers.GroupQueryAttention
    is_narrow = isinstance(layer, kinds) and layer.compute_dtype == "float16"
    if is_narrow and not layer.dropout and "_compute_attention" not in vars(layer):
        attend = private_attribute(layer, "_compute_attention")

        def widened(*given: Tensor, **options: object) -> tuple[Tensor, Tensor]:
            wide = (keras.ops.cast(own, "float32") for own in given[:3])
            found, scores = attend(*wide, *given[3:], **options)
            return keras.ops.cast(found, "float16"), scores

        vars(layer)["_compute_attention"] = widened


def compiled_metrics(
    model: keras.Model,
) -> list[keras.Metric] | dict[str, list[keras.Metric]] | None:
    """The list or dict of metrics that `compile` was given."""
    container = private_attribute(model, "_compile_metrics")
    return private_attribute(container, "_user_metrics") if container else None


def compiled_loss_weights(model: keras.Model) -> float | dict[str, float] | None:
    container = private_attribute(model, "_compile_loss")
    weights: float | dict[str, float] | None = private_attribute(
        container, "_user_loss_weights"
    )
    return weights


def uncompile(model: keras.Model) -> dict[str, object]:
    """Undo `compile`, and give the attributes that would redo it."""
    if not model.compiled:
        return {}
    removed = {name: private_attribute(model, name) for name in NOT_COMPILED}
    vars(model).update(NOT_COMPILED)
    return removed | {"optimizer": vars(model).pop("optimizer")}


@contextlib.contextmanager
def uncompiled(model: keras.Model) -> Iterator[None]:
    """Files that are saved or loaded inside it hold no optimizer."""
    removed = uncompile(model)
    try:
        yield
    finally:
        vars(model).update(removed)


class TensorFlowIfImported:
    """Stands in for Keras's lazy `tf`, which imports it to see whether it is there."""

    @property
    def available(self) -> bool:
        return bool(sys.modules.get("tensorflow"))

    def __getattr__(self, name: str) -> object:
        return getattr(importlib.import_module("tensorflow"), name)


def leave_tensorflow_unimported() -> None:
    """Seeding, saving and loading would spend seconds on it wherever it is installed."""
    for name in ASK_FOR_TENSORFLOW:
        if hasattr(module := sys.modules.get(f"keras.src.{name}"), "tf"):
            vars(module)["tf"] = TensorFlowIfImported()


def keep_seeds_apart() -> None:
    """Keras seeds weights from `random`, from which a bucket's library draws its pauses too."""
    seeding = importlib.import_module("keras.src.utils.rng_utils")
    drawing = importlib.import_module("keras.src.random.seed_generator")

    def seed(number: int) -> None:
        random.seed(number)
        vars(drawing)["python_random"] = random.Random(number)

    vars(seeding)["random"] = SimpleNamespace(seed=seed)


def scale_each_clip_alone(layer: keras.Layer) -> None:
    """`MelSpectrogram` takes its floor from the loudest clip of the whole batch."""
    if isinstance(layer, keras.layers.MelSpectrogram) and "_dbscale" not in vars(layer):
        whole = private_attribute(layer, "_dbscale")
        vars(layer)["_dbscale"] = functools.partial(keras.ops.vectorized_map, whole)


def last_output(layer: keras.Layer) -> keras.KerasTensor:
    """`layer.output` is that of its first use, which a rebuilt model no longer has."""
    return private_attribute(layer, "_inbound_nodes")[-1].outputs[0]


def restart_layer_names() -> None:
    """The next model's layers are named as in a new process."""
    private_function("keras.src.utils.naming", "reset_uids")()


def snake_case(name: str) -> str:
    """Of a class, as Keras names its layers."""
    return str(private_function("keras.src.utils.naming", "to_snake_case")(name))


def modules_of_operations() -> list[ModuleType]:
    """Those of its backends in which Keras asks what device there is."""
    return [
        module
        for name, module in list(sys.modules.items())
        if name.startswith("keras.src.backend.")
        and name.endswith((".nn", ".rnn", ".numpy"))
    ]
