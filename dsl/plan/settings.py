"""The sections of a spec, with every default resolved.

A `Value` may depend on a `param`; a plain field decides structure, so it may not.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .expressions import Made, Value


@dataclass(frozen=True)
class Duration:
    amount: Value[float]  # whole, unless the unit is minutes
    unit: Literal["epochs", "steps", "minutes"]


@dataclass(frozen=True)
class Batch:
    size: Value[int]
    per_replica: bool


@dataclass(frozen=True)
class Builtin:
    name: str
    split: Literal["train", "test"]


@dataclass(frozen=True)
class Split:
    """A stratified share of the training source."""

    fraction: Value[float]


Source: TypeAlias = Builtin


@dataclass(frozen=True)
class Dataset:
    source: Source
    validation: Source | Split | None
    test: Source | None
    shape: tuple[int, ...]
    classes: int
    class_names: tuple[str, ...] | None
    examples: int | None  # how many train, where that is known without reading data
    labels: Literal["sparse", "one_hot"]
    rescale: Value[float] | None
    shuffle: bool
    batch: Batch
    validation_batch: Batch | None  # None: the same as `batch`
    last_batch: Literal["drop", "keep"]


@dataclass(frozen=True)
class Augmentation:
    """`name` and the arguments' names are those of a function in `templates/helpers`."""

    name: str
    arguments: tuple[tuple[str, Value[object]], ...]  # all, in the function's order
    random: bool


@dataclass(frozen=True)
class Strategy:
    device: Literal["auto", "tpu", "gpu", "cpu", "multi_worker"]
    replicas: Value[int] | None
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"]
    jit: bool | None  # None: "auto"
    steps_per_execution: Value[int] | None  # None: "auto"


@dataclass(frozen=True)
class Metric:
    name: str  # as logged; the constructor call passes it as `name=`
    make: Value[Made]


@dataclass(frozen=True)
class Monitor:
    name: str  # a logged name, such as "val_loss"
    goal: Literal["lowest", "highest"]


@dataclass(frozen=True)
class Patience:
    wait: Duration
    monitor: Monitor
    min_delta: Value[float] | None = None


@dataclass(frozen=True)
class Schedule:
    kind: Literal["cosine", "linear", "drops", "exponential", "plateau"]
    warmup: Duration | None = None
    hold: Duration | None = None
    floor: Value[float] | None = None
    stepped: Literal["step", "epoch"] = "step"
    factor: Value[float] | None = None  # drops, exponential, plateau
    after: tuple[Duration, ...] = ()  # drops
    every: Duration | None = None  # exponential
    patience: Patience | None = None  # plateau


@dataclass(frozen=True)
class Phase:
    name: str | None  # None for a plain `train { }`
    loop: Literal["fit", "custom"]
    length: Duration
    optimizer: Value[Made]  # its expression is a KerasCall, with named arguments only
    learning_rate: Value[float]  # the optimizer's, stated or Keras's default
    schedule: Schedule | None
    loss: Value[Made]
    metrics: tuple[Metric, ...]
    class_weights: Value[tuple[float, ...]] | Literal["balanced"] | None
    early_stopping: Patience | None
    freeze: tuple[str, ...]  # layers' names
    batch_norm: Literal["frozen", "train"] | None
    start: Literal["last", "best"]
    callbacks: tuple[Value[Made], ...]


@dataclass(frozen=True)
class Checkpoints:
    every: Duration
    keep: Value[int]


@dataclass(frozen=True)
class Save:
    model: str | None  # a file name, with no folder
    best: Monitor | None
    checkpoints: Checkpoints | None
    export: tuple[Literal["saved_model", "tflite"], ...]


@dataclass(frozen=True)
class TensorBoard:
    every: Duration
    images: int


@dataclass(frozen=True)
class Log:
    every: Duration  # also when validation runs
    summary: bool
    preview: bool
    curves: bool
    tensorboard: TensorBoard | None


@dataclass(frozen=True)
class Infer:
    weights: Literal["best", "final"]
    on: Literal["test", "validation"] | None
    report_loss: bool
    report: tuple[Metric, ...]
