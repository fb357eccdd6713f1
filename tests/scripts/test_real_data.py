"""The examples of text, masks, series, sound and pretrained models, from raw files to predictions on new ones."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from tests.scripts.project import BACKEND, needs_hub
from tests.specs import ROOT

pytestmark = [pytest.mark.both_backends, pytest.mark.full]


def real(name):
    path = Path(os.environ.get("TPUGEN_DATA", ""), name)
    if "TPUGEN_DATA" not in os.environ or not path.exists():
        pytest.skip(f"set TPUGEN_DATA to a folder that holds {name}")
    return path


def example(project, name):
    return project(f'extends "{ROOT}/specs/{name}.tpuspec"\n', name)


def result(what, figure):
    print(f"RESULT {what}, on {BACKEND}: {figure:.4f}")
    return figure


def accuracy_on_questions(job):
    folder = real("banking77")
    test = pd.read_csv(folder / "test.csv")
    test[["text"]].to_csv("new.csv", index=False)
    job.train("--folder", folder).infer("--input", "new.csv", "--output", "out.csv")
    return (pd.read_csv("out.csv").kind == test.category).mean()


def test_questions_with_learned_words(project):
    assert result("Banking77, learned words", accuracy_on_questions(example(project, "questions"))) >= 0.895


@needs_hub
def test_questions_with_minilm(project, hub):
    assert result("Banking77, MiniLM", accuracy_on_questions(example(project, "questions_minilm"))) >= 0.92


def test_shakespeare(project):
    job = example(project, "shakespeare").train("--data", real("shakespeare.txt")).infer()
    job.infer("--prompt", "ROMEO:", "--length", 400, "--temperature", 0.7)
    assert result("Shakespeare, nats a character", job.json("report")["loss"]) < 1.8


def test_membrane(project):
    for index in range(30):
        for kind in ("image", "label"):
            (folder := Path("first" if index < 24 else "last", kind)).mkdir(parents=True, exist_ok=True)
            shutil.copy(real(f"membrane/{kind}/{index}.png"), folder)
    example(project, "membrane").train("--folder", "first").infer("--input", "last/image", "--output", "found")
    true, found = (
        np.ravel([Image.open(f"{folder}/{at}.png") for at in range(24, 30)]) for folder in ("last/label", "found")
    )
    assert result("Membrane, mean IoU at 512 x 512", jaccard_score(true, found, average="macro")) >= 0.72


def test_transformer_temperatures(project):
    data = real("etth1/ETTh1.csv")
    job = example(project, "forecast").train("--data", data).infer().infer("--input", data, "--output", "out.csv")
    report, forecast = job.json("report"), pd.read_csv("out.csv")
    result("ETTh1, repeating the last value", report["last_value_standardized_mse"])
    assert result("ETTh1, standardized MSE", report["standardized_mse"]) < 0.39 and report["windows"] == 2785
    assert len(forecast) == 96 and forecast.date[0] == "2018-06-26 20:00:00"


def test_spoken_digits(project):
    folder = real("spoken_digits")
    job = example(project, "spoken_digits").train("--folder", folder)
    found = job.infer_script.load().predict(folder / "test")
    assert result("Spoken digits", (found.id.str[0] == found.digit).mean()) >= 0.96


@needs_hub
def test_resnet18_in_two_phases(project, hub):
    test = np.load(real("cifar10.npz"))
    job = example(project, "cifar_resnet18").train()
    Path("new").mkdir()
    for index, pixels in enumerate(test["x_test"]):
        Image.fromarray(pixels).save(f"new/{index:05}.png")
    found = job.infer_script.load().predict("new").kind.astype(int)
    first = result("CIFAR subset, the head alone", job.json("history")["val_accuracy"][-2])
    assert result("CIFAR subset, fine-tuned", (found == test["y_test"].ravel()).mean()) > max(first, 0.8)
