"""What `check` and `diff` say of test splits, thresholds and studies."""

import pytest

import tpugen
from tests.specs import spec
from tpugen.plan.fingerprint import fingerprint
from tpugen.review.words import settings_of

CLASS, NUMBER = 'output y = label("y", classes=2)', 'output y = number("y")'
TEXT = 'input words = text("t", length=4, vocabulary=9)'


def checked(output=CLASS, splits="validation = split(0.2)", given='input a = numbers(["a"])', top="", **sections):
    model = "Embedding(9, 2); GlobalAveragePooling1D(); Dense(1)" if given == TEXT else "Dense(1)"
    dataset = f'source = table("t.csv"); {splits}; batch = 4'
    return tpugen.check(text=spec(f"{top}; {given}; {output}", dataset=dataset, model=model, **sections))


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"splits": "validation = split(0.5); test = split(0.5)"}, "nothing to train on"),
        ({"splits": 'validation = folds(3, by="who"); test = split(0.2)'}, 'split by "who", but `test` is not'),
        ({"splits": 'validation = split(0.2, by="order"); test = split(0.2, by="who")'}, "but `test` is not"),
        ({"output": NUMBER, "infer": "threshold = 0.3"}, "one `label` output of two classes"),
        ({"splits": "test = split(0.2)", "infer": "threshold = recall(0.9)"}, "validation rows, but there are none"),
        ({"infer": 'threshold = highest("auc")'}, 'chosen by "auc"'),
        ({"output": NUMBER, "infer": 'report = ["calibration"]'}, "needs a `label`"),
        ({"given": TEXT, "infer": 'report = ["baselines"]'}, "but not `words`"),
        (
            {"output": 'output y = array("y", shape=(1,), loss="mse")', "infer": 'report = [slices("a")]'},
            "or a `number`",
        ),
        (
            {"output": 'output y = array("y", shape=(1,), loss="mse")', "infer": 'columns = {"y": "target"}'},
            "no one cell",
        ),
    ],
)
def test_refusals(parts, problem):
    [found] = checked(**parts).diagnostics
    assert found.severity == "error" and problem in found.message


@pytest.mark.parametrize(
    "sections",
    [{"dataset": 'source = builtin("mnist"); test = split(0.2); batch = 8'}, {"infer": 'report = ["importance"]'}],
)
def test_the_short_form_is_sent_to_named_fields(sections):
    assert "named inputs and outputs" in "".join(own.message for own in tpugen.check(text=spec(**sections)).diagnostics)


def test_only_a_test_split_changes_what_was_trained():
    infer = 'threshold = precision(0.9); report = ["baselines", slices("a")]'
    plans = [
        checked(**parts).plan
        for parts in ({}, {"infer": infer}, {"splits": "validation = split(0.2); test = split(0.1)"})
    ]
    assert fingerprint(plans[0]) == fingerprint(plans[1]) != fingerprint(plans[2])
    said = settings_of(plans[1])
    assert (said["infer.threshold"], said["infer.report"]) == ("precision(0.9)", '["baselines", slices("a")]')


def test_the_new_words_are_free_as_names():
    top = 'param precision = "float32"; let recall = 2; let slices = 3'
    parts = {"strategy": "replicas = recall", "train": "length = slices epochs", "save": "", "log": ""}
    assert checked(top=top, **parts).plan
    named = checked('output column = number("y")', infer='columns = {"y": "column.value"}')
    assert named.plan.infer.columns == (("y", "column.value"),)
