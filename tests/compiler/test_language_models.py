"""What `check` knows of language models, and what it refuses."""

import json

import pytest

import tpugen
from tests.specs import plan, spec

SMOL, GPT2 = '"hf://HuggingFaceTB/SmolLM2-135M-Instruct"', '"hf://distilbert/distilgpt2"'
NEXT = "output next = next_token(talk)"
CHAT = f'input talk = chat("messages", length=64, tokenizer={SMOL}); {NEXT}'
PACKED = f'input talk = text("text", length=64, vocabulary=99, pack=true); {NEXT}'
PAIR = f'input talk = preference(prompt="p", chosen="c", rejected="r", length=64, tokenizer={SMOL})'
TUNED, NEW, DPO = (
    f"language_model({SMOL}, lora=8)",
    "decoder(layers=2, width=16, heads=2)",
    "length = 1 step; loss = dpo()",
)


def text_of(fields=CHAT, model=TUNED, dataset="", **sections):
    return spec(fields, dataset=f'source = table("t.jsonl"); batch = 8; {dataset}', model=model, **sections)


@pytest.mark.parametrize(
    ("fields", "model", "counts"),
    [  # the first three as transformers and peft count them
        (CHAT, TUNED, (2_442_240, 134_515_008)),
        (CHAT, f'language_model({SMOL}, lora=8, lora_targets=["q_proj", "v_proj"])', (460_800, 134_515_008)),
        (CHAT.replace(SMOL, GPT2), f"language_model({GPT2})", (81_912_576, 0)),
        (PACKED, NEW, (99 * 16 + 2 * (4 * 16 * 16 + 3 * 16 * 64 + 2 * 16) + 16, 0)),
    ],
)
def test_sizes(fields, model, counts):
    [node] = plan(text_of(fields, model)).graph.nodes
    assert (node.trainable, node.non_trainable) == counts


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"fields": PACKED, "model": "Embedding(99, 4); GRU(4, return_sequences=true); Dense(99)"}, "packed texts"),
        ({"model": "Embedding(talk.size, 4); Dense(talk.size)"}, "only a decoder keeps the turns"),
        ({"model": f'{TUNED}; Conv1D(next.size, 3, padding="same")'}, "stands alone"),
        ({"model": f"language_model({GPT2})"}, "another tokenizer"),
        ({"model": f'language_model({SMOL}, lora=8, lora_targets=["c_attn"])'}, "'c_attn', which fits no layer"),
        ({"model": f"language_model({SMOL}, lora_alpha=16)"}, "needs `lora`"),
        ({"fields": CHAT.replace("64", "9000")}, "at most 8192 tokens"),
        ({"fields": CHAT.replace('"messages"', 'prompt="q"')}, "or else `prompt` and `answer`"),
        ({"fields": CHAT.replace(SMOL, '"words"'), "model": NEW}, "number of tokens is not known"),
        ({"model": "decoder(layers=1, width=18, heads=2)"}, "even share"),
        ({"model": "decoder(layers=1, width=32, heads=4, key_value_heads=3)"}, "does not divide"),
        ({"fields": PAIR}, "trained by `dpo`"),
        ({"fields": PAIR, "model": NEW, "train": DPO}, "needs a trained model"),
        ({"train": DPO}, "mean over its scored tokens"),
        ({"train": "length = 1 step; metrics = [SparseTopKCategoricalAccuracy()]"}, "all of the logits"),
        ({"dataset": "validation = folds(2)"}, "over folds"),
        ({"dataset": 'weights = "w"'}, "weighs tokens"),
        ({"strategy": 'precision = "mixed_float16"'}, "overflow"),
        ({"save": 'export = ["tflite"]'}, 'has no "tflite"'),
        ({"model": f"language_model({SMOL})", "save": 'export = ["peft"]'}, "no adapter"),
        (
            {"fields": PACKED, "model": NEW, "dataset": "validation = split(0.1)", "infer": 'report = ["chrf"]'},
            '"chrf" does not suit `next`',
        ),
    ],
)
def test_refusals(parts, problem):
    [found] = (each for each in tpugen.check(text=text_of(**parts)).diagnostics if each.severity == "error")
    assert problem in found.message


@pytest.mark.parametrize(
    "section",
    [
        {"strategy": 'precision = "bfloat16"'},
        {"strategy": "recompute = true"},
        {"save": 'export = ["peft"]'},
        {"train": DPO},
    ],
)
def test_other_models_can_t_have_their_settings(section):
    assert tpugen.check(text=spec(**section)).has_errors


def test_a_local_config_is_checked_but_changes_no_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = text_of(CHAT.replace(SMOL, '"own"'), 'language_model("own", lora=2)')
    elsewhere = tpugen.build("job.tpuspec", text=text)
    (path := tmp_path / "own/config.json").parent.mkdir()
    path.write_text(json.dumps(config := {"model_type": "qwen3", "num_hidden_layers": 1}))
    (spec_path := tmp_path / "job.tpuspec").write_text(text)
    assert tpugen.check(spec_path).plan.graph.nodes[0].shapes == ((64, 151936),)
    assert tpugen.build("job.tpuspec") == elsewhere
    path.write_text(json.dumps(config | {"num_experts": 8}))
    assert "num_experts = 8, which the decoder does not implement" in tpugen.check(spec_path).diagnostics[0].message


def test_a_spec_s_own_decoder_keeps_its_name():
    own = "block decoder() {; Flatten(); Dense(classes); }"
    assert not plan(spec(own, model="decoder()")).is_language_model
