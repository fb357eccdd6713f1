"""Training a decoder, storing it and generating from it. The oracles are in test_language_oracles.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from benchmarks.step_memory import megabytes
from tests.scripts.project import BACKEND, assert_weights, jax_only, read_rows
from tests.scripts.shard_files import write_shards
from tests.scripts.tiny_language import (
    END,
    chat,
    chat_spec,
    ids_of,
    made_up_chats,
    write_model,
    write_rows,
    write_tokenizer,
)
from tests.specs import spec
from tpugen.templates.runtime.language_models.decoder import load_language_model
from tpugen.templates.runtime.language_models.generation import Sampling

both_backends, full = pytest.mark.both_backends, pytest.mark.full
ONE_UPDATE = "length = 1 step; optimizer = SGD(0.5)"
WHOLE = 'language_model("tiny")'


@pytest.fixture
def job_of(project):
    write_model(num_hidden_layers=1), write_rows("chats.jsonl", made_up_chats(24))
    return lambda *parts, **sections: project(chat_spec(*parts, **sections))


def one_update(job, out):
    job.train("--out", out)
    return job.json("history", out)["loss"][-1], job.weights(out)


WAYS = {
    "packed": {"options": ", pack=true", "length": 128, "batch": 3},
    "accumulated": {"batch": 8, "train": "length = 3 steps; optimizer = SGD(0.5, gradient_accumulation_steps=3)"},
    "on 4 replicas": {"strategy": "replicas = 4"},
    "sharded": {"strategy": 'replicas = 4; sharding = "weights"; backend = "jax"'},
    "recomputed": {"strategy": "recompute = true", "train": f'{ONE_UPDATE}; loop = "custom"'},
    "padded": {"batch": 32, "dataset": 'last_batch = "keep"'},
}


@both_backends
@pytest.mark.parametrize("model", [WHOLE, 'language_model("tiny", lora=2)'])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.ci_takes(1, rotating=True)
def test_the_loss_and_the_update_are_the_same_in_every_way(job_of, way, model):
    if way == "sharded" and BACKEND != "jax":
        pytest.skip("this is JAX's")
    usual = {"batch": 24, "model": model, "train": ONE_UPDATE}
    loss, weights = one_update(job_of(**usual), "usual")
    other, found = one_update(job_of(**usual | WAYS[way]), "other")
    assert other == pytest.approx(loss, abs=1e-5)
    assert_weights(found, weights, 2e-6)


@both_backends
@pytest.mark.full_on_jax
def test_a_run_stores_only_its_adapters_resumes_exactly_and_answers_as_it_was_taught(job_of, capsys):
    write_rows("chats.jsonl", [{"messages": chat(own, own * size)} for size, own in enumerate("abcd", 1)] * 6)
    write_rows("test.jsonl", [{"messages": chat("b", "bb")}, {"messages": chat("d", "ddd")}])
    job = job_of(
        ", pack=true",
        model='language_model("tiny", lora=8, lora_alpha=32)',
        dataset='test = table("test.jsonl")',
        train="length = 300 steps; optimizer = Adam(0.01); schedule = cosine()",
        save="checkpoints = every(290 steps)",
        log="every = 100 steps",
        infer='report = ["perplexity", "exact_match", "chrf"]',
    )
    unbroken = job.train().weights()
    assert [own.shape for own in unbroken[:2]] == [(8, 16), (16, 8)] and len(unbroken) == 14
    shutil.rmtree(job.run), job.stop_at(291).train()
    assert_weights(job.weights(), unbroken)
    capsys.readouterr(), job.infer("--prompt", "c")
    assert capsys.readouterr().out.endswith("\nccc\n")
    job.infer("--output", "out.csv")
    assert read_rows("out.csv") == [{"id": "0", "next": "bb"}, {"id": "1", "next": "dddd"}]
    # Of 1-, 2- and 3-grams, 5 of 6, 3 of 4 and 1 of 2 are right, and none is missed.
    precision = np.mean([5 / 6, 3 / 4, 1 / 2])
    assert job.json("report")["exact_match"] == 0.5
    assert job.json("report")["chrf"] == pytest.approx(500 * precision / (4 * precision + 1))
    no_words = [
        [*chat("a", "a", "c"), {"role": "assistant", "content": "no", "weight": 0}],
        [*chat("c"), {"role": "assistant", "content": "", "tool_calls": [{"name": "look"}]}],
    ]
    write_rows("test.jsonl", [{"messages": own} for own in [chat("b", "bb"), *no_words]])
    capsys.readouterr(), job.infer()
    said = "".join(capsys.readouterr())
    assert "exact_match: 1.0000" in said and "2 chats with no last answer" in said
    write_model(seed=1, num_hidden_layers=1)
    for script in (job.infer, job.train):
        with pytest.raises(SystemExit, match="tiny has changed since this run began"):
            script()
    shutil.rmtree("tiny")
    with pytest.raises(SystemExit, match="began from tiny, which is not there"):
        job.infer()


def greedy_by_hand(model, ids, count):
    """With no cache and no padding before it."""
    ids, given = list(ids), len(ids)
    while len(ids) < given + count and ids[-1] != END:
        row = np.array([ids + [0] * (32 - len(ids))], "int32")
        ids.append(int(np.asarray(model.predict_on_batch(row))[0, len(ids) - 1, :260].argmax()))
    return bytes(id - 4 for id in ids[given:] if id >= 4).decode(errors="replace")


@both_backends
@full
def test_the_cache_changes_no_token_and_a_run_is_a_source_with_one_embedding(project):
    write_model(), write_rows("t.jsonl", [{"text": "abc def " * 3}] * 16)
    fields = 'input words = text("text", length=32, tokenizer="{0}"); output next = next_token(words)'
    text = spec(
        fields, dataset='source = table("t.jsonl"); batch = 4', model='language_model("{0}")', train="length = 3 steps"
    )
    first = project(text.replace("{0}", "tiny") + 'save {\nexport = ["transformers"]\n}\n', "first").train()
    prompts, trained = ["a", "abc def abc", "zz"], first.infer_script.load()
    wanted = [greedy_by_hand(first.model(), ids_of(0, own), 9) for own in prompts]
    assert trained.generate(prompts, length=9, temperature=0) == wanted == trained.generate(prompts, length=9, top_k=1)
    assert len(trained.generate("a", length=300)) == len(trained.predict(["a"])) == 1  # which is beyond its positions
    exported = safetensors.numpy.load_file("runs/first/transformers/model.safetensors")
    assert "lm_head.weight" not in exported and len(exported) == len(first.weights())
    second = project(text.replace("{0}", "runs/first"), "second")
    assert_weights(second.script.build_model().get_weights(), first.weights())
    second.train()


@pytest.mark.parametrize(
    ("sampling", "wanted"),
    [
        ({}, [4, 3, 2, 1]),
        ({"top_k": 2}, [4, 3, 0, 0]),
        ({"top_p": 0.75}, [4, 3, 2, 0]),
        ({"temperature": 0.5}, [16, 9, 4, 1]),
    ],
)
def test_the_chances_that_tokens_are_drawn_by(sampling, wanted):
    found = Sampling(**{"length": 1, "temperature": 1} | sampling).shares(np.log([0.4, 0.3, 0.2, 0.1]))
    assert found == pytest.approx(np.divide(wanted, sum(wanted)))


@pytest.mark.parametrize(
    ("config", "options", "problem"),
    [
        ({"model_type": "mistral"}, {}, "model_type = 'mistral'"),
        ({"sliding_window": 8}, {}, "sliding_window = 8, which the decoder does not implement"),
        ({"quantization_config": {"bits": 4}}, {}, "quantization_config"),
        ({"rope_scaling": {"rope_type": "dynamic", "factor": 2}}, {}, "rope_type = 'dynamic'"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 2, "mscale": 1}}, {}, "mscale = 1"),
        ({"hidden_act": "swish2"}, {}, "swish2"),
        ({"num_hidden_layers": 1}, {}, "has model.layers.1.* no use for it"),
        ({"tie_word_embeddings": False}, {}, "lacks the weight lm_head.weight"),
        ({"intermediate_size": 8}, {}, r"needs floats of \(8, 16\)"),
        ({}, {"lora": 2, "lora_targets": ["q_proj", "c_attn"]}, "'c_attn', which fits no layer"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(project, config, options, problem):
    write_model()
    (path := Path("tiny/config.json")).write_text(json.dumps(json.loads(path.read_text()) | config))
    with pytest.raises(ValueError, match=problem):
        load_language_model("tiny", **options)


def test_another_tokenizer_s_ids_are_refused(job_of, project):
    write_tokenizer("other", specials=["<|turn|>", "<|start|>", "<|done|>", "<|end|>"])
    text = chat_spec().replace('tokenizer="tiny"', 'tokenizer="other"')
    with pytest.raises(SystemExit, match="another tokenizer than its own"):
        project(text).train()


@full
def test_a_run_keeps_the_template_that_it_was_trained_with(job_of):
    template = Path("own.jinja")
    template.write_text("{% for m in messages %}{{ m.content }}<|done|>{% endfor %}")
    job = job_of(', template="own.jinja"', save='export = ["transformers"]').train()
    assert Path("runs/job/transformers/chat_template.jinja").read_text() == template.read_text()
    template.write_text("{% for m in messages %}<|turn|>{{ m.content }}<|done|>{% endfor %}")
    assert job.infer_script.load().text.prompt_ids([json.dumps(chat("hi"))]) == [ids_of("hi", 2)]
    with pytest.raises(SystemExit, match=r"chat template of 'talk' has changed"):
        job.train()


@full
def test_an_export_that_differs_from_the_model_is_not_kept(job_of, monkeypatch):
    job = job_of(train=ONE_UPDATE, save='export = ["transformers"]')
    layer = type(job.script.build_model().layers[-1])
    monkeypatch.setattr(layer, "merged", lambda self, name: self.held.borrowed[name].numpy())
    with pytest.raises(SystemExit, match="logits differ from the model's"):
        job.train()
    assert not Path("runs/job/transformers").exists()


@both_backends
@full
def test_bfloat16_halves_the_frozen_weights_and_keeps_the_trained_ones(job_of):
    loss, _ = one_update(job_of(train=ONE_UPDATE), "usual")
    job = job_of(train=ONE_UPDATE, strategy='precision = "bfloat16"', save='export = ["transformers"]')
    assert one_update(job, "short")[0] == pytest.approx(loss, rel=0.02)
    layer = job.model("short").layers[-1]
    assert {own.dtype for own in layer.borrowed_variables()} == {"bfloat16"}
    assert {own.dtype for own in layer.weights} == {"float32"}


DOCUMENTS = spec(
    'input words = text("text", length=16, tokenizer="tiny", vocabulary=260, pack=true); output next = next_token(words)',
    dataset='source = shards("d-*.jsonl"); validation = split(0.1); batch = 4',
    model="decoder(layers=1, width=8, heads=2)",
    train="length = 9 steps",
    save="checkpoints = every(4 steps)",
)


def streaming(job, monkeypatch):
    monkeypatch.setitem(job.script.as_token_stream.__globals__, "HELD_TEXT_BYTES", 0)
    return job


def test_a_stream_packs_every_document_and_can_start_at_any_step(project, monkeypatch):
    write_tokenizer("tiny")
    texts = [f"{at}{'x' * (at % 29)}" for at in range(400)]
    write_shards("d", "jsonl", [{"text": own} for own in texts], [150, 250])
    recipe = streaming(project(DOCUMENTS.replace("validation = split(0.1)\n", "")), monkeypatch).batches().recipe()
    batches = list(recipe.stream(0, 2 * recipe.per_epoch, np.arange(4)))
    digits = {ids_of(own)[0]: own for own in "0123456789"}
    by_lane = np.stack([targets for _, targets in batches], 1).reshape(4, -1)
    assert abs(np.sum(by_lane == END) / 800 - 1) < 0.1 and set(digits) < set(by_lane.ravel())
    [later] = recipe.stream(57, 58, np.array([2, 3]))
    assert np.array_equal(later[0], batches[57][0][2:])


@both_backends
@full
@pytest.mark.parametrize("is_large", [True, False])
def test_a_new_decoder_learns_from_shards_and_resumes_exactly(project, monkeypatch, is_large):
    write_tokenizer("tiny")
    write_shards("d", "jsonl", [{"text": f"{at}{'x' * (at % 29)}"} for at in range(400)], [150, 250])
    job = project(DOCUMENTS)
    job = streaming(job, monkeypatch) if is_large else job
    job.train("--out", "unbroken").train("--out", "broken")
    for name in ("model.keras", "checkpoints/ckpt-9", "checkpoints/ckpt-8"):
        for path in Path("broken").glob(f"{name}*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    job.train("--resume-from", "broken").infer()
    assert_weights(job.weights(), job.weights("unbroken"))
    assert job.json("report")["perplexity"] < 260


@jax_only
@full
def test_a_step_s_memory_does_not_grow_with_its_logits_and_recompute_halves_it(project):
    found = megabytes()
    assert found["a batch of 32"] <= 1.1 * found["a batch of 8"] < 8 * 256 * 32000 * 4 / 4 / 1e6
    assert found["`recompute`"] <= found["without"] / 2


@jax_only
def test_sharded_frozen_weights_are_read_a_part_for_each_device(job_of):
    job = job_of(strategy='replicas = 4; sharding = "weights"')
    with job.script.Jax.connect(job.script.training_flags([], ""), 4, sharding="weights").scope():
        borrowed = job.script.build_model().layers[-1].borrowed_variables()
    assert all(own.value.addressable_data(0).size * 4 == own.value.size for own in borrowed) and borrowed


@full
def test_rows_that_the_source_s_run_was_tuned_on_are_not_held_out(job_of, project):
    job_of(save='export = ["transformers"]').train("--out", "runs/first")
    pairs = [
        {"q": row["messages"][0]["content"], "good": row["messages"][1]["content"], "bad": "no"}
        for row in made_up_chats(24)
    ]
    write_rows("pairs.jsonl", pairs)
    on_pairs = spec(
        'input pair = preference(prompt="q", chosen="good", rejected="bad", length=32, tokenizer="runs/first")',
        dataset='source = table("pairs.jsonl"); validation = split(0.5); batch = 4',
        model='language_model("runs/first", lora=2)',
        train="length = 1 step; loss = dpo()",
    )
    on_the_export = chat_spec(dataset="validation = split(0.5)").replace('"tiny"', '"runs/first/transformers"')
    for text in (on_pairs, on_the_export):
        with pytest.raises(SystemExit, match="runs/first was trained on rows that this run holds out"):
            project(text, "second").train()
