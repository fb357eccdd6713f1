"""Each file in cases/ holds a spec and what `check` prints for it. UPDATE_CASES=1 rewrites the latter."""

import json
import os
import re
from pathlib import Path

import click
import pytest

import tpugen
from tests.specs import DIGITS, ROOT, codes, plan, spec
from tpugen.analysis.values import codes as analysis_codes
from tpugen.cli.messages import full
from tpugen.syntax import report as syntax_codes

DIVIDER = "\n--- check ---\n"
CASES = sorted(Path(__file__).with_name("cases").glob("*.txt"))
CIFAR = 'source = builtin("cifar10"); batch = 32'


@pytest.mark.parametrize("case", CASES, ids=lambda each: each.stem)
def test_case(case):
    source, _, wanted = case.read_text(encoding="utf-8").partition(DIVIDER)
    analysis = tpugen.check(text=source)
    printed = click.unstyle("\n".join(full(each, analysis.texts) for each in analysis.diagnostics))
    if os.environ.get("UPDATE_CASES"):
        case.write_text(source + DIVIDER + (wanted := printed), encoding="utf-8")
    assert printed == wanted != ""


def test_the_docs_list_exactly_the_codes_and_each_has_a_case():
    defined = {
        each
        for module in (analysis_codes, syntax_codes)
        for each in vars(module).values()
        if re.fullmatch(r"[EWN]\d{3}", str(each))
    }
    page = (ROOT / "docs/reference/diagnostics.md").read_text()
    assert set(re.findall(r"^\| ([EWN]\d{3}) ", page, re.MULTILINE)) == defined
    shown = {each for case in CASES for each in re.findall(r"\[([EWN]\d{3})\]", case.read_text(encoding="utf-8"))}
    assert defined - shown == {"E006", "W302"}  # these need bytes, and a flag


def test_a_fix_mends_its_mistake():
    text = spec(
        dataset=CIFAR,
        model="conv2d(8, 3); Conv2D(8, 3, stride=2, activation=relu); Flatten; Dense(classes, activation=“softmax”)",
    )
    for _ in range(5):
        fix, lines = tpugen.check(text=text).diagnostics[0].fix, text.split("\n")
        line = lines[fix.span.line - 1]
        lines[fix.span.line - 1] = line[: fix.span.column - 1] + fix.replacement + line[fix.span.end_column - 1 :]
        text = "\n".join(lines)
    assert codes(text) == []


@pytest.mark.parametrize(
    ("scaling", "model", "is_right"),
    [
        ("", "EfficientNetV2B0", True),
        ("standardize = true", "EfficientNetV2B0", False),
        ("", "MobileNetV2", False),
        ("rescale = 1 / 255", "MobileNetV2", False),
        ("", 'preprocess_input("MobileNetV2"); MobileNetV2', True),
        ("", "Rescaling(1 / 127.5, offset=-1); RandomFlip(); Resizing(64, 64); MobileNetV2", True),
        ("rescale = 1 / 255", "Rescaling(2, offset=-1); MobileNetV2", True),
        ("rescale = 1 / 255", 'preprocess_input("MobileNetV2"); MobileNetV2', False),
        ("", 'preprocess_input("DenseNet121"); ResNet50', False),
        ("", 'preprocess_input("VGG16"); ResNet50', True),
    ],
)
def test_pixels_must_be_scaled_once_for_pretrained_weights(scaling, model, is_right):
    model += '(include_top=false, pooling="avg"); Dense(classes)'
    found = codes(spec(dataset=f"{CIFAR}; {scaling}", model=model, train='length = 1 epoch; batch_norm = "train"'))
    assert found == ([] if is_right else ["E204"])


@pytest.mark.parametrize(
    ("head", "labels", "loss", "from_logits"),
    [
        ("", "sparse", "SparseCategoricalCrossentropy", True),
        ("; Softmax()", "one_hot", "CategoricalCrossentropy", None),
        (
            '; Activation("softmax"); Activation("linear", dtype="float32")',
            "sparse",
            "SparseCategoricalCrossentropy",
            None,
        ),
    ],
)
def test_the_loss_follows_from_the_head_and_the_labels(head, labels, loss, from_logits):
    made = (
        plan(spec(dataset=f'{DIGITS}; labels = "{labels}"', model=f"Flatten(); Dense(classes){head}"))
        .phases[0]
        .loss.value
    )
    assert (made.path, made.get("from_logits")) == (f"losses.{loss}", from_logits)


def test_output_formats_and_exit_statuses(cli):
    Path("a,b.tpuspec").write_text(spec("let spare = 1"))
    assert (
        cli("check", ".", "--output-format", "concise") == "a,b.tpuspec:1:5: W100 the constant `spare` is never used\n"
    )
    github = cli("check", ".", "--strict", "--output-format", "github", status=1)
    assert github.startswith("::warning file=a%2Cb.tpuspec,line=1,col=5,") and github.count("\n") == 1
    [found] = json.loads(cli("check", ".", "--output-format", "json"))
    assert (found["code"], found["severity"], found["line"], found["column"]) == ("W100", "warning", 1, 5)
    assert "\x1b" not in cli("check", ".")
    assert "absent does not exist" in cli("check", "absent", status=2)
    assert "tpugen init" in cli("check", status=2)
