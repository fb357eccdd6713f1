"""Libraries that only some jobs need."""

import contextlib
import importlib.util
import os
from types import ModuleType

from ..errors import ScriptError
from .quiet import import_quietly

PACKAGES = {
    "mlflow": "mlflow-skinny sqlalchemy alembic",
    "huggingface_hub": "huggingface_hub",
    "PIL": "pillow",
    "orbax": "orbax-checkpoint",
    "tensorflow": "tensorflow-cpu",
}


def library_for(job: str, module: str) -> ModuleType:
    try:
        return import_quietly(module)
    except ImportError:
        top = module.partition(".")[0]
        package = PACKAGES.get(top, top.replace("_", "-"))
        raise ScriptError(f"{job} needs a library: pip install {package}") from None


def tensorflow_for(job: str) -> ModuleType:
    """Beside JAX, it must not claim the GPUs' memory."""
    tensorflow = library_for(job, "tensorflow")
    if os.environ.get("KERAS_BACKEND") == "jax":
        with contextlib.suppress(RuntimeError):  # too late once TensorFlow has started
            tensorflow.config.set_visible_devices([], "GPU")
    return tensorflow


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
