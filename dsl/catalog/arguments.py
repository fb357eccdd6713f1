"""What each argument of a Keras class may be."""

import re
from dataclasses import replace

from ..plan.plan import Bounds
from . import expects as k
from .expects import Expects
from .records import Entry
from .signatures import strings

_DTYPES = k.one_of("float32", "float64", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16", "int32", "int64")
_LAYER = k.made_by("layers.", "a layer")
_AXES = k.one_or_list(k.INTEGER)
_FACTOR = k.one_or_list(k.NUMBER, 2)
_SMOOTH = k.one_of("nearest", "bilinear")
_RESAMPLING = k.one_of("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5", "area", "gaussian", "mitchellcubic")

_GROUPS: list[tuple[Expects, str]] = [
    (
        k.COUNT,
        "units filters groups depth_multiplier input_dim output_dim num_heads key_dim value_dim head_dim "
        "num_query_heads num_key_value_heads height width n num_tokens num_bins lora_rank classes k top_k "
        "num_mel_bins sequence_stride num_classes power_iterations sliding_window ema_overwrite_frequency",
    ),
    (k.RATE, "rate dropout_rate"),
    (k.FRACTION, "dropout recurrent_dropout momentum label_smoothing ema_momentum rho"),
    (k.RATE, "beta_1 beta_2"),
    (k.POSITIVE, "clipnorm clipvalue global_clipnorm loss_scale_factor"),
    (k.NOT_NEGATIVE, "learning_rate epsilon stddev l1 l2 weight_decay adam_weight_decay negative_slope max_value"),
    (k.whole(2), "gradient_accumulation_steps num_thresholds"),
    (k.whole(0), "seed"),
    (_LAYER, "layer backward_layer cell"),
    (k.list_of(_LAYER), "layers cells"),
    (_AXES, "axis shared_axes attention_axes"),
    (k.SOME_NAMES, "taps"),
    (k.list_of(k.INTEGER), "dims target_shape"),
    (k.list_of(k.NUMBER, 2), "value_range"),
    (k.list_of(k.COUNT | k.NONE), "noise_shape"),
    (k.list_of(k.COUNT, 3), "input_shape"),
    (_FACTOR, "factor height_factor width_factor x_factor y_factor"),
    (k.one_of("channels_last", "channels_first"), "data_format"),
    (k.one_of("valid", "same"), "padding"),
    (k.one_of("constant", "reflect", "wrap", "nearest"), "fill_mode"),
    (_SMOOTH, "interpolation"),
    (k.one_of("avg", "max"), "pooling"),
    (k.one_of("dot", "concat"), "score_mode"),
    (k.one_of("concat", "sum", "mul", "ave") | k.NONE, "merge_mode"),
    (k.one_of("auto") | k.FLAG, "use_cudnn"),
    (k.one_of("ROC", "PR"), "curve"),
    (k.one_of("micro", "macro", "weighted"), "average"),
    (_DTYPES, "dtype"),
    (k.Expects('a string without "/"', lambda value: k.NAME.accepts(value) and "/" not in value), "name"),
    (k.NONE, "input_tensor quantization_config weights"),
]
_BY_NAME = {name: expects for expects, names in _GROUPS for name in names.split()}
_BY_CLASS: dict[str, Expects] = {
    "Conv1D.padding": k.one_of("valid", "same", "causal"),
    "GroupNormalization.groups": k.COUNT | k.number("-1", Bounds(-1, -1)),
    "GroupNormalization.axis": k.INTEGER,
    "BatchNormalization.axis": k.INTEGER,
    "Concatenate.axis": k.INTEGER,
    "Normalization.axis": _AXES | k.NONE,
    "Normalization.mean": k.one_or_list(k.NUMBER),
    "Normalization.variance": k.one_or_list(k.NOT_NEGATIVE),
    "GaussianNoise.stddev": k.FRACTION,
    "Dot.axes": k.one_or_list(k.INTEGER, 2),
    "EinsumDense.equation": k.TEXT,
    "EinsumDense.output_shape": k.one_or_list(k.COUNT | k.NONE),
    "EinsumDense.bias_axes": k.TEXT,
    "MultiHeadAttention.output_shape": k.one_or_list(k.COUNT),
    "RandomFlip.mode": k.one_of("horizontal", "vertical", "horizontal_and_vertical"),
    "Rescaling.scale": k.one_or_list(k.NUMBER),
    "Rescaling.offset": k.one_or_list(k.NUMBER),
    "Resizing.interpolation": _RESAMPLING,
    "Resizing.fill_mode": k.one_of("constant"),
    "UpSampling2D.interpolation": _RESAMPLING,
    "CategoryEncoding.output_mode": k.one_of("one_hot", "multi_hot", "count"),
    "ReLU.threshold": k.NOT_NEGATIVE,
    "Constant.value": k.ANYTHING,
    "MinMaxNorm.rate": k.FRACTION,
    "VarianceScaling.mode": k.one_of("fan_in", "fan_out", "fan_avg"),
    "RandomErasing.scale": _FACTOR,
    "RandomElasticTransform.scale": _FACTOR,
    "RandomGaussianBlur.kernel_size": k.one_or_list(k.COUNT, 2),
    "RandomGaussianBlur.sigma": _FACTOR,
    "Solarization.addition_factor": _FACTOR,
    "Solarization.threshold_factor": _FACTOR,
    "TensorBoard.update_freq": k.one_of("epoch", "batch") | k.COUNT,
    "TensorBoard.profile_batch": k.ANYTHING,
}
# These change no shape and no structure, so a `param` may set them.
_TUNABLE = re.compile(
    r"rate|(recurrent_)?dropout|dropout_rate|stddev|momentum|epsilon|l1|l2|negative_slope|max_value"
    r"|threshold|(\w+_)?factor|seed|\w+_(initializer|regularizer|constraint)"
)


def is_tunable(entry: Entry, name: str) -> bool:
    if entry.kind in ("layer", "application"):
        return bool(_TUNABLE.fullmatch(name))
    return name not in ("name", "from_logits", "reduction", "gradient_accumulation_steps", "use_ema", "average")


def spatial_rank(class_name: str) -> int:
    found = re.search(r"([123])D", class_name)
    return int(found[1]) if found else 0


def object_kind(name: str) -> str | None:
    """Which of Keras's tables an argument's string or object comes from."""
    ending = name.rpartition("_")[2]
    return ending if ending in ("activation", "initializer", "regularizer", "constraint") else None


def _by_table(kind: str) -> Expects:
    words = strings(kind)
    known = Expects(f"the name of a Keras {kind}", lambda value: value in words, tuple(filter(str.islower, words)))
    if kind == "activation":
        return Expects(known.words, (known | _LAYER | k.NONE).accepts, known.choices)
    return known | k.made_by(f"{kind}s.", "one made by a call")


def _by_rank(entry: Entry, name: str) -> Expects | None:
    rank = spatial_rank(entry.name)
    if not rank:
        return None
    if name in ("kernel_size", "strides", "dilation_rate", "pool_size", "size", "output_size"):
        return k.COUNT if entry.name == "UpSampling1D" else k.one_or_list(k.COUNT, rank)
    if name == "output_padding":
        return k.one_or_list(k.SIZE, rank)
    if name == "cropping" or (name == "padding" and entry.name.startswith("Zero")):
        side = k.one_or_list(k.SIZE, 2)
        return side if rank == 1 else k.SIZE | k.list_of(side, rank)
    return None


def _by_default(default: object) -> Expects:
    if isinstance(default, bool):
        return k.FLAG
    if k.is_number(default):
        return k.NUMBER
    return k.TEXT if isinstance(default, str) else k.ANYTHING


def expects(entry: Entry, name: str) -> Expects:
    parameter = entry.parameter(name)
    default = parameter.default if parameter else None
    if entry.kind == "application" and name == "weights":
        return Expects('"imagenet", a weights file or none', (k.NAME | k.NONE).accepts, ("imagenet",))
    kind = object_kind(name)
    found = (
        _BY_CLASS.get(f"{entry.name}.{name}")
        or _by_rank(entry, name)
        or (_by_table(kind) if kind else None)
        or _BY_NAME.get(name)
        or _by_default(default)
    )
    if default is None or (name.endswith("weight_decay") and entry.kind == "optimizer"):
        return replace(found | k.NONE, words=found.words)
    return found
