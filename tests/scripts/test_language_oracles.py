"""The decoder, its chats, its training and its exports beside transformers, peft and trl."""

import contextlib
import io
import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.docs import blocks, saved_specs
from tests.scripts.tiny_language import HEADS, SIZES, chat, chat_spec, made_up_chats, write_rows, write_tokenizer
from tests.specs import ROOT, spec
from tpugen.templates.runtime.fields.tokenizing import fetch_tokenizer
from tpugen.templates.runtime.language_models.chat_template import ChatTemplate
from tpugen.templates.runtime.language_models.decoder import load_language_model
from tpugen.templates.runtime.language_models.lexicon import Lexicon, files_beside_tokenizer

pytestmark = pytest.mark.oracle
torch, transformers, peft, trl, datasets = (
    pytest.importorskip(name, reason="the oracles have an environment of their own: run `make test-oracle`")
    for name in ("torch", "transformers", "peft", "trl", "datasets")
)

SMOL, DISTIL = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
COMMON = SIZES | HEADS | {"max_position_embeddings": 128}
SLIDING = {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}
SHORT = {"factor": 4.0, "original_max_position_embeddings": 32}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **SHORT}
GEMMA = COMMON | {"head_dim": 8, "sliding_window": 5, "query_pre_attn_scalar": 6, "pad_token_id": 263}
# These are written as transformers 4 wrote them. Each is also tried as today's saves it.
FAMILIES = {
    "gpt2": {"vocab_size": 264, "n_embd": 16, "n_layer": 2, "n_head": 4, "n_positions": 128},
    "llama": COMMON
    | {"head_dim": 16, "rope_scaling": LLAMA3, "rope_theta": 50.0, "attention_bias": True, "mlp_bias": True},
    "qwen2": COMMON | SLIDING | {"hidden_size": 64, "rope_scaling": {"type": "yarn", **SHORT}},
    "qwen3": COMMON | SLIDING | {"head_dim": 8, "tie_word_embeddings": True},
    "gemma2": GEMMA | {"attn_logit_softcapping": 0.7, "final_logit_softcapping": 3.0},
    "gemma3_text": GEMMA | {"sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 4.0}},
}
SAME_ORDER = "shuffle = false"


def their_model(source):
    return transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")


def write_family(family, folder="tiny"):
    torch.manual_seed(0)
    config = json.loads(json.dumps(FAMILIES[family]))
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **config))
    for weight in model.parameters():
        weight.data += 0.25 * torch.randn_like(weight)
    model.config.bos_token_id, model.config.eos_token_id = 0, 3
    model.generation_config.bos_token_id, model.generation_config.eos_token_id = 0, 3
    model.save_pretrained(folder)
    write_tokenizer(folder)
    return their_model(folder)


def logit_gap(ours, theirs, ids):
    with torch.no_grad():
        return np.abs(np.asarray(ours(ids.astype("int32"))) - theirs(torch.tensor(ids)).logits.numpy()).max()


def their_answers(model, tokenizer, chats, length, **options):
    found = []
    for messages in chats:
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")["input_ids"]
        unused = list(range(len(tokenizer), model.config.vocab_size)) or None
        written = model.generate(ids, max_new_tokens=length, do_sample=False, suppress_tokens=unused, **options)
        found.append(tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True))
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_transformers_logits_alone_and_packed(project, family):
    theirs, ids = write_family(family), np.random.RandomState(0).randint(0, 264, (2, 40))
    ours = load_language_model("tiny")
    assert logit_gap(ours, theirs, ids) < 1e-4
    packed = np.concatenate([ids[0, :17], -2 - ids[1, :1], ids[1, 1:20], [-1] * 3])
    both = np.asarray(ours(np.stack([packed, ids[1]]).astype("int32")))
    assert np.abs(both[0, 17:37] - both[1, :20]).max() < 1e-4
    Path("tiny/config.json").write_text(json.dumps({"model_type": family, **FAMILIES[family]}))
    assert logit_gap(load_language_model("tiny"), their_model("tiny"), ids) < 1e-4


