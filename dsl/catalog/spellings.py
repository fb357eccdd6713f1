"""What PyTorch and older Keras call the things that today's Keras has."""

import re

_CLASSES = {
    "Linear": "Dense",
    "LazyLinear": "Dense",
    "LayerNorm": "LayerNormalization",
    "GroupNorm": "GroupNormalization",
    "RMSNorm": "RMSNormalization",
    "BatchNorm": "BatchNormalization",
    "MultiheadAttention": "MultiHeadAttention",
    "Upsample": "UpSampling2D",
    "Unflatten": "Reshape",
    "CrossEntropyLoss": "SparseCategoricalCrossentropy",
    "NLLLoss": "SparseCategoricalCrossentropy",
    "BCELoss": "BinaryCrossentropy",
    "BCEWithLogitsLoss": "BinaryCrossentropy",
    "MSELoss": "MeanSquaredError",
    "L1Loss": "MeanAbsoluteError",
    "SmoothL1Loss": "Huber",
    "HuberLoss": "Huber",
    "Sigmoid": 'Activation("sigmoid")',
    "Tanh": 'Activation("tanh")',
    "GELU": 'Activation("gelu")',
    "SiLU": 'Activation("silu")',
}
_WITH_RANK = {
    "Conv": "Conv{}D",
    "ConvTranspose": "Conv{}DTranspose",
    "MaxPool": "MaxPooling{}D",
    "AvgPool": "AveragePooling{}D",
    "AdaptiveAvgPool": "GlobalAveragePooling{}D",
    "AdaptiveMaxPool": "GlobalMaxPooling{}D",
    "BatchNorm": "BatchNormalization",
    "Dropout": "SpatialDropout{}D",
    "ZeroPad": "ZeroPadding{}D",
}
# The first of these that the class has is the one that was meant.
ARGUMENTS = {
    "out_features": ("units",),
    "out_channels": ("filters",),
    "hidden_size": ("units",),
    "stride": ("strides",),
    "dilation": ("dilation_rate",),
    "bias": ("use_bias",),
    "kernel_size": ("pool_size",),
    "p": ("rate",),
    "eps": ("epsilon",),
    "dim": ("axis",),
    "lr": ("learning_rate",),
    "num_embeddings": ("input_dim",),
    "embedding_dim": ("output_dim",),
    "num_groups": ("groups",),
    "alpha": ("negative_slope",),
}
_INFERRED = "remove it: Keras takes it from the layer's input"
NEEDLESS = {
    **dict.fromkeys(["in_features", "in_channels", "num_features", "input_size", "input_dim"], _INFERRED),
    **dict.fromkeys(["input_shape", "input_length"], "remove it: the input's shape comes from `dataset`"),
    "inplace": "remove it: Keras has no in-place layers",
    "batch_first": "remove it: in Keras the batch is always first",
    "betas": "Keras takes `beta_1` and `beta_2`",
    "decay": "use `schedule` for the rate, or `weight_decay` for the weights",
}


SCHEDULES = {
    **dict.fromkeys(["CosineDecay", "CosineAnnealingLR"], "cosine"),
    **dict.fromkeys(["ExponentialDecay", "ExponentialLR"], "exponential"),
    **dict.fromkeys(["PiecewiseConstantDecay", "StepLR", "MultiStepLR"], "drops"),
    **dict.fromkeys(["PolynomialDecay", "LinearLR"], "linear"),
}


def keras_class(name: str) -> str | None:
    """Keras's name for a PyTorch class: "Linear" gives "Dense"."""
    ranked = re.fullmatch(r"(\w+)([123])d", name)
    if ranked and ranked[1] in _WITH_RANK:
        return _WITH_RANK[ranked[1]].format(ranked[2])
    return _CLASSES.get(name)
