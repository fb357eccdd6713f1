"""A plain script shares nothing with the runtime. From the same weights and batches, the two must end alike."""

from pathlib import Path

import numpy as np
import pytest

from tests.scripts.project import BACKEND, assert_weights, save_arrays
from tests.specs import spec

TOLERANCE = 1e-5
# 70 training rows leave a batch of 6, and 37 held-out rows one of 5, so that two of four replicas get only repeats.
ARRAYS = (
    'source = npz("data.npz"); validation = npz("data.npz", x="x_test", y="y_test"); '
    "shape = (8, 8, 3); batch = 16; shuffle = false"
)
SCALED = "classes = 3; rescale = 1 / 255"
KEEP = f'{SCALED}; last_batch = "keep"'
HIDDEN = 'Flatten(); Dense(8, activation="tanh", name="body")'
BEST = 'best = lowest("val_loss")'
CUSTOM = 'loop = "custom"'


def case(train, data=SCALED, head="Dense(classes)", body=HIDDEN, top="", **more):
    return spec(top, dataset=f"{ARRAYS}; {data}", model=f"{body}; {head}", train=train, **more)


def phases(loop):
    return {
        "head": f'{loop}; length = 7 steps; freeze = ["body"]; metrics = ["accuracy"]',
        "whole": f'{loop}; length = 2 epochs; start = "best"; optimizer = SGD(0.05); schedule = linear()',
    }


CASES = {
    "fit": case('length = 3 epochs; metrics = ["accuracy"]', KEEP, 'Dense(classes, activation="softmax")'),
    "custom": case(f'{CUSTOM}; length = 3 epochs; metrics = ["accuracy", "macro_f1", "perplexity"]', KEEP),
    "fit, drops": case(
        "length = 4 epochs; optimizer = SGD(0.05, momentum=0.9); schedule = drops(after=[1 epoch, 3 epochs], factor=0.5)",
        head="Dense(classes, kernel_regularizer=L2(0.1))",
        style="sequential",
    ),
    "custom, cosine by epochs": case(
        f'{CUSTOM}; length = 3 epochs; optimizer = RMSprop(); schedule = cosine(stepped="epoch", floor=0.1)',
        f'{SCALED}; labels = "one_hot"',
        style="subclass",
    ),
    "fit, warm-up, steps": case(
        "length = 13 steps; optimizer = AdamW(0.003, weight_decay=0.1); schedule = cosine(warmup=3 steps, hold=2 steps)",
        KEEP,
        log="every = 5 steps",
    ),
    "custom, exponential, steps": case(
        f"{CUSTOM}; length = 11 steps; optimizer = Nadam(); schedule = exponential(0.5, every=3 steps, floor=0.2)",
        log="every = 4 steps",
    ),
    "fit, class weights": case('length = 2 epochs; class_weights = [0, 1, 3]; metrics = ["accuracy"]'),
    "custom, balanced": case(
        f'{CUSTOM}; length = 2 epochs; class_weights = "balanced"; metrics = ["accuracy"]',
        f'{KEEP}; labels = "one_hot"',
    ),
    "fit, phases": case(phases('loop = "fit"'), save=BEST),
    "custom, phases": case(phases(CUSTOM), KEEP, save=f"{BEST}; checkpoints = every(3 steps)"),
    "fit, clipping": case("length = 2 epochs; optimizer = SGD(0.1, global_clipnorm=0.2)", KEEP),
    "custom, clipping, penalties": case(
        f"{CUSTOM}; length = 2 epochs; optimizer = SGD(0.1, clipvalue=0.02)",
        head="Dense(classes, kernel_regularizer=L2(0.1))",
    ),
    "fit, plateau, early stopping": case(
        "length = 20 epochs; optimizer = SGD(0.02); schedule = plateau(0.5, patience=1 epoch, min_delta=0.5); "
        "early_stopping = patience(3 epochs, min_delta=0.5)",
        save=BEST,
    ),
    "custom, plateau, early stopping": case(
        f'{CUSTOM}; length = 20 epochs; optimizer = SGD(0.02); metrics = ["accuracy"]; '
        "schedule = plateau(0.5, patience=2 epochs, min_delta=0.9, floor=0.3); early_stopping = patience(5 epochs, min_delta=0.9)",
        save='best = highest("val_accuracy")',
    ),
    "fit, BatchNorm": case(
        "length = 2 epochs; optimizer = SGD(0.05)",
        KEEP,
        body="Conv2D(4, 3, use_bias=false); BatchNormalization(momentum=0.5); Flatten()",
        infer='report = ["loss", "macro_precision", "macro_recall", "iou"]',
    ),
    "custom, BatchNorm, standardized": case(
        f"{CUSTOM}; length = 2 epochs; optimizer = SGD(0.05)",
        'classes = 3; standardize = true; last_batch = "keep"',
        body="Conv2D(4, 3, use_bias=false); BatchNormalization(momentum=0.5); Flatten()",
    ),
    "fit, binary": case(
        'length = 2 epochs; metrics = ["accuracy", "precision", TruePositives(thresholds=0)]',
        'rescale = 1 / 255; last_batch = "keep"',
        "Dense(1)",
        top='task = "binary"',
        save="checkpoints = every(1 epoch)",
    ),
    "fit, binary, balanced": case(
        'length = 1 epoch; class_weights = "balanced"', "rescale = 1 / 255", "Dense(1)", top='task = "binary"'
    ),
    "custom, multilabel": case(
        f'{CUSTOM}; length = 2 epochs; metrics = ["accuracy", "recall", "macro_f1", F1Score(average="micro", threshold=0.5)]',
        head='Dense(classes, activation="sigmoid")',
        top='task = "multilabel"',
    ),
    "fit, regression": case(
        'length = 2 epochs; loss = Huber(); metrics = ["mae", "rmse", "rmsle", "r2"]',
        "rescale = 1 / 255",
        "Dense(3)",
        top='task = "regression"',
        strategy="steps_per_execution = 3",
    ),
    **{
        f"{loop}, autoencoder": case(
            f'loop = "{loop}"; length = 2 epochs; loss = "mse"; metrics = ["mae", "rmse"]',
            'rescale = 1 / 255; last_batch = "keep"',
            "Dense(192); Reshape((8, 8, 3))",
            top='task = "autoencoder"',
        )
        for loop in ("fit", "custom")
    },
}
# JAX has only `fit`.
NAMES = [name for name in CASES if BACKEND == "tensorflow" or name.startswith("fit")]


