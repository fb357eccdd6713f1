"""Specs for plain scripts that, between them, hold every pair of choices."""

import tpugen
from tests.matrix import SOURCES
from tests.specs import spec

TASKS = {
    "classification": ("Dense(classes)", '["accuracy", "macro_f1"]', '["loss", "accuracy", "perplexity", "confusion"]'),
    "binary": ('Dense(1, activation="sigmoid")', '["auc", "recall"]', '["loss", "auc", "macro_recall", "confusion"]'),
    "multilabel": ("Dense(classes)", '["auc", "macro_precision"]', "none"),
    "regression": ("Dense(1)", '["rmse", R2Score()]', '["loss", "r2", "mae"]'),
    "autoencoder": ("Dense({size}); Reshape({shape})", '["mae"]; loss = "mse"', "none"),
}
AXES = {
    "source": ["builtin", "npz", "image_folder", "tfrecord"],
    "task": list(TASKS),
    "augment": [
        None,
        "random_flip(); pad(1); random_crop(8, 8)",
        "random_rotate(9 degrees); random_zoom(rate); random_shift(0.1); random_resized_crop(8, 8)",
        "random_brightness(0.1); random_contrast(0.1)",
    ],
    "scaling": ["rescale = 1 / 255", "standardize = true", "rescale = rate; cache = true"],
    "validation": ["split(0.3)", 'split(0.3, by="order"); validation_batch = 3 per replica', "none"],
    "style": ["", "sequential", "subclass"],
    "last_batch": ["drop", "keep"],
    "loop": ["fit", "custom"],
    "replicas": [1, 4],
    "backend": ["tensorflow", "jax"],
    "precision": ["float32", "mixed_bfloat16"],
    "phases": [1, 2],
    "length": ["3 epochs", "7 steps"],
    "optimizer": ["Adam(rate)", "SGD(clipnorm=1.0)"],
    "schedule": [
        "none",
        "cosine(warmup=1 step)",
        "drops([1 epoch])",
        'exponential(0.5, hold=1 epoch, stepped="epoch")',
        "plateau(patience=1 epoch)",
    ],
    "save": [
        None,
        'model = "model.h5"',
        'model = none; best = lowest("loss")',
        'best = lowest("loss"); checkpoints = every(2 steps)',
        "checkpoints = every(1 epoch, keep=1)",
        "checkpoints = every(0.00001 minutes)",
    ],
    "log": [
        None,
        "every = 3 steps; curves = true; summary = true",
        "every = 2 steps; tensorboard = every(1 step, images=2)",
        "preview = true; tensorboard = every(1 epoch)",
    ],
}


def text_of(case):
    task, source = case["task"], case["source"]
    shape = (8, 8) if source == "builtin" else (8, 8, 3)
    classes = "classes = 2" * (source != "builtin" and task in ("classification", "multilabel"))
    dataset = (
        f"source = {SOURCES[source].format(task=task)}; validation = {case['validation']}; shape = {shape}; {classes}; "
        f'{case["scaling"]}; batch = {400 if source == "builtin" else 8}; last_batch = "{case["last_batch"]}"'
    )
    head, metrics, report = TASKS[task]
    head = head.format(shape=shape, size=" * ".join(map(str, shape)))
    if case["backend"] == "jax":  # whose loss needs the logits
        head = head.replace(', activation="sigmoid"', "")
    train = (
        f'loop = "{case["loop"]}"; length = {case["length"]}; optimizer = {case["optimizer"]}; '
        f"schedule = {case['schedule']}; metrics = {metrics}"
    )
    start = '; start = "best"' * ("best" in (case["save"] or ""))
    phases = {"head": f'{train}; freeze = ["body"]', "all": f"{train}{start}; early_stopping = patience(1 epoch)"}
    return spec(
        f'runtime = "none"; task = "{task}"; param rate = 0.01',
        dataset=dataset,
        style=case["style"],
        model=f'Flatten(); Dense(4, name="body"); BatchNormalization(); Dropout(rate); {head}',
        train=train if case["phases"] == 1 else phases,
        strategy=f'device = "cpu"; replicas = {case["replicas"]}; backend = "{case["backend"]}"; precision = "{case["precision"]}"',
        infer=f"report = {report}",
        **{name: case[name] for name in ("augment", "save", "log")},
    )


def checked(case):
    return tpugen.check(text=text_of(case))