@pytest.mark.parametrize("name", [DISTIL, pytest.param(SMOL, marks=pytest.mark.full)])
def test_real_models_have_transformers_logits(hub, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = np.array([tokenizer("In 1905, a clerk in Bern sent four papers to one journal.\n\n  They were")["input_ids"]])
    gap = logit_gap(load_language_model(f"hf://{name}"), their_model(name), ids)
    print(f"{name}: the logits differ by {gap:.1e}")
    assert gap < 1e-3


CHATS = [
    chat("What is 12 + 30?", "It is 42."),
    [{"role": "system", "content": "Be brief."}, *chat("Wörld, 你好", "Hello\n  there", "Again?", "Yes: 1234")],
]
TEMPLATES = {  # with each one's special tokens, of which the last ends a turn
    "smollm2": [],
    "llama3_2": ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    "gemma3": ["<bos>", "<start_of_turn>", "<end_of_turn>"],
    "qwen2_5": ["<|im_start|>", "<|im_end|>"],
    "qwen3": ["<|im_start|>", "<|im_end|>"],
    "phi3": ["<|user|>", "<|system|>", "<|assistant|>", "<|end|>"],
    "llama3_training": ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_chat_has_the_template_s_ids_and_only_its_answers_are_scored(project, hub, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    if specials := TEMPLATES[name]:
        tokenizer.add_special_tokens({"additional_special_tokens": specials, "bos_token": specials[0]})
        tokenizer.chat_template = Path(trl.__file__).with_name("chat_templates").joinpath(f"{name}.jinja").read_text()
        tokenizer.save_pretrained("words")
    source = "words" if specials else f"hf://{SMOL}"
    learned = fetch_tokenizer(source, None) | {"tokenizer_files": files_beside_tokenizer(source, None)}
    template = ChatTemplate(Lexicon(learned, source), str(np.datetime64("today")))
    end = specials[-1] if specials else "<|im_end|>"
    for messages in CHATS:
        found, turns = list(template.sequences(messages)), [
            at for at, own in enumerate(messages) if own["role"] == "assistant"
        ]
        groups = [[at] for at in turns] if name == "qwen3" else [turns]  # which drops earlier turns' thinking
        for (ids, are_scored), own in zip(found, groups, strict=True):
            text = tokenizer.apply_chat_template(messages[: own[-1] + 1], tokenize=False)
            wanted = tokenizer.apply_chat_template(messages[: own[-1] + 1])["input_ids"]
            assert ids.tolist() == wanted[: len(ids)] and tokenizer.decode(ids[-1:]) == end
            spans = []
            for at in own:
                start = len(tokenizer.apply_chat_template(messages[:at], tokenize=False, add_generation_prompt=True))
                answer = re.compile(re.escape(messages[at]["content"] + end)).search(text, start)
                spans.append((start, answer.end()))
            offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
            inside = [any(low < last and first < high for low, high in spans) for first, last in offsets]
            assert are_scored.tolist() == inside[: len(ids)] and not any(inside[len(ids) :])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.ci_takes(1, rotating=True)
def test_the_exports_give_our_logits_and_our_answers_alone_and_in_a_batch(project, family):
    write_family(family), write_rows("chats.jsonl", made_up_chats(16))
    train, save = "length = 4 steps; optimizer = Adam(0.03)", 'export = ["transformers", "peft"]'
    job = project(chat_spec(model='language_model("tiny", lora=2, lora_alpha=6)', train=train, save=save)).train()
    merged, adapted = their_model("runs/job/transformers"), peft.PeftModel.from_pretrained(
        their_model("tiny"), "runs/job/peft"
    )
    ids = np.random.RandomState(0).randint(0, 264, (2, 32))
    assert max(logit_gap(job.model(), theirs, ids) for theirs in (merged, adapted)) < 1e-4
    assert logit_gap(job.model(), their_model("tiny"), ids) > 0.1
    chats = [chat("a"), chat("b, and a longer question than that one"), chat("c1", "cc", "d"), chat("?"), chat("e7")]
    wanted = their_answers(merged, transformers.AutoTokenizer.from_pretrained("runs/job/transformers"), chats, 12)
    trained = job.infer_script.load()
    assert trained.generate(chats, length=12) == wanted and trained.generate(["a"], length=12) == wanted[:1]
    pipeline = transformers.pipeline("text-generation", "runs/job/transformers", max_new_tokens=12)
    assert [pipeline(own)[0]["generated_text"][-1]["content"] for own in chats] == wanted
    alike = [[{"role": "system", "content": "A start that all share."}, *own] for own in chats]
    wanted = their_answers(merged, transformers.AutoTokenizer.from_pretrained("runs/job/transformers"), alike, 12)
    assert trained.generate(alike, length=12) == wanted


def their_rows(tokenizer, chats):
    """Padded on the right. The labels are the last answer, with its end but not the blank line after that."""
    ids, labels = np.zeros((len(chats), 32), int), np.full((len(chats), 32), -100)
    for at, messages in enumerate(chats):
        whole = tokenizer.apply_chat_template(messages)["input_ids"][:-2]
        start = len(tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)["input_ids"])
        ids[at, : len(whole)], labels[at, start : len(whole)] = whole, whole[start:]
    return {"input_ids": torch.tensor(ids), "labels": torch.tensor(labels)}


def adapted_as_we_begin(job, theirs):
    """peft's model, with the adapters that the script draws."""
    keras.utils.set_random_seed(0)
    first = job.script.build_model().layers[-1].held.trained
    model = peft.get_peft_model(theirs, peft.LoraConfig(r=2, target_modules="all-linear"))
    state = {f"base_model.model.{name}": torch.tensor(np.array(own.numpy())) for name, own in first.items()}
    assert state.keys() == peft.get_peft_model_state_dict(model).keys()
    peft.set_peft_model_state_dict(model, state)
    return model


@pytest.mark.parametrize(("family", "lora"), [("gpt2", True), ("gemma2", False), ("qwen2", False), ("llama", True)])
@pytest.mark.ci_takes(2, rotating=True)
def test_ten_steps_follow_those_of_peft_and_transformers(project, family, lora):
    theirs, rows = write_family(family), made_up_chats(40)
    write_rows("chats.jsonl", rows)
    # At five times this rate, transformers' own two forms of attention drift apart by 4e-4.
    train, model = "length = 10 steps; optimizer = SGD(0.01)", f'language_model("tiny"{", lora=2" * lora})'
    job = project(chat_spec(model=model, dataset=SAME_ORDER, train=train, log="every = 1 step")).train()
    theirs = adapted_as_we_begin(job, theirs) if lora else theirs
    tokenizer, losses = transformers.AutoTokenizer.from_pretrained("tiny"), []
    optimizer = torch.optim.SGD(theirs.eval().parameters(), 0.01)
    for start in range(0, 40, 4):
        loss = theirs(**their_rows(tokenizer, [row["messages"] for row in rows[start : start + 4]])).loss
        optimizer.zero_grad(), loss.backward(), optimizer.step(), losses.append(loss.item())
    assert job.json("history")["loss"] == pytest.approx(losses, abs=1e-4)
    assert logit_gap(job.model(), theirs, np.random.RandomState(0).randint(0, 264, (2, 32))) < 1e-3


@pytest.mark.parametrize("lora", [True, False])
@pytest.mark.ci_takes(1, rotating=True)
def test_dpo_has_trl_s_loss(project, lora):
    theirs = write_family("llama")
    write_tokenizer("tiny", template=None, pad_token="<|turn|>")
    rows = [{"prompt": f"q{at}", "chosen": "yes" * (1 + at % 3), "rejected": f"no {at}"} for at in range(24)]
    write_rows("pairs.jsonl", rows)
    text = spec(
        'input pair = preference(prompt="prompt", chosen="chosen", rejected="rejected", length=24, tokenizer="tiny")',
        dataset=f'source = table("pairs.jsonl"); batch = 4; {SAME_ORDER}',
        model=f'language_model("tiny"{", lora=2" * lora})',
        train="length = 6 steps; optimizer = SGD(0.02); loss = dpo(beta=0.2)",
        log="every = 1 step",
    )
    job = project(text).train()
    quiet = {"use_cpu": True, "bf16": False, "report_to": [], "save_strategy": "no", "gradient_checkpointing": False}
    steps = {
        "max_steps": 6,
        "per_device_train_batch_size": 4,
        "logging_steps": 1,
        "train_sampling_strategy": "sequential",
    }
    plain = {"optim": "sgd", "learning_rate": 0.02, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    trainer = trl.DPOTrainer(
        adapted_as_we_begin(job, theirs) if lora else theirs,
        None if lora else their_model("tiny"),
        trl.DPOConfig("theirs", beta=0.2, **quiet, **steps, **plain),
        train_dataset=datasets.Dataset.from_list([row | {"prompt": row["prompt"] + "\n"} for row in rows]),
        processing_class=transformers.AutoTokenizer.from_pretrained("tiny"),
    )
    trainer.train()
    losses = [row["loss"] for row in trainer.state.log_history if "loss" in row]
    assert job.json("history")["loss"] == pytest.approx(losses, abs=1e-4) and losses[-1] < 0.68


@pytest.mark.full
@pytest.mark.parametrize("name", [DISTIL, SMOL])
def test_real_models_answer_as_transformers_does_from_their_export(project, hub, name):
    write_rows("chats.jsonl", made_up_chats(8))
    text = chat_spec(length=48, save='export = ["transformers"]').replace('"tiny"', f'"hf://{name}"')
    job = project(text).train()
    chats = [
        chat("Name three rivers."),
        chat("What is the capital of France, and how many people live there?"),
        chat("Hi"),
    ]
    write_rows("new.jsonl", [{"messages": own} for own in chats])
    job.infer("--input", "new.jsonl", "--output", "answers.jsonl", "--length", 24)
    tokenizer = transformers.AutoTokenizer.from_pretrained("runs/job/transformers")
    wanted = their_answers(their_model("runs/job/transformers"), tokenizer, chats, 24)
    assert [json.loads(line)["next"] for line in Path("answers.jsonl").read_text().splitlines()] == wanted
    assert job.infer_script.load().generate(chats[:1], length=24) == wanted[:1]


@pytest.mark.full
def test_the_guide_to_tuning(project, hub, cli):
    page = ROOT / "docs/guides/tuning.md"
    write_rows("chats.jsonl", [{"messages": chat(f"Who teaches EECS {at}?", f"SELECT {at};")} for at in range(40)])
    job = project(saved_specs(page)["tuned.tpuspec"], "tuned")
    assert "[[SELECT" in cli("audit", "tuned.tpuspec")
    [ours] = job.train().infer_script.load().generate("Who teaches EECS 281?", length=8)
    with contextlib.redirect_stdout(theirs := io.StringIO()):
        exec(*blocks("python3", [page]))
    assert ours and theirs.getvalue().startswith(ours)
