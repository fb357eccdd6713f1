"""What `check` knows of text, masks, series, sound and pretrained models."""

import pytest

import tpugen
from tests.specs import ROOT, plan
from tpugen.cli.run import route


def edited(example, *pairs):
    text = (ROOT / f"specs/{example}.tpuspec").read_text()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


@pytest.mark.parametrize(
    ("edit", "code", "words"),
    [
        (("questions", ", vocabulary=3000", ""), "E310", "needs `vocabulary`"),
        (("questions", "Embedding(words.size, 256)", "Dense(4)"), "E207", "ids of `words` for amounts"),
        (("questions", "words.size", "2999"), "E207", "room for 2,999"),
        (("questions", "model {", "model sequential {"), "E202", "can't take text"),
        (("questions_minilm", "tokenizer=minilm", "vocabulary=500"), "E207", "another tokenizer"),
        (
            ("questions_minilm", "tokenizer=minilm", 'tokenizer="hf://google-bert/bert-base-cased"'),
            "E207",
            "another tok",
        ),
        (("questions_minilm", "length=32", "length=600"), "E200", "at most 512 tokens"),
        (("questions_minilm", 'pooling="mean", ', ""), "E206", "gives (32, 77)"),
        (("questions_minilm", '["encoder"]', '["encodr/*"]'), "E308", 'no layer is named "encodr"'),
        (("cifar_resnet18", "3))", "3), rescale=1 / 255)"), "E204", "scales them itself"),
        (("cifar_resnet18", '"mean"', '"first"'), "E200", "no first token"),
        (("cifar_resnet18", '  batch_norm = "frozen"\n', ""), "E308", "must state `batch_norm`"),
        (("cifar_resnet18", "timm/resnet18.a1_in1k", "google/vit-base-patch16-224"), "E200", "needs 224 x 224"),
        (("shakespeare", "next_token(letters", "next_token(leters"), "E310", "no `text` input named `leters`"),
        (
            ("shakespeare", "GRU(128, return_sequences=true)", "Conv1D(8, 3, padding='same')"),
            "W301",
            "lets a token see",
        ),
        (
            ("shakespeare", "GRU(128, return_sequences=true)", "MultiHeadAttention(2, 4)(x, x)"),
            "W301",
            "lets a token see",
        ),
        (("shakespeare", "split(0.1)", 'split(0.1, by="act")'), "E303", "always split by order"),
        (("membrane", '"cell": 255', '"cell": 0'), "E310", "the same value"),
        (("membrane", "metrics=", "ignore=255, metrics="), "E310", "also a class"),
        (("membrane", 'mask("mask"', 'mask("label"'), "E310", 'no column "label"'),
        (("membrane", "random_flip()", "rand_augment()"), "E303", "but not `parts`"),
        (("membrane", "random_flip()", "cutmix()"), "E303", "can't mix"),
        (("membrane", "Conv2D(parts.size, 1)", "Conv2D(parts.size, 3)"), "E206", "needs (256, 256, 2)"),
        (("forecast", ', end="2017-06-26"', ', end="2017-06-27"'), "W301", "training targets too"),
        (("forecast", 'time="date", ', ""), "E302", "needs `time`"),
        (("forecast", '"2018-02-21"', '"21/02/2018"'), "E103", "must be a time"),
        (("forecast", "Dense(hours", "Dense(48"), "E206", "needs (96, 7)"),
        (("spoken_digits", "random_shift(0.05)", "random_flip()"), "E303", "needs images"),
    ],
)
def test_a_mistake_is_named(edit, code, words):
    found = tpugen.check(text=edited(*edit)).diagnostics[0]
    assert found.code == code and words in found.message


def test_a_tokenizer_that_two_models_share_suits_both():
    text = edited("questions_minilm", "tokenizer=minilm", 'tokenizer="hf://google-bert/bert-base-uncased"')
    assert plan(text).graph.total("trainable") == 22_713_216 + 385 * 77


def test_a_model_outside_the_catalog_has_the_shape_that_is_stated():
    text = edited("cifar_resnet18", "timm/resnet18.a1_in1k", "timm/other")
    assert [each.code for each in tpugen.check(text=text).diagnostics] == ["N200"]
    assert plan(text.replace("name=", "output_shape=(9,), name=")).graph.nodes[-1].trainable == 100


def test_scripts_name_versions_that_work_together_and_infer_downloads_no_weights():
    files = tpugen.build(ROOT / "specs/questions_minilm.tpuspec", runtime="copy")
    assert {"keras==3.15.*", "keras-hub==0.32.*", "safetensors<0.9"} < set(files["requirements.txt"].split())
    assert "weights=False" in files["infer.py"] and "weights=False" not in files["train.py"]


def test_another_pattern_in_freeze_stops_a_run_from_resuming():
    old, new = plan(edited("cifar_resnet18")), plan(edited("cifar_resnet18", "[01]", "[012]"))
    assert tpugen.diff(old, new)["resume_blocked_by"] == ["phases"]


def test_a_param_keeps_its_flag():
    assert route(["--length", "3"]) == ([], ["--length", "3"])
    assert route(["--length", "3"], ["length"]) == (["--length", "3"], ["--length", "3"])
