"""Edits to one spec, each with what `tpugen diff` must say of it."""

from typing import NamedTuple

from tests.specs import spec

BASE = spec(
    "let width = 16",
    model='Flatten(); repeat 2 {; Dense(width, activation="relu"); }; Dropout(0.1); Dense(classes)',
    train="length = 2 epochs; optimizer = SGD(learning_rate=0.01, momentum=0.9)",
    save="checkpoints = every(10 steps)",
)
HIDDEN = 'Dense(width, activation="relu")\n'
LOOP = f"repeat 2 {{\n{HIDDEN}}}\n"


class Edit(NamedTuple):
    old: str
    new: str
    changes: int
    weights_load: bool = True
    resumes: bool = True

    @property
    def text(self):
        assert self.old in BASE
        return BASE.replace(self.old, self.new)


EDITS = {
    "a comment": Edit("Flatten()", "Flatten()  # flat", 0),
    "a renamed constant": Edit("width", "units", 0),
    "another spelling of a number": Edit("0.01", "1e-2", 0),
    "a fraction written out": Edit("1 / 16", "0.0625", 0),
    "a layer's default": Edit("Dense(classes)", 'Dense(units=10, use_bias=true, activation="linear")', 0),
    "a setting's default": Edit("batch = 64", "batch = 64\nshuffle = true\nvalidation_batch = 64", 0),
    "the default loss": Edit("length", "loss = SparseCategoricalCrossentropy(from_logits=true)\nlength", 0),
    "an unrolled loop": Edit(LOOP, HIDDEN * 2, 0),
    "a block": Edit(f"model {{\nFlatten()\n{LOOP}", f"block b() {{\n{HIDDEN}}}\nmodel {{\nFlatten()\nb()\nb()\n", 0),
    "logging": Edit("save {", "log { every = 7 steps }\nsave {", 1),
    "a metric": Edit("length", 'metrics = ["accuracy"]\nlength', 1),
    "checkpoints": Edit("10 steps", "1 epoch, keep=9", 1),
    "the report": Edit("save {", 'infer { report = ["macro_f1"] }\nsave {', 1),
    "the loop": Edit("length", 'loop = "custom"\nlength', 1),
    "a longer run": Edit("2 epochs", "3 epochs", 1),
    "the replicas": Edit("save {", "strategy { replicas = 2 }\nsave {", 1),
    "a layer's name": Edit("Dense(classes)", 'Dense(classes, name="head")', 1),
    "the sequential style": Edit("model {", "model sequential {", 1),
    "the rate": Edit("0.01", "0.02", 1, resumes=False),
    "the momentum": Edit("0.9", "0.8", 1, resumes=False),
    "the optimizer": Edit("SGD", "RMSprop", 1, resumes=False),
    "a schedule": Edit("length", "schedule = cosine()\nlength", 1, resumes=False),
    "the batch": Edit("64", "32", 1, resumes=False),
    "the split": Edit("0.2", "0.3", 1, resumes=False),
    "the seed": Edit("let", "seed = 1\nlet", 1, resumes=False),
    "the scaling": Edit("1 / 16", "1 / 8", 1, resumes=False),
    "augmentation": Edit("save {", "augment { random_flip() }\nsave {", 1, resumes=False),
    "a dropout rate": Edit("0.1", "0.3", 1, resumes=False),
    "an inserted layer with no weights": Edit("Flatten()", "Flatten()\nGaussianNoise(0.1)", 1, resumes=False),
    "a removed layer with no weights": Edit("Dropout(0.1)\n", "", 1, resumes=False),
    "one more of a repeated layer": Edit("repeat 2", "repeat 3", 1, False, False),
    "one fewer": Edit("repeat 2", "repeat 1", 1, False, False),
    "an inserted BatchNormalization": Edit("Dropout", "BatchNormalization()\nDropout", 1, False, False),
    "the width": Edit("= 16", "= 24", 2, False, False),
    "no bias": Edit("Dense(classes)", "Dense(classes, use_bias=false)", 1, False, False),
    "the subclass style": Edit("model {", "model subclass {", 1, False, False),
}
