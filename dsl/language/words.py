"""The language's own lower-case words: splits, augmentations, schedules and the rest."""

from ..catalog import expects as k
from ..catalog.expects import Expects
from ..catalog.records import Quantity
from ..catalog.slots import OBJECTIVE, OPTIMIZER, Slot, Word
from ..kinds import KINDS
from ..plan.fields import PARTS
from ..plan.model import SHARED
from ..plan.plan import Bounds
from ..sources import SOURCES

UNITS = {
    **{name: f"{name}s" for name in ("epoch", "step", "minute", "degree")},
    **{name: name for name in ("epochs", "steps", "minutes", "degrees", "per replica")},
}

DURATION = k.quantity(k.COUNT, "epochs", "steps")
_DELAY = Slot(k.quantity(k.SIZE, "epochs", "steps") | k.NONE, None, True)
_NAME_OR_NONE = k.NAME | k.NONE
_AMOUNT = Slot(k.FRACTION, tunable=True)
_ALPHA = Slot(k.POSITIVE, 0.2, True)
_SIDES = {"height": Slot(k.COUNT), "width": Slot(k.COUNT)}
_SPLITTING = {"by": Slot(_NAME_OR_NONE, None), "seed": Slot(k.whole(0), 0, True)}
_SHAPING = {
    "warmup": _DELAY,
    "hold": _DELAY,
    "floor": Slot(k.FRACTION | k.NONE, None, True),
    "stepped": Slot(k.one_of("step", "epoch"), "step"),
}
_WATCHING = {
    "monitor": Slot(k.NAME | k.word("lowest", "highest") | k.NONE, None),
    "min_delta": Slot(k.NOT_NEGATIVE | k.NONE, None, True),
}
_FACTOR = Slot(k.number("a number above 0, and at most 1", Bounds(0, 1, is_low_open=True)), 0.1, True)
_REACHED = Slot(_FACTOR.expects, tunable=True)
_NETWORK = Expects("a shared network or `model`", lambda value: getattr(value, "path", "").startswith(SHARED))
_TENSOR_SHAPE = Slot(k.list_of(k.COUNT))
# These give tensors, so only a model, a block, a shared network or an objective can call them.
TENSOR_WORDS = {
    "weights": Word(
        "tensor",
        "A learned tensor, the same for every example",
        {
            "shape": _TENSOR_SHAPE,
            "initializer": Slot(k.NAME | k.made_by("initializers.", "a Keras initializer"), "glorot_uniform", True),
        },
    ),
    "random_normal": Word("tensor", "Normal draws for each example", {"shape": _TENSOR_SHAPE}),
    "random_uniform": Word("tensor", "An objective's draws from 0 to 1 for each example", {"shape": _TENSOR_SHAPE}),
    "all_examples": Word("tensor", "A tensor's rows from every replica", {"tensor": Slot(k.ANYTHING)}),
}


def _augmentation(effect: str, summary: str, **slots: Slot) -> Word:
    return Word("augmentation", summary, slots, effect)


