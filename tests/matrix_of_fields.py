"""Specs with named fields, objectives and folds that, between them, hold every pair of choices."""

import tpugen
from tests.matrix import RUNNING, phases_of, strategy_of
from tests.specs import spec

# Each kind's word, the layers that give its tensor a last axis of features, and its augmentation.
INPUTS = {
    "numbers": ('numbers(["a", "b"])', "", "gaussian_noise(0.1)"),
    "category": ('category("kind", size=4)', "Embedding(given.size, 3)", None),
    "one_hot": ('one_hot({"kind": 3})', "", None),
    "date": ('date("day")', "", None),
    "image": ('image("photo", shape=(8, 8, 3), rescale=1 / 255)', "", "random_flip(); random_rotate(9 degrees)"),
    "array": ('array("values", shape=(3, 2))', "", "gaussian_noise(0.1)"),
    "text": ('text("words", length=6, vocabulary=16)', "Embedding(given.size, 3)", None),
    "audio": ('audio("clip", rate=1000, seconds=0.032)', "Reshape((8, 4))", "random_shift(0.1)"),
    "past": ('past(["a", "b"], steps=3)', "", None),
}
# Each kind's word, the last layers, and the loss that an objective applies.
CROSSENTROPY, SQUARES = "SparseCategoricalCrossentropy(from_logits=true)", "MeanSquaredError()"
OUTPUTS = {
    "label": ('label("class", classes=["u", "v", "w"])', "{flat}; Dense(3)", CROSSENTROPY),
    "labels": ('labels(["p", "q"], classes=2)', "{flat}; Dense(2)", "BinaryCrossentropy(from_logits=true)"),
    "number": ('number("amount", transform="log")', "{flat}; Dense(1)", SQUARES),
    "array": ('array("wanted", shape=(2, 2), loss="mse")', "{flat}; Dense(4); Reshape((2, 2))", SQUARES),
    "image": (
        'image("clean", shape=(8, 8, 3), rescale=1 / 255, loss="mse")',
        'Dense(3, activation="sigmoid")',
        SQUARES,
    ),
    "mask": ('mask("parts", classes=3)', "Dense(3)", CROSSENTROPY),
    "next_token": ("next_token(given)", "Dense(wanted.size)", CROSSENTROPY),
    "future": ('future("a", steps=2)', "{flat}; Dense(2)", SQUARES),
    "none": (None, "{flat}; Dense(2)", None),
}
AXES = {
    "input": list(INPUTS),
    "output": list(OUTPUTS),
    "trained_by": ["loss", "objective", "updates"],
    "validation": ["split(0.3)", "folds(2)"],
    "augments": [False, True],
    **RUNNING,
    "save": ['best = lowest("val_loss")', 'export = ["saved_model"]'],
}
TRAINING = {
    "loss": "optimizer = Adam(0.01)",
    "objective": "loss = aim; optimizer = Adam(0.01)",
    "updates": "updates = [update(head, aim, SGD(0.01)), update(model, aim, Adam(0.01))]",
}


def text_of(case):
    (word, stem, augment), (target, head, loss) = INPUTS[case["input"]], OUTPUTS[case["output"]]
    is_series = case["input"] == "past" or case["output"] == "future"
    source = 'series("rows.csv", time="time")' if is_series else 'table("rows.csv")'
    head = head.format(flat="GlobalAveragePooling1D()" if case["input"] == "text" else "Flatten()")
    term = f"{loss}(wanted, model(given))" if loss else "(model(given) - random_normal((2,))) ** 2"
    parts = [
        f"input given = {word}",
        target and f"output wanted = {target}",
        'shared body {; Dense(4, kernel_regularizer="l2"); BatchNormalization(); Dropout(0.1); }',
        f"shared head {{; {head}; }}",
        case["trained_by"] != "loss" and f"objective aim {{; return {term}; }}",
    ]
    return spec(
        "; ".join(filter(None, parts)),
        dataset=f'source = {source}; validation = {case["validation"]}; batch = 8; last_batch = "{case["last_batch"]}"',
        augment=augment if case["augments"] else None,
        model=f"{stem}; body(); head()",
        train=phases_of(case, f'loop = "{case["loop"]}"; length = 2 epochs; {TRAINING[case["trained_by"]]}'),
        strategy=strategy_of(case),
        save=case["save"],
    )


def checked(case):
    return tpugen.check(text=text_of(case))
