"""`check` refuses only what is wrong, and says what is true."""

from pathlib import Path

import pytest

import tpugen
from tests.specs import DIGITS, spec
from tpugen.plan.fingerprint import fingerprint

OWN = "import keras\nclass Mine(keras.Layer):\n    pass\ndef nll(y, outputs):\n    return outputs[:, 0]\n"
TABLE = 'source = csv("t.csv", target="y", numbers=["a"], categories={"b": ["u", "v"]}); batch = 4'
ONE_HOT = {"dataset": f'{DIGITS}; labels = "one_hot"', "model": 'Flatten(); Dense(classes, activation="softmax")'}
REGRESSION = {"top": 'task = "regression"', "dataset": TABLE}
YES_OR_NO = {"top": 'task = "binary"', "dataset": TABLE, "model": 'Dense(1, activation="sigmoid")'}


def trained(settings):
    return f"length = 1 epoch; {settings}"


CASES = {
    "own BatchNorm": (
        spec(model='python("own.py:Mine", output_shape=(4,)); Dense(classes)', train=trained('batch_norm = "frozen"')),
        [],
    ),
    "no BatchNorm": (spec(train=trained('batch_norm = "frozen"')), ["W300"]),
    "AUC on one-hot": (spec(**ONE_HOT, train=trained("metrics = [AUC(), Precision(), Recall()]")), []),
    "AUC on indices": (spec(train=trained("metrics = [AUC()]")), ["E305"]),
    "BinaryAccuracy on one-hot": (spec(**ONE_HOT, train=trained("metrics = [BinaryAccuracy()]")), ["W301"]),
    "F1 of one-hot": (spec(**ONE_HOT, train=trained('metrics = [F1Score(average="macro")]')), []),
    "F1 with a threshold": (spec(**YES_OR_NO, train=trained("metrics = [F1Score(threshold=0.5)]")), []),
    "F1 that always says yes": (spec(**YES_OR_NO, train=trained("metrics = [F1Score()]")), ["E305"]),
    "F1 that cuts logits at 0.5": (
        spec(**YES_OR_NO | {"model": "Dense(1)"}, train=trained("metrics = [FBetaScore(threshold=0.5)]")),
        ["E305"],
    ),
    "F1 of numbers": (spec(**REGRESSION, model="Dense(1)", train=trained("metrics = [F1Score()]")), ["E305"]),
    "correlations within one value": (
        spec(
            **REGRESSION, model="Dense(1)", train=trained("metrics = [PearsonCorrelation(), ConcordanceCorrelation()]")
        ),
        ["E305", "E305"],
    ),
    "the angle of one value": (
        spec(**REGRESSION, model="Dense(1)", train=trained("loss = CosineSimilarity()")),
        ["E304"],
    ),
    "shares": (
        spec(**REGRESSION, model='Dense(1, activation="sigmoid")', train=trained("loss = BinaryCrossentropy()")),
        [],
    ),
    "shares as logits": (
        spec(**REGRESSION, model="Dense(1)", train=trained("loss = BinaryCrossentropy(from_logits=true)")),
        ["E304"],
    ),
    "several targets after a layer of unknown shape": (
        spec(
            'task = "regression"',
            dataset='source = npz("d.npz"); shape = (4,); batch = 4',
            model='python("own.py:Mine"); Dense(2)',
        ),
        ["N200"],
    ),
    "mean and variance": (spec(**REGRESSION, model="Dense(2)", train=trained('loss = python("own.py:nll")')), []),
    "and Keras's metric": (
        spec(**REGRESSION, model="Dense(2)", train=trained('loss = python("own.py:nll"); metrics = ["mae"]')),
        ["E206"],
    ),
    "a channel axis": (
        spec(
            dataset='source = builtin("mnist"); test = builtin("mnist", split="test"); shape = (28, 28, 1); batch = 4'
        ),
        [],
    ),
    "three channels": (spec(dataset='source = builtin("mnist"); shape = (28, 28, 3); batch = 4'), ["E303"]),
    "scaled categories": (spec('task = "binary"', dataset=f"{TABLE}; standardize = true", model="Dense(1)"), ["N300"]),
    "scaled numbers": (spec('task = "binary"', dataset=f'{TABLE}; standardize = "numbers"', model="Dense(1)"), []),
    "dropped probabilities": (spec(model='Flatten(); Dense(classes, activation="softmax"); Dropout(0.5)'), ["W301"]),
    "many turns": (spec(model="repeat 1000000000000 { ReLU() }"), ["E007"]),
    "many units": (spec(model="Dense(1000000000000)"), ["E007"]),
    "two thresholds": (spec(**ONE_HOT, train=trained("metrics = [Precision(thresholds=[0.3, 0.6])]")), ["E305"]),
    "no update": (spec(train="length = 10 steps; optimizer = Adam(gradient_accumulation_steps=64)"), ["W301"]),
    "flash": (spec(model="MultiHeadAttention(2, 4, flash_attention=true)(x, x); Flatten(); Dense(classes)"), ["W300"]),
    "an unknown encoding": (
        spec('task = "binary"', dataset=TABLE.replace('"y",', '"y", encoding="klingon",'), model="Dense(1)"),
        ["E103"],
    ),
    "an unlisted column": (
        spec('task = "binary"', dataset=TABLE.replace('"y",', '"y", columns=["a", "y"],'), model="Dense(1)"),
        ["E303"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(tmp_path, name):
    text, wanted = CASES[name]
    (tmp_path / "own.py").write_text(OWN)
    found = tpugen.check(tmp_path / "a.tpuspec", text=text).diagnostics
    assert [problem.code for problem in found] == wanted, [problem.message for problem in found]
    assert wanted != ["E007"] or "limit of" in found[0].message


@pytest.mark.parametrize(
    ("backend", "wanted"),
    [("tensorflow", {"tensorflow[and-cuda]>=2.19,<2.23"}), ("jax", {"jax[cuda12]>=0.7.2,<0.13"})],
)
def test_requirements_name_cuda_and_a_table_s_library(backend, wanted):
    dataset, strategy = TABLE.replace("t.csv", "t.xlsx"), f'device = "gpu"; backend = "{backend}"'
    files = tpugen.build(text=spec('task = "binary"', dataset=dataset, model="Dense(1)", strategy=strategy))
    assert set(files["requirements.txt"].splitlines()) >= wanted | {"openpyxl<4"}


def test_imported_code_counts_and_comments_do_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan_with(own, near):
        Path("own.py").write_text(f"from near import SCALE\ndef scaled(x):\n{own}")
        Path("near.py").write_text(near)
        return tpugen.check(text=spec(augment='python("own.py:scaled")')).plan

    first = plan_with("    return x * SCALE\n", "SCALE = 2\n")
    tidied = plan_with('    """Why."""\n    return (x*SCALE)  # so\n', "# Note.\nSCALE = 2\n")
    edited = plan_with("    return x * SCALE\n", "SCALE = 2.5\n")
    assert fingerprint(first) == fingerprint(tidied) and tpugen.diff(first, tidied)["changes"] == []
    assert fingerprint(first)["augmentation"] != fingerprint(edited)["augmentation"]
    assert not tpugen.diff(first, edited)["resumable"]
    assert (
        fingerprint(plan_with('    return f"{x!r:>{SCALE}}"\n', "SCALE = 2\n"))["augmentation"] == "e4c3a7c5"
    ), "on every Python"


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-be", "utf-16-le", "utf-8-sig"])
def test_a_spec_may_be_in_any_utf(tmp_path, encoding):
    (tmp_path / "a.tpuspec").write_bytes(f"# é\n{spec()}".encode(encoding))
    assert tpugen.check(tmp_path / "a.tpuspec").plan.title == ("é",)