WORDS = {
    **{name: source.word for name, source in SOURCES.items() if source.word},
    "split": Word(
        "split",
        "Hold out a share of the source",
        {"fraction": Slot(k.SHARE, tunable=True), **_SPLITTING},
    ),
    "folds": Word(
        "split", "Hold out each of `n` parts of the source in turn", {"n": Slot(k.whole(2, 1000)), **_SPLITTING}
    ),
    "range": Word("sweep", "Any number between two, or any whole one", {"low": Slot(k.NUMBER), "high": Slot(k.NUMBER)}),
    "log_range": Word(
        "sweep", "As `range`, evenly on a logarithmic scale", {"low": Slot(k.POSITIVE), "high": Slot(k.POSITIVE)}
    ),
    "random_flip": _augmentation(
        "moves",
        "Mirror half of the images",
        mode=Slot(k.one_of("horizontal", "vertical", "horizontal_and_vertical"), "horizontal_and_vertical"),
    ),
    "pad": _augmentation(
        "moves",
        "Add a border on every side",
        pixels=Slot(k.COUNT),
        mode=Slot(k.one_of("constant", "reflect", "symmetric"), "constant"),
    ),
    "random_crop": _augmentation("moves", "Cut out a window", **_SIDES),
    "random_resized_crop": _augmentation(
        "warps",
        "Cut out a window of random area and shape, and resize it",
        **_SIDES,
        scale=Slot(k.list_of(_FACTOR.expects, 2), (0.08, 1.0), True),
        ratio=Slot(k.list_of(k.POSITIVE, 2), (0.75, 4 / 3), True),
    ),
    "random_rotate": _augmentation(
        "warps",
        "Turn by up to this angle, either way",
        angle=Slot(k.quantity(k.number("a number from 0 to 180", Bounds(0, 180)), "degrees"), tunable=True),
    ),
    "random_zoom": _augmentation("warps", "Zoom in or out by up to this fraction", amount=Slot(k.RATE, tunable=True)),
    "random_shift": _augmentation("warps", "Move by up to this fraction of each side", amount=_AMOUNT),
    "random_brightness": _augmentation("colours", "Add up to this fraction of the pixel range", amount=_AMOUNT),
    "random_contrast": _augmentation("colours", "Scale contrast by 1 - amount to 1 + amount", amount=_AMOUNT),
    "random_saturation": _augmentation("colours", "Scale saturation by 1 - amount to 1 + amount", amount=_AMOUNT),
    "random_hue": _augmentation("colours", "Turn hue by up to this fraction of the colour circle", amount=_AMOUNT),
    "rand_augment": _augmentation(
        "colours",
        "Apply `count` operations, picked for each image",
        count=Slot(k.whole(1, 10), 2),
        magnitude=Slot(k.FRACTION, 0.3, True),
    ),
    "gaussian_noise": _augmentation("corrupts", "Add noise, as a fraction of the pixel range", stddev=_AMOUNT),
    "cutout": _augmentation("corrupts", "Blank a square of this many pixels a side", size=Slot(k.COUNT, tunable=True)),
    "mixup": _augmentation("mixes", "Blend pairs of examples, and their labels", alpha=_ALPHA),
    "cutmix": _augmentation(
        "mixes", "Paste in a patch of another image, and mix the labels", alpha=Slot(k.POSITIVE, 1.0, True)
    ),
    "cosine": Word("schedule", "Fall along half a cosine", _SHAPING),
    "linear": Word("schedule", "Fall along a line", _SHAPING),
    "drops": Word(
        "schedule",
        "Multiply the rate by `factor` at each of these times",
        {"after": Slot(k.list_of(DURATION), tunable=True), "factor": _FACTOR, **_SHAPING},
    ),
    "exponential": Word(
        "schedule",
        "Fall smoothly, by `factor` over each `every`",
        {
            "factor": Slot(_FACTOR.expects, tunable=True),
            "every": Slot(DURATION, Quantity(1, "epochs"), True),
            **_SHAPING,
        },
    ),
    "plateau": Word(
        "schedule",
        "Multiply the rate by `factor` when a figure stops improving",
        {"factor": _FACTOR, "patience": Slot(DURATION, Quantity(10, "epochs"), True), **_WATCHING, **_SHAPING},
    ),
    "patience": Word(
        "policy", "Stop after this long with no improvement", {"wait": Slot(DURATION, tunable=True), **_WATCHING}
    ),
    "update": Word(
        "policy",
        "One optimizer's turn on a batch",
        {
            "network": Slot(k.one_or_list(_NETWORK)),
            "objective": Slot(k.made_by(OBJECTIVE, "an objective"), tunable=True),
            "optimizer": OPTIMIZER,
        },
    ),
    "lowest": Word("policy", "A logged figure that should fall", {"name": Slot(k.NAME)}),
    "highest": Word("policy", "A logged figure that should rise", {"name": Slot(k.NAME)}),
    "recall": Word("policy", "The highest threshold that finds this share", {"share": _REACHED}),
    "precision": Word("policy", "The threshold that finds the most at this precision", {"share": _REACHED}),
    "last_season": Word("policy", "The baseline that repeats a season of so many steps", {"steps": Slot(k.COUNT)}),
    "slices": Word("policy", "The report's figures for each value of a column", {"column": Slot(k.NAME)}),
    "every": Word(
        "policy",
        "How often to write checkpoints or TensorBoard's logs",
        {
            "interval": Slot(DURATION | k.quantity(k.POSITIVE, "minutes"), tunable=True),
            "keep": Slot(k.COUNT, 3, True),
            "images": Slot(k.SIZE, 0),
        },
    ),
    "preprocess_input": Word("layer", "Scale raw pixels for a Keras application", {"application": Slot(k.NAME)}),
    "position_embedding": Word("layer", "Add a learned vector to each position of a sequence", {}),
    "pretrained": Word(
        "layer",
        "A pretrained model: from a hub, a folder, a .keras file or a run",
        {
            "source": Slot(k.NAME),
            "name": Slot(
                Expects('a string without "/"', lambda name: k.NAME.accepts(name) and "/" not in name) | k.NONE, None
            ),
            "pooling": Slot(k.one_of("mean", "first") | k.NONE, None),
            "taps": Slot(k.SOME_NAMES | k.NONE, None),
            "lora": Slot(k.COUNT | k.NONE, None),
            "revision": Slot(_NAME_OR_NONE, None),
            "output_shape": Slot(k.list_of(k.COUNT) | k.list_of(k.list_of(k.COUNT)) | k.NONE, None),
        },
    ),
    "language_model": Word(
        "layer",
        "A causal language model with its own head: from the hub, a folder or a run",
        {
            "source": Slot(k.NAME),
            "lora": Slot(k.COUNT | k.NONE, None),
            "lora_alpha": Slot(k.POSITIVE, 8),
            "lora_targets": Slot(k.SOME_NAMES | k.NONE, None),
            "revision": Slot(_NAME_OR_NONE, None),
        },
    ),
    "decoder": Word(
        "layer",
        "A language model of Llama's form, with new weights",
        {
            "layers": Slot(k.whole(1, 1000)),
            "width": Slot(k.COUNT),
            "heads": Slot(k.COUNT),
            "key_value_heads": Slot(k.COUNT | k.NONE, None),
            "hidden": Slot(k.COUNT | k.NONE, None),
        },
    ),
    "detector": Word(
        "layer",
        "A head that finds the boxes of an output, on one feature map or a list of them",
        {"classes": Slot(k.COUNT), "width": Slot(k.COUNT, 128)},
    ),
    "dpo": Word("loss", "Favour each chosen answer over its rejected one", {"beta": Slot(k.POSITIVE, 0.1, True)}),
    **{name: kind.word for name, kind in KINDS.items() if name not in PARTS},
}


def words_of(kind: str) -> list[str]:
    return [name for name, word in WORDS.items() if word.kind == kind]
