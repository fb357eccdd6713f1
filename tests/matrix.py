"""Specs with `task` that, between them, hold every pair of choices."""

import tpugen
from tests.specs import spec

OWN_SOURCE = "def load(task):\n    return [[[[n] * 3] * 8] * 8 for n in range(30)], [[n % 2] * (1 + (task == 'multilabel')) for n in range(30)]\n"
SOURCES = {
    "builtin": 'builtin("digits")',
    "npz": 'npz("data.npz", y="{task}")',
    "image_folder": 'image_folder("photos")',
    "image_csv": 'image_csv("table.csv", folder="photos", label="{task}")',
    "csv": 'csv("table.csv", target="{task}", numbers=["a", "b"], categories={{"kind": ["u", "v"]}}, missing="mean")',
    "tfrecord": 'tfrecord("{task}.tfrec", id="id")',
    "python": 'python("own.py:load", task="{task}")',
}
TASKS = {
    "classification": ("Dense(classes)", '["accuracy", "macro_f1"]'),
    "binary": ('Dense(1, activation="sigmoid")', '["auc", "recall"]'),
    "multilabel": ("Dense(classes)", '["accuracy", "macro_precision"]'),
    "regression": ("Dense(1)", '["rmse"]'),
    "autoencoder": ("Dense({size}); Reshape({shape})", '["mae"]; loss = "mse"'),
}
# How a spec is trained and built, which specs with named fields vary too.
RUNNING = {
    "last_batch": ["drop", "keep"],
    "loop": ["fit", "custom"],
    "replicas": [1, 2],
    "backend": ["tensorflow", "jax"],
    "sharding": ["none", "weights"],
    "precision": ["float32", "mixed_bfloat16", "mixed_float16"],
    "phases": [1, 2],
    "runtime": ["copy", "shared", "inline"],
}
AXES = {
    "source": list(SOURCES),
    "task": list(TASKS),
    "augment": [
        None,
        "random_flip(); pad(1); random_crop(8, 8)",
        "random_rotate(9 degrees); rand_augment(); cutout(2)",
        "cutmix()",
        "mixup(); gaussian_noise(0.1)",
        "gaussian_noise(0.1)",
    ],
    "scaling": ["rescale = 1 / 255", "standardize = true"],
    "style": ["", "sequential", "subclass"],
    **RUNNING,
    "optimizer": ["Adam()", "SGD(clipnorm=1.0, use_ema=true)", "AdamW(gradient_accumulation_steps=2)"],
    "schedule": ["none", "cosine(warmup=1 step)", "drops([1 epoch])", "exponential(0.5)", "plateau(patience=1 epoch)"],
    "save": [
        None,
        'model = "model.h5"',
        'model = none; best = lowest("val_loss")',
        'best = lowest("loss"); checkpoints = every(2 steps)',
        'export = ["saved_model"]',
    ],
    "log": [
        None,
        "every = 3 steps; curves = true; summary = true; tensorboard = every(2 steps)",
        "preview = true; tensorboard = every(1 epoch, images=2)",
    ],
}


def strategy_of(case):
    sharding = '; sharding = "weights"' * (case["sharding"] == "weights")
    return f'device = "cpu"; replicas = {case["replicas"]}; backend = "{case["backend"]}"; precision = "{case["precision"]}"{sharding}'


def phases_of(case, train):
    if case["phases"] == 1:
        return train
    return {"head": f'{train}; freeze = ["body"]', "all": f"{train}; early_stopping = patience(1 epoch)"}


def text_of(case):
    task, source = case["task"], case["source"]
    shape = {"builtin": (8, 8), "csv": (4,)}.get(source, (8, 8, 3))
    classes = (
        "" if source == "builtin" else {"classification": "classes = 2", "multilabel": "classes = 2"}.get(task, "")
    )
    dataset = (
        f"source = {SOURCES[source].format(task=task)}; validation = split(0.3); shape = {shape}; {classes}; "
        f'{case["scaling"]}; batch = {400 if source == "builtin" else 8}; last_batch = "{case["last_batch"]}"'
    )
    head = TASKS[task][0].format(shape=shape, size=" * ".join(map(str, shape)))
    train = f'loop = "{case["loop"]}"; length = 2 epochs; optimizer = {case["optimizer"]}; schedule = {case["schedule"]}; metrics = {TASKS[task][1]}'
    return spec(
        f'task = "{task}"',
        dataset=dataset,
        style=case["style"],
        model=f'Flatten(); Dense(4, name="body", kernel_regularizer="l2"); BatchNormalization(); Dropout(0.1); {head}',
        train=phases_of(case, train),
        strategy=strategy_of(case),
        **{name: case[name] for name in ("augment", "save", "log")},
    )


def checked(case):
    return tpugen.check(text=text_of(case), read=lambda path: {"own.py": OWN_SOURCE.encode()}[path])
