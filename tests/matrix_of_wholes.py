"""Specs with tags, pairs, spans, decoded text and boxes that, between them, hold every pair of choices."""

import tpugen
from tests.matrix import RUNNING, phases_of, strategy_of
from tests.specs import spec

WORDS = 'input given = text("words", length=6, vocabulary=16)'
PAIR = 'input given = text(["words", "more"], length=12, vocabulary=16)'
PHOTO = 'input given = image("photo", shape=(16, 16, 3), rescale=1 / 255, fit="pad")'
EMBEDDED, WRITTEN = "Embedding(given.size, 3)", 'output wanted = text("written", length=6, vocabulary=30'
SEGMENTED = f"x = {EMBEDDED}(given) + Embedding(2, 3)(given.segments)"
BODY = 'Dense(4, name="body", kernel_regularizer="l2"); BatchNormalization(); Dropout(0.1)'
# Each kind's fields, its model, and a figure that its report and its validation must agree on.
KINDS = {
    "tags": (
        f'{WORDS}; output wanted = tags("tags", of=given, classes=["O", "B-x", "I-x"], metrics=["entity_f1"])',
        f"{EMBEDDED}; {BODY}; Dense(3)",
        "entity_f1",
    ),
    "pair": (
        f'{PAIR}; output wanted = label("class", classes=["u", "v"], metrics=["accuracy"])',
        f"{SEGMENTED}; {BODY}; GlobalAveragePooling1D(); Dense(2)",
        "accuracy",
    ),
    "span": (
        f'{PAIR}; output wanted = span(start="start", text="answer", of=given, metrics=["token_f1"])',
        f"{SEGMENTED}; {BODY}; Dense(2)",
        "token_f1",
    ),
    "previous": (
        f'{WORDS}; {WRITTEN}, metrics=["chrf"])',
        f"{EMBEDDED}; {BODY}; read = x; Embedding(wanted.size, 4)(wanted.previous)"
        "; x = x + MultiHeadAttention(1, 4)(x, x, use_causal_mask=true); x = x + MultiHeadAttention(1, 4)(x, read)"
        "; Dense(wanted.size)",
        "chrf",
    ),
    "positions": (
        f'{WORDS}; {WRITTEN}, metrics=["wer"])',
        f"{EMBEDDED}; {BODY}; GlobalMaxPooling1D(); RepeatVector(6); position_embedding(); Dense(wanted.size)",
        "wer",
    ),
    "ctc": (
        f'{PHOTO}; {WRITTEN}, loss="ctc", metrics=["cer"])',
        f"Reshape((16, 48)); {BODY}; Dense(wanted.size)",
        "cer",
    ),
    "boxes": (
        f'{PHOTO}; output wanted = boxes("boxes", labels="labels", of=given, classes=["u", "v"], most=3, metrics=["map50"])',
        f"Conv2D(4, 2, strides=2); {BODY}; detector(wanted, width=4)([x, MaxPooling2D()(x)])",
        "map50",
    ),
}
AXES = {
    "kind": list(KINDS),
    "augments": [False, True],
    **RUNNING,
    "save": ['best = lowest("val_loss")', 'export = ["saved_model"]'],
}


def text_of(case):
    fields, model, _ = KINDS[case["kind"]]
    return spec(
        fields,
        dataset=f'source = table("rows.csv"); validation = split(0.3); batch = 8; last_batch = "{case["last_batch"]}"',
        augment="random_flip(); random_rotate(9 degrees)" if case["augments"] and PHOTO in fields else None,
        model=model,
        train=phases_of(case, f'loop = "{case["loop"]}"; length = 2 epochs; optimizer = Adam(0.01)'),
        strategy=strategy_of(case),
        save=case["save"],
    )


def checked(case):
    return tpugen.check(text=text_of(case))
