"""The runtime on JAX and one NVIDIA GPU, beside Keras's `fit` and transformers. Nothing here needs TensorFlow."""

import importlib
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import keras
import numpy as np

from tpugen.scripts import load

from .measure import Outcome, built, example, interleaved, report, steady, trained

_EPOCHS, _TURNS = 4, 3
_ON_THE_GPU = 'strategy { backend = "jax"; device = "gpu" }'
_NOTHING_ELSE = "save { best = none; checkpoints = none }; log { curves = false }"
_SGD = f'train {{ length = {_EPOCHS} epochs; optimizer = SGD(1e-3, 0.9); schedule = none; metrics = ["accuracy"] }}'


def _arrays(name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(Path(os.environ["TPUGEN_DATA"], f"{name}.npz")) as file:
        return file["x_train"], file["y_train"].ravel()


def _fitted(script: Any, x: np.ndarray, y: np.ndarray, batch: int, steps_a_call: int) -> Outcome:
    """The script's own model in Keras's loop, on whole batches that are scaled beforehand."""
    marks: list[float] = []
    keras.utils.set_random_seed(0)
    model, count = script.build_model(), len(x) // batch * batch

    def mark(*_: object) -> None:
        marks.append(time.perf_counter())

    sgd, clock = keras.optimizers.SGD(1e-3, 0.9), keras.callbacks.LambdaCallback(mark, mark)
    model.compile(sgd, "sparse_categorical_crossentropy", metrics=["accuracy"], steps_per_execution=steps_a_call)
    scaled = x[:count] / np.float32(255)
    losses = model.fit(scaled, y[:count], batch, _EPOCHS, verbose=0, callbacks=[clock]).history["loss"]
    return np.diff(marks)[::2].tolist(), losses[-1]


def _beside_fit(work: str, name: str, data: str, augments: bool = False) -> None:
    changes = f'dataset {{ validation = none; last_batch = "drop" }}; {_ON_THE_GPU}; {_NOTHING_ELSE}; {_SGD}'
    script = load(built(name, example(name, f"{changes}; augment {{ }}")))
    contenders: dict[str, Callable[[], Outcome]] = {"tpugen": partial(trained, script)}
    for count in (1, 13):  # which divides both numbers of steps
        contenders[f"`fit`, {count} a call"] = partial(_fitted, script, *_arrays(data), 128, count)
    if augments:
        contenders["with flip, pad and crop"] = partial(trained, load(built("augmented", example(name, changes))))
    found = steady(contenders, _TURNS, 0.2)
    report(work, found, [(other, "tpugen") for other in found if other != "tpugen"])


def gpu_epochs() -> None:
    _beside_fit("MLP, an epoch of MNIST", "mnist_mlp", "mnist")
    _beside_fit("Ten-layer CNN, an epoch of the CIFAR-10 subset", "cifar", "cifar10", augments=True)


def _their_step(folder: str, shape: tuple[int, int]) -> Callable[[], float]:
    """transformers on the model that tpugen exported: bfloat16 products, its fused attention and a fused AdamW."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32").cuda().train()
    adam, ids = torch.optim.AdamW(model.parameters(), fused=True), torch.randint(50_000, shape).cuda()

    def seconds_a_step() -> float:
        for step in range(23):
            if step == 3:
                torch.cuda.synchronize()
                began = time.perf_counter()
            with torch.autocast("cuda", torch.bfloat16):
                model(ids, labels=ids).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            adam.step()
            adam.zero_grad()
        torch.cuda.synchronize()
        return (time.perf_counter() - began) / 20

    return seconds_a_step


def gpu_decoder() -> None:
    """The `small_gpt` example's model and batch, on Shakespeare's speeches."""
    speeches = Path(os.environ["TPUGEN_DATA"], "shakespeare.txt").read_text().split("\n\n")
    Path("speeches.jsonl").write_text("".join(json.dumps({"text": each}) + "\n" for each in speeches if each.strip()))
    changes = (
        f'dataset {{ source = table("speeches.jsonl"); validation = none }}; {_ON_THE_GPU}; '
        "train { length = 8 epochs; schedule = none }; save { checkpoints = none }"
    )
    script = load(built("gpt", example("small_gpt", changes)))
    examples = script.load_data(fields := script.make_fields())
    steps = len(fields.as_arrays(examples, ())["words"]) // 64

    def ours() -> float:
        return median(trained(script)[0][1:]) / int(steps)

    ours()
    found = interleaved({"tpugen": ours, "transformers": _their_step("runs/gpt/transformers", (64, 512))}, _TURNS)
    report("`small_gpt`, a step of 64 x 512 tokens", found, [("transformers", "tpugen")])
