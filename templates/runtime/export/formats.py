"""Writing and running SavedModel and TFLite files."""

import contextlib
import importlib.metadata
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np

from ..errors import ScriptError
from ..io.libraries import is_installed, tensorflow_for
from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import all_layers
from ..keras_fixes.tensors import IS_JAX, framework

EXPORTING = "`export`"


def version_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def export_obstacle() -> str | None:
    """Found without importing TensorFlow, which could claim the accelerator from JAX."""
    if not is_installed("tensorflow"):
        return "`export` needs a library: pip install tensorflow-cpu"
    # Each TensorFlow reads JAX's programs only up to some version.
    least = (2, 22) if version_of(framework.__version__) >= (0, 11, 2) else (2, 20)
    for name in ("tensorflow", "tensorflow-cpu") if IS_JAX else ():
        for package in importlib.metadata.distributions(name=name):
            if version_of(package.version) < least:
                return f"With this JAX, `export` needs TensorFlow 2.22: pip install -U {name}"
    return None


@contextlib.contextmanager
def on_the_cpu(model: keras.Model) -> Iterator[None]:
    """Accelerators round their products, so an export is compared with the CPU's."""
    tf = tensorflow_for(EXPORTING)
    rounds = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        with tf.device("CPU:0"), contextlib.ExitStack() as stack:
            if IS_JAX:
                stack.enter_context(framework.default_device("cpu"))
                for variable in model.variables:
                    variable.assign(variable.numpy())
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(rounds)


@contextlib.contextmanager
def cropping(layer: keras.Layer) -> Iterator[None]:
    """Computes a transposed convolution whole, and cuts its "same" part out."""
    whole = layer.call
    margins = [
        max((size - 1) * rate + 1 - stride, 0)
        for size, rate, stride in zip(
            layer.kernel_size, layer.dilation_rate, layer.strides, strict=True
        )
    ]
    kept = [slice(margin // 2, margin // 2 - margin or None) for margin in margins]
    axes = [slice(None)] * (2 if layer.data_format == "channels_first" else 1)
    layer.padding, layer.call = "valid", lambda x: whole(x)[(*axes, *kept)]
    try:
        yield
    finally:
        layer.padding = "same"
        del layer.call


@contextlib.contextmanager
def as_tflite_needs(model: keras.Model) -> Iterator[None]:
    """TFLite's converter misreads the uneven padding of JAX's transposed convolutions."""
    kinds = (keras.layers.Conv1DTranspose, keras.layers.Conv2DTranspose)
    with contextlib.ExitStack() as stack:
        for layer in all_layers(model) if IS_JAX else ():
            is_padded = isinstance(layer, kinds) and layer.padding == "same"
            if is_padded and layer.output_padding is None:
                stack.enter_context(cropping(layer))
        yield


def write_saved_model(
    folder: str,
    model: keras.Model,
    serve: Callable[..., Tensor],
    raw: np.ndarray | list[np.ndarray],
    batch_size: int | None = None,
) -> None:
    """`raw` is a batch of what `serve` takes: an array, or a list of them."""
    tf = tensorflow_for(EXPORTING)
    archive = keras.export.ExportArchive()
    archive.track(model)
    parts = (
        {f"raw_{at}": part for at, part in enumerate(raw)}
        if isinstance(raw, list)
        else {"raw": raw}
    )
    signature = [
        tf.TensorSpec((batch_size, *part.shape[1:]), part.dtype, name)
        for name, part in parts.items()
    ]
    # Left alone, what JAX exports runs only on the kind of device that it was made on.
    anywhere = {"native_serialization_platforms": ("cpu", "cuda", "tpu")}
    # TFLite can't hold a seed's state, so there the variables become constants.
    options = {"is_static": True} if batch_size else {"jax2tf_kwargs": anywhere}
    with as_tflite_needs(model) if batch_size else contextlib.nullcontext():
        archive.add_endpoint("serve", serve, signature, **options if IS_JAX else {})
        archive.write_out(folder, verbose=False)


def less_offset(
    values: Tensor, offset: float | Sequence[float], is_lite: bool
) -> Tensor:
    """From float64 to float32, in TensorFlow's operations."""
    tf = tensorflow_for(EXPORTING)
    if not is_lite:
        return tf.cast(values - tf.constant(offset, tf.float64), tf.float32)
    # TFLite can't subtract float64. So each value is placed between two float32s, by
    # the 29 bits that they lack.
    bits = tf.bitcast(values, tf.int64)
    beyond = bits % 2**29
    near, far = (
        tf.cast(tf.bitcast(bits - beyond + step, tf.float64), tf.float32)
        for step in (0, 2**29)
    )
    rest = (far - near) * (tf.cast(beyond, tf.float32) / 2**29)
    rounded = np.asarray(offset, "float32")
    return (near - rounded) + (
        rest - (np.asarray(offset, "float64") - rounded).astype("float32")
    )


def write_with_offset(
    folder: str,
    model: keras.Model,
    serve: Callable[[Tensor], Tensor],
    raw: np.ndarray,
    offset: Sequence[float] | None,
    batch_size: int | None = None,
) -> None:
    """With an `offset` it takes float64, and `serve` gets what is left."""
    if offset is None:
        return write_saved_model(folder, model, serve, raw, batch_size)
    tf = tensorflow_for(EXPORTING)
    module = tf.Module()
    with tempfile.TemporaryDirectory() as scratch:
        write_saved_model(scratch, model, serve, raw.astype("float32"), batch_size)
        module.core = tf.saved_model.load(scratch)
    module.serve = tf.function(
        lambda raw: module.core.serve(less_offset(raw, offset, bool(batch_size))),
        [tf.TensorSpec((batch_size, *raw.shape[1:]), tf.float64, "raw")],
        autograph=False,
    )
    save_module(module, module.serve.get_concrete_function(), folder)


def save_module(module: object, serve: Callable[..., Tensor], folder: str) -> None:
    tf = tensorflow_for(EXPORTING)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    signatures = {"serve": serve, "serving_default": serve}
    tf.saved_model.save(module, folder, signatures, options)


def run_saved_model(folder: str, raw: np.ndarray) -> np.ndarray:
    loaded = tensorflow_for(EXPORTING).saved_model.load(folder)
    return np.asarray(loaded.serve(raw))


def convert_to_tflite(folder: str, signature: str) -> bytes:
    tf = tensorflow_for(EXPORTING)
    try:
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, [signature])
        return bytes(converter.convert())
    except Exception as error:
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op is n", str(error))))
        reason = f"it lacks {', '.join(lacking)}." if lacking else str(error)[-600:]
        raise ScriptError(f"TFLite can't convert this model: {reason}") from error


def as_tflite(
    model: keras.Model,
    serve: Callable[[Tensor], Tensor],
    raw: np.ndarray,
    offset: Sequence[float] | None = None,
) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        # Its loops need a fixed batch.
        write_with_offset(scratch, model, serve, raw, offset, 1)
        return convert_to_tflite(scratch, "serve")


def tflite_runner(content: bytes) -> Callable[..., dict[str, np.ndarray]]:
    with warnings.catch_warnings(action="ignore"):  # it is moving to another package
        interpreter = tensorflow_for(EXPORTING).lite.Interpreter(model_content=content)
    runner: Callable[..., dict[str, np.ndarray]] = interpreter.get_signature_runner()
    return runner


def run_tflite(content: bytes, raw: np.ndarray) -> np.ndarray:
    serve = tflite_runner(content)
    outputs = [next(iter(serve(raw=example[None]).values())) for example in raw]
    return np.concatenate(outputs)
