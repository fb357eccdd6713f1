"""What must be installed for a plan's scripts to run."""

import sys
from collections.abc import Iterable

from ..plan.fields import CHATS
from ..plan.plan import Plan
from .runtime import Import
from .versions import (
    KERAS_FOR_HUB,
    RANGES,
    TENSORFLOW_FOR_HUB,
    TENSORFLOW_FOR_JAX_EXPORTS,
    TENSORFLOW_FOR_TPU,
    range_from,
    ranged,
)

_PACKAGES = {
    "bs4": "beautifulsoup4",
    "google": "protobuf",
    "google_crc32c": "google-crc32c",
    "keras_hub": "keras-hub",
    "mlflow": "mlflow-skinny",
    "orbax": "orbax-checkpoint",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "cv2": "opencv-python-headless",
    "yaml": "pyyaml",
}
_BUCKETS = {"gs://": "gcsfs", "s3://": "s3fs"}
_WORKBOOKS = (".xlsx", ".xlsm")
_JAX_BUILDS = {"tpu": "jax[tpu]", "gpu": "jax[cuda12]"}


def _needs_hub(plan: Plan) -> bool:
    """A folder may hold a hub's model or a run. Where KerasHub can't be had, it is taken for a run."""
    if plan.min_keras > KERAS_FOR_HUB or (plan.strategy.backend, plan.strategy.device) == ("tensorflow", "tpu"):
        return False
    models = [str(node.layer.get("source")) for node in plan.graph.all_nodes() if node.layer.path == "pretrained"]
    return any(not source.endswith(".keras") for source in models)


def _exports_a_graph(plan: Plan) -> bool:
    return bool(plan.save.export) and not plan.is_language_model


def tensorflow_range(plan: Plan) -> str:
    if plan.strategy.backend == "jax" and _exports_a_graph(plan):
        return range_from("tensorflow", TENSORFLOW_FOR_JAX_EXPORTS)
    return range_from("tensorflow", TENSORFLOW_FOR_HUB) if _needs_hub(plan) else RANGES["tensorflow"]


def _tensorflow(plan: Plan) -> str:
    device, package = plan.strategy.device, "tensorflow"
    if plan.strategy.backend == "jax":
        # Beside an accelerator, the full package would bring libraries that JAX has too. KerasHub brings it anyway.
        if device in _JAX_BUILDS and not _needs_hub(plan):
            package = "tensorflow-cpu"
    elif device == "tpu":
        return TENSORFLOW_FOR_TPU
    elif device == "gpu":
        package = "tensorflow[and-cuda]"
    return package + tensorflow_range(plan)


def requirements_of(imports: Iterable[Import]) -> list[str]:
    modules = {entry.package for entry in imports} - sys.stdlib_module_names
    return sorted(ranged(_PACKAGES.get(name, name)) for name in modules)


def requirements(plan: Plan, imports: Iterable[Import]) -> dict[str, str]:
    """A requirement for each module that the scripts import."""
    # Keras imports the first three itself, and sets no limit on their versions.
    modules = {"h5py", "numpy", plan.strategy.backend, *(entry.package for entry in imports)}
    modules.update(name for module in plan.user_modules for name in module.imports)
    if any(source.is_table and source["path"].value.lower().endswith(_WORKBOOKS) for source in plan.dataset.sources):
        modules.add("openpyxl")
    callbacks = [callback.value.path for phase in plan.phases for callback in phase.callbacks]
    if plan.log.tensorboard or "callbacks.TensorBoard" in callbacks:
        modules.add("tensorboard")
    # MLflow's local store is a database.
    modules.update(["mlflow", "sqlalchemy", "alembic"] * plan.log.mlflow + ["wandb"] * plan.log.wandb)
    is_jax, needs_hub = plan.strategy.backend == "jax", _needs_hub(plan)
    # These are imported only when they are needed.
    if needs_hub or _exports_a_graph(plan) or "callbacks.TensorBoard" in callbacks:
        modules.add("tensorflow")
    modules.update(["tf2onnx"] * plan.save.has_onnx)
    if plan.log.tensorboard and plan.log.tensorboard.images:
        modules.add("PIL")
    texts = [field.declared for field in plan.fields if field.declared and field.declared.word in ("text", *CHATS)]
    modules.update(["sentencepiece"] * any(text.word == "text" and text["by"].value == "subword" for text in texts))
    modules.update(["huggingface_hub"] * (plan.graph.nodes[0].layer.path == "language_model"))
    modules.update(["huggingface_hub"] * any(str(text["tokenizer"].value).startswith("hf://") for text in texts))
    modules.update(["keras_hub", "huggingface_hub", "safetensors"] * needs_hub)
    if is_jax and plan.save.checkpoints:
        modules.add("orbax")
    if is_jax:
        modules.add("scipy")  # Keras imports the part of JAX that needs it, and JAX 0.12 does not bring it
    if "fsspec" in modules:
        text = "".join(file.text for file in plan.files)
        modules.update(library for scheme, library in _BUCKETS.items() if scheme in text)
    modules -= sys.stdlib_module_names | {module.name for module in plan.user_modules}
    keras = "=={}.{}.*".format(*KERAS_FOR_HUB) if needs_hub else range_from("keras", "{}.{}".format(*plan.min_keras))
    chosen = {
        "keras": f"keras{keras}",
        "jax": _JAX_BUILDS.get(plan.strategy.device, "jax") + RANGES["jax"],
        "tensorflow": _tensorflow(plan),
    }
    return {name: chosen.get(name) or ranged(_PACKAGES.get(name, name)) for name in sorted(modules, key=str.lower)}
