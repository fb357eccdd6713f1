"""What must be installed for a plan's scripts to run."""

import sys
from collections.abc import Iterable

from ..plan.plan import Plan
from .runtime import Import

# The runtime uses a few private names, which a major version may drop.
NEXT_KERAS = 4
_PACKAGES = {
    "google": "protobuf",
    "google_crc32c": "google-crc32c",
    "orbax": "orbax-checkpoint",
    "PIL": "pillow>=10.1",
    "sklearn": "scikit-learn",
    "cv2": "opencv-python",
    "tokenizers": "tokenizers>=0.21",
    "yaml": "pyyaml",
}
# This KerasHub does not import on a later Keras.
_WORK_TOGETHER = {"keras": "keras==3.15.*", "keras_hub": "keras-hub==0.32.*"}
_BUCKETS = {"gs://": "gcsfs", "s3://": "s3fs"}
_WORKBOOKS = (".xlsx", ".xlsm")
# Newer builds for TPUs abort on import; this one is for Python 3.12 and older, on Linux.
_TENSORFLOW_FOR_TPU = "tensorflow-tpu==2.19.1"


def requirements(plan: Plan, imports: Iterable[Import]) -> dict[str, str]:
    """A requirement for each module that the scripts import."""
    modules = {"h5py", *(entry.package for entry in imports)}
    modules.update(name for module in plan.user_modules for name in module.imports)
    if any(source.is_table and source["path"].value.lower().endswith(_WORKBOOKS) for source in plan.dataset.sources):
        modules.add("openpyxl")
    callbacks = [callback.value.path for phase in plan.phases for callback in phase.callbacks]
    if plan.log.tensorboard or "callbacks.TensorBoard" in callbacks:
        modules.add("tensorboard")
    is_jax, is_tpu = plan.strategy.backend == "jax", plan.strategy.device == "tpu"
    # These are imported only when they are needed.
    if not is_jax or plan.save.export or "callbacks.TensorBoard" in callbacks:
        modules.add("tensorflow")
    if plan.log.tensorboard and plan.log.tensorboard.images:
        modules.add("PIL")
    texts = [field.declared for field in plan.inputs if field.kind == "text" and field.declared]
    models = [str(node.layer.get("source")) for node in plan.graph.all_nodes() if node.layer.path == "pretrained"]
    needs_hub = any(not source.endswith(".keras") for source in models)
    modules.update(["sentencepiece"] * any(text["by"].value == "subword" for text in texts))
    modules.update(["huggingface_hub"] * any(str(text["tokenizer"].value).startswith("hf://") for text in texts))
    modules.update(["keras_hub", "huggingface_hub", "safetensors"] * needs_hub)
    if is_jax and plan.save.checkpoints:
        modules.add("orbax")
    if is_jax:
        text = "".join(file.text for file in plan.files)
        modules.update(library for scheme, library in _BUCKETS.items() if scheme in text)
    modules -= sys.stdlib_module_names | {module.name for module in plan.user_modules}
    is_gpu = plan.strategy.device == "gpu"
    tensorflow = _TENSORFLOW_FOR_TPU if is_tpu else "tensorflow[and-cuda]>=2.19" if is_gpu else "tensorflow>=2.19"
    if is_jax:
        # Beside an accelerator, the full package would bring libraries that JAX has too.
        package = "tensorflow-cpu" if is_tpu or is_gpu else "tensorflow"
        tensorflow = f"{package}>={'2.20' if plan.save.export else '2.19'}"  # 2.19 can't hold what JAX exports
    versions = {
        "keras": "keras>={}.{},<{}".format(*plan.min_keras, NEXT_KERAS),
        "jax": "jax[tpu]>=0.7.2" if is_tpu else "jax[cuda12]>=0.7.2" if is_gpu else "jax>=0.7.2",
        "tensorflow": tensorflow,
    } | (_WORK_TOGETHER if needs_hub else {})
    return {name: versions.get(name) or _PACKAGES.get(name, name) for name in sorted(modules, key=str.lower)}
