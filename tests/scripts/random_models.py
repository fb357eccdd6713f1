"""Random layers of every family, as (name, arguments). Some don't fit their input, on purpose."""

import math

from tpugen.catalog.rules.call import RULES

PLAIN = "ReLU LeakyReLU ELU Identity Masking ActivityRegularization Flatten"
IMAGE = (
    "RandomFlip AutoContrast RandomInvert RandomErasing RandomGaussianBlur RandomPerspective RandomShear "
    "RandomElasticTransform Solarization"
)
IMAGE_WITH_FACTOR = "RandomBrightness RandomContrast RandomRotation RandomSharpness RandomZoom"
COLOUR = "RandomGrayscale RandomColorJitter RandAugment AugMix"
COLOUR_WITH_FACTOR = "RandomHue RandomSaturation RandomColorDegeneration"


class Layers:
    def __init__(self, dice):
        self.dice, self.pick, self.between = dice, dice.choice, dice.randint

    def some(self, **options):
        return {name: value for name, value in options.items() if self.dice.random() < 0.35}

    def flag(self):
        return self.dice.random() < 0.5

    def size(self, least=1, most=4):
        return self.between(least, most) if self.dice.random() > 0.02 else self.pick([0, -1, 1.5])

    def rank(self, wanted, most=3):
        return min(max(wanted, 1), most) if self.dice.random() > 0.08 else self.between(1, most)

    def window(self, rank, least=1, most=3):
        return self.size(least, most) if self.flag() else tuple(self.between(least, most) for _ in range(rank))

    def axis(self, shape):
        return self.pick([-1, self.between(1, len(shape) + 1), -self.between(1, max(len(shape), 1))])

    def dense(self, shape):
        options = self.some(
            use_bias=False, activation=self.pick(["relu", "gelu", "rellu"][: 2 + self.flag()]), trainable=False
        )
        einsum = {"equation": "abc,cde->abde", "output_shape": (shape[0], 2, self.size()), **self.some(bias_axes="de")}
        return self.pick([("Dense", {"units": self.size(), **options})] * 3 + [("EinsumDense", einsum)])

    def convolution(self, shape):
        kind = self.pick(["Conv{}D", "Conv{}D", "Conv{}DTranspose", "SeparableConv{}D", "DepthwiseConv{}D"])
        rank = self.rank(len(shape) - 1, 3 if kind[0] == "C" else 2)
        options = self.some(strides=self.window(rank), padding="same", use_bias=False)
        options |= self.some(dilation_rate=2) if self.flag() else {}
        if kind == "Conv{}D":
            options |= self.some(groups=2) | (self.some(padding="causal") if rank == 1 else {})
        elif kind[0] == "C":
            options |= self.some(output_padding=self.between(0, 1))
        else:
            options |= self.some(depth_multiplier=2)
        return kind.format(rank), {
            **({} if kind[0] == "D" else {"filters": self.size(1, 6)}),
            "kernel_size": self.window(rank),
            **options,
        }

    def pooling(self, shape):
        rank, kind = self.rank(len(shape) - 1), self.pick(["Max", "Average"])
        windowed = {"pool_size": self.window(rank), **self.some(strides=self.window(rank), padding="same")}
        return self.pick(
            [
                (f"{kind}Pooling{rank}D", windowed),
                (f"Global{kind}Pooling{rank}D", self.some(keepdims=True, data_format="channels_first")),
                (f"Adaptive{kind}Pooling{rank}D", {"output_size": self.window(rank, 1, 2)}),
            ]
        )

    def normalization(self, shape):
        name = self.pick(["Batch", "Layer", "Group", "RMS", "Unit", "", "Spectral"]) + "Normalization"
        options = {
            "B": self.some(axis=self.axis(shape), center=False, scale=False, trainable=False),
            "L": self.some(
                axis=self.pick([self.axis(shape), (-2, -1) if len(shape) > 1 else -1]), center=False, scale=False
            ),
            "G": {"groups": self.pick([1, 2, 3, -1]), **self.some(center=False)},
            "N": {"mean": 0.5, "variance": 2.0},
            "S": {"layer": [("Dense", {"units": self.size()})]},
        }
        return name, options.get(name[0], {})

    def reshaping(self, shape):
        rank = self.rank(len(shape) - 1)
        sides = self.window(2, 0, 2) if rank == 1 else self.pick([1, tuple(self.window(2, 0, 2) for _ in range(rank))])
        return self.pick(
            [
                (
                    "Reshape",
                    {
                        "target_shape": self.pick(
                            [(-1, self.between(1, 3)), (math.prod(shape), 1), (2, -1, 1), (*shape, 1)[:4]]
                        )
                    },
                ),
                ("Permute", {"dims": tuple(self.dice.sample(range(1, (size := self.rank(len(shape), 4)) + 1), size))}),
                ("RepeatVector", {"n": self.between(1, 3)}),
                (f"UpSampling{rank}D", {"size": self.between(1, 2)}),
                (f"ZeroPadding{rank}D", {"padding": sides}),
                (f"Cropping{rank}D", {"cropping": sides}),
            ]
        )

    def recurrent(self, shape):
        name = self.pick(["LSTM", "GRU", "SimpleRNN"])
        cell = {
            "units": self.size(),
            **self.some(use_bias=False),
            **(self.some(reset_after=False) if name == "GRU" else {}),
        }
        sequences, rank = self.some(return_sequences=True), self.rank(len(shape) - 2)
        return self.pick(
            [
                (name, cell | sequences),
                ("RNN", {"cell": [(f"{name}Cell", cell)], **sequences}),
                ("Bidirectional", {"layer": [(name, cell | sequences)], **self.some(merge_mode="sum")}),
                ("TimeDistributed", {"layer": [self.pick([self.dense, self.pooling])(shape[1:] or shape)]}),
                (
                    f"ConvLSTM{rank}D",
                    {"filters": 2, "kernel_size": self.window(rank), **self.some(padding="same"), **sequences},
                ),
            ]
        )

    def merging(self, shape):
        name = self.pick(
            ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate", "Concatenate", "Dot"]
        )
        return (
            name,
            {"Concatenate": self.some(axis=self.axis(shape)), "Dot": {"axes": self.pick([-1, 1])}}.get(name, {}),
            "([x, skip])",
        )

    def attention(self, shape):
        heads = {
            "num_heads": self.between(1, 3),
            "key_dim": self.between(1, 4),
            **self.some(value_dim=3, use_bias=False, output_shape=5),
        }
        grouped = {"head_dim": 2, "num_query_heads": 4, "num_key_value_heads": self.between(1, 3)}
        other = self.pick(["x", "skip"])
        return self.pick(
            [
                ("MultiHeadAttention", heads, f"(x, {other})"),
                ("GroupedQueryAttention", grouped, f"(x, {other})"),
                ("Attention", self.some(use_scale=True, score_mode="concat"), f"([x, {other}])"),
                ("AdditiveAttention", self.some(use_scale=False), f"([x, {other}])"),
            ]
        )

    def elementwise(self, shape):
        rate = self.pick([0.1, 0.2, 0.5, 0.3, 1.5])
        return self.pick(
            [
                (self.pick(PLAIN.split()), {}),
                ("Activation", {"activation": "tanh"}),
                ("Softmax", {}),
                ("PReLU", self.some(shared_axes=(1,))),
                ("Embedding", {"input_dim": 999, "output_dim": self.between(1, 3)}),
                (
                    self.pick(
                        ["Dropout", "GaussianDropout", "AlphaDropout", f"SpatialDropout{self.rank(len(shape) - 1)}D"]
                    ),
                    {"rate": rate},
                ),
                ("GaussianNoise", {"stddev": rate}),
            ]
        )

    def preprocessing(self, shape):
        anywhere = [
            ("Rescaling", {"scale": 0.5}),
            ("Discretization", {"bin_boundaries": (0.0, 1.0)}),
            ("Hashing", {"num_bins": 3}),
        ]
        if len(shape) == 1:
            anywhere.append(("CategoryEncoding", {"num_tokens": 4, **self.some(output_mode="one_hot")}))
        if len(shape) != 3:
            return self.pick(anywhere)
        is_colour = shape[2] == 3
        return self.pick(
            [
                self.pick(anywhere),
                (
                    self.pick(["Resizing", "CenterCrop", "RandomCrop"]),
                    {"height": self.between(2, 6), "width": self.between(2, 6)},
                ),
                (self.pick((IMAGE + f" {COLOUR}" * is_colour).split()), {}),
                (self.pick((IMAGE_WITH_FACTOR + f" {COLOUR_WITH_FACTOR}" * is_colour).split()), {0: 0.2}),
                self.pick([("RandomTranslation", {0: 0.1, 1: 0.1}), ("RandomPosterization", {0: 4})]),
            ]
        )

    def any(self, shape):
        families = [self.dense, self.convolution, self.convolution, self.pooling, self.normalization, self.reshaping]
        return self.pick(
            [*families, self.recurrent, self.merging, self.attention, self.elementwise, self.preprocessing]
        )(shape)


def written(name, arguments, call=""):
    """The layer's line, which is both a spec's and Python's. A list holds a wrapped layer."""
    values = {key: written(*value[0]) if isinstance(value, list) else repr(value) for key, value in arguments.items()}
    assert name.removesuffix("Cell") in RULES
    return (
        f"{name}({', '.join(text if isinstance(key, int) else f'{key}={text}' for key, text in values.items())}){call}"
    )
