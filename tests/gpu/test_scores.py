"""Examples that train to their end on a GPU, on real data, and score as they do on a CPU."""

import os
from pathlib import Path

import pytest

from tests.gpu.job import GpuJob, needs_gpu
from tests.specs import ROOT, spec

pytestmark = needs_gpu
# Each one's data, a figure of its report, and the range of that figure.
WANTED = {
    "mnist_mlp": ("mnist.npz", "accuracy", 0.97, 1),
    "mnist_convnet": ("mnist.npz", "accuracy", 0.98, 1),
    "mnist_checkpoints": ("mnist.npz", "accuracy", 0.97, 1),
    "recurrent": ("mnist.npz", "accuracy", 0.98, 1),
    "vae": ("mnist.npz", "loss", 0, 155),
    "distillation": ("mnist.npz", "accuracy", 0.95, 1),
    "contrastive": ("mnist.npz", "accuracy", 0.94, 1),
    "questions": ("banking77", "accuracy", 0.895, 1),
    "shakespeare": ("shakespeare.txt", "loss", 0, 1.8),
    "forecast": ("etth1/ETTh1.csv", "standardized_mse", 0, 0.39),
    "translation": ("tatoeba", "chrf", 42, 100),
    "titanic": ("titanic", "auc", 0.85, 1),
    "house_prices": ("ames", "rmsle", 0, 0.15),
    "spoken_digits": ("spoken_digits", "accuracy", 0.96, 1),
    "membrane": ("membrane", "iou", 0.7, 1),
    "cifar": ("cifar10.npz", "accuracy", 0.75, 1),
    "resnet": ("cifar10.npz", "accuracy", 0.75, 1),
    "vit": ("cifar10.npz", "accuracy", 0.55, 1),
}
PLAIN = ("mnist_convnet", "cifar")


@pytest.mark.parametrize(("name", "runtime"), [(name, "copy") for name in WANTED] + [(name, "none") for name in PLAIN])
def test_an_example_scores_alike_on_the_gpu_and_the_cpu(name, runtime):
    data, figure, least, most = WANTED[name]
    if not Path(folder := os.environ.get("TPUGEN_DATA", "missing"), data).exists():
        pytest.skip(f"set TPUGEN_DATA to a folder that holds {data}")
    Path("data").symlink_to(folder)
    top, strategy = f'extends "{ROOT}/specs/{name}.tpuspec"', 'backend = "jax"; device = "auto"'
    dataset = "test = none" if name in ("titanic", "house_prices") else None  # Kaggle keeps those labels
    job = GpuJob(spec(top, dataset=dataset, model=None, train=None, strategy=strategy), runtime)
    job.execute("train", *["--data", f"data/{data}"] * (name == "forecast"))
    scores = []
    for on_gpu in (True, False):
        job.execute("infer", on_gpu=on_gpu)
        scores.append(job.json("report")[figure])
    print(f"RESULT {name}, runtime {runtime}: {figure} is {scores[0]:.4f}, and {scores[1]:.4f} when scored on the CPU")
    assert least <= scores[0] <= most and scores[0] == pytest.approx(scores[1], rel=0.01)