def save_data(text):
    arrays = save_arrays(count=70, classes=2 if '"binary"' in text else 3)
    if '"multilabel"' in text or '"regression"' in text:
        labels = {name: np.eye(3)[y] + np.eye(3)[np.roll(y, 1)] > 0 for name, y in arrays.items() if name[0] == "y"}
        np.savez("data.npz", **arrays | {name: np.float32(y) for name, y in labels.items()})


@pytest.mark.both_backends
@pytest.mark.ci_takes(3, rotating=True)
@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize("name", NAMES)
def test_a_plain_script_and_the_runtime_end_alike(project, name, replicas):
    save_data(text := CASES[name])
    plain, runtime = project(text, "plain", runtime="none"), project(text, "runtime")
    plain.script.build_model().save_weights("first.weights.h5")
    for job in (plain, runtime):
        job.train("--init-from", "first.weights.h5", "--device", "cpu", "--replicas", replicas).infer()

    def weights(job, file):
        (model := plain.script.build_model()).load_weights(Path(job.run, file))
        return model.get_weights()

    for file in ("model.keras", "best.weights.h5")[: 1 + ("best =" in text)]:
        assert_weights(weights(plain, file), weights(runtime, file), TOLERANCE)
    assert plain.json("report") == pytest.approx(runtime.json("report"), abs=TOLERANCE)
    ours, theirs = plain.json("history"), runtime.json("history")
    assert theirs.keys() - ours.keys() <= {"learning_rate"}
    for key in ours:
        assert ours[key] == pytest.approx(theirs[key], abs=TOLERANCE), key


@pytest.mark.both_backends
def test_the_loss_of_a_confident_mistake_is_whole_and_teaches(project):
    """The logits are 0 and 30, and the class is the first. Clipped, the loss would be 16.1, with no gradient."""
    x, y = np.full((4, 1), 30, "float32"), np.array([0, 0, 0, 1])
    np.savez("data.npz", x_train=x, y_train=y)
    text = spec(
        dataset='source = npz("data.npz"); validation = npz("data.npz"); shape = (1,); classes = 2; batch = 4',
        model='Dense(classes, activation="softmax", use_bias=false)',
        train='length = 1 step; optimizer = SGD(0.001); metrics = ["perplexity"]',
        infer='report = ["loss", "perplexity"]',
    )
    job = project(text, runtime="none")
    (first := job.script.build_model()).set_weights([np.array([[0.0, 1.0]])])
    first.save_weights("first.weights.h5")
    history, report = job.train("--init-from", "first.weights.h5").infer().json("history"), job.json("report")
    step = 0.001 * 30 * 3 / 4
    assert job.weights()[0].ravel() == pytest.approx([step, 1 - step])
    assert [*history["loss"], *np.log(history["perplexity"])] == pytest.approx([30 * 3 / 4] * 2)
    after = [*history["val_loss"], report["loss"], np.log(report["perplexity"])]
    assert after == pytest.approx([30 * (1 - 2 * step) * 3 / 4] * 3)
