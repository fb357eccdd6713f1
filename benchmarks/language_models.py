"""Language models beside trl with peft, and transformers. These rows need `make .venv-oracle/.installed`."""

import contextlib
import importlib
import io
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tpugen.scripts import load

from .measure import add_callback, built, interleaved, report, require_alike, seconds

_RATE, _RANK, _BATCH, _TIMED_STEPS = 1e-3, 8, 4, 3


class _Job(NamedTuple):
    data: str
    model: str
    columns: str
    length: int

    def rows(self, split: str) -> list[list[dict[str, str]]]:
        lines = map(json.loads, self.path(split).read_text().splitlines())
        pairs = (("user", "prompt"), ("assistant", "answer"))
        return [row.get("messages") or [{"role": role, "content": row[key]} for role, key in pairs] for row in lines]

    def path(self, split: str) -> Path:
        return Path(os.environ["TPUGEN_DATA"], self.data, f"{split}.jsonl")


_SQL = _Job("advising_sql", "HuggingFaceTB/SmolLM2-135M-Instruct", '"messages"', 256)
_E2E = _Job("e2e", "distilbert/distilgpt2", 'prompt="prompt", answer="answer"', 160)
_SPEC = """
dataset {{; source = table("{train}"); test = table("{test}"); batch = {batch}; validation_batch = 16; last_batch = "keep"; }}
input talk = chat({job.columns}, length={job.length}, tokenizer="hf://{job.model}", pack=true)
output next = next_token(talk)
model {{; language_model("hf://{job.model}", lora={rank}); }}
train {{; length = {length}; optimizer = AdamW({rate}, weight_decay=0, epsilon=1e-8); schedule = linear(); }}
strategy {{; backend = "jax"; }}
infer {{; report = ["exact_match", "chrf"]; }}
"""


def _library(name: str) -> Any:
    return importlib.import_module(name)


def _scripts(job: _Job, length: str, rate: float = _RATE) -> tuple[Any, Any]:
    paths = {"train": job.path("train"), "test": job.path("test")}
    text = _SPEC.format(job=job, batch=_BATCH, rank=_RANK, rate=rate, length=length, **paths).replace("; ", "\n")
    path = built(job.data, text)
    return load(path), load(path.with_name("infer.py"))


def _their_model(job: _Job) -> tuple[Any, Any]:
    """A model that has no chat template gets the one that tpugen gives it."""
    transformers = _library("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.model, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    bare = "{% for m in messages %}{{ m.content }}{{ eos_token if m.role == 'assistant' else '\n' }}{% endfor %}"
    tokenizer.chat_template = tokenizer.chat_template or bare
    return transformers.AutoModelForCausalLM.from_pretrained(job.model, dtype="float32"), tokenizer


def _their_trainer(job: _Job, train: Any, seed: int, **more: object) -> Any:
    """With the same tokens, and as many chats in a step as our packed rows hold on average."""
    trl, (model, tokenizer), rows = _library("trl"), _their_model(job), []
    for chat in job.rows("train"):
        prompt = tokenizer.apply_chat_template(chat[:-1], add_generation_prompt=True, tokenize=False)
        rows.append({"prompt": prompt, "completion": chat[-1]["content"]})
    examples = train.load_data(fields := train.make_fields())
    size = round(_BATCH * len(rows) / len(fields.as_arrays(examples, ())["talk"]))
    settings = {"learning_rate": _RATE, "max_grad_norm": 0, "num_train_epochs": 1, "per_device_train_batch_size": size}
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}
    tokenizer.padding_side = "right"
    _library("transformers").set_seed(seed)
    return trl.SFTTrainer(
        model,
        trl.SFTConfig(
            "theirs", use_cpu=True, bf16=False, gradient_checkpointing=False, seed=seed, **settings | quiet | more
        ),
        train_dataset=_library("datasets").Dataset.from_list(rows),
        processing_class=tokenizer,
        peft_config=_library("peft").LoraConfig(r=_RANK, target_modules="all-linear", task_type="CAUSAL_LM"),
    )


def _their_answers(model: Any, tokenizer: Any, chats: Sequence[Any], length: int, size: int = 50) -> list[str]:
    found: list[str] = []
    for start in range(0, len(chats), size):
        some = list(chats[start : start + size])
        options = {"padding": True, "tokenizer_kwargs": {"padding_side": "left"}, "return_tensors": "pt"}
        given = tokenizer.apply_chat_template(some, add_generation_prompt=True, **options)
        written = model.eval().generate(
            **given, max_new_tokens=length, do_sample=False, pad_token_id=tokenizer.pad_token_id
        )
        found += tokenizer.batch_decode(written[:, given["input_ids"].shape[1] :], skip_special_tokens=True)
    return found


def _our_pace(train: Any) -> Callable[[], float]:
    """An average step's scored tokens over the time of a step after the first, which compiles."""
    ends: list[float] = []
    hook = _library("keras").callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter())
    )
    examples = train.load_data(fields := train.make_fields())
    targets = fields.as_arrays(examples, ())["next"]
    add_callback(train, hook)

    def pace() -> float:
        with contextlib.redirect_stdout(io.StringIO()):
            train.main(["--fresh"])
        return float(np.sum(targets >= 0) / len(targets) * _BATCH * _TIMED_STEPS / (ends[-1] - ends[-1 - _TIMED_STEPS]))

    return pace


def _their_pace(job: _Job, train: Any) -> Callable[[], float]:
    def pace() -> float:
        ends: list[float] = []
        trainer = _their_trainer(job, train, 0, max_steps=1 + _TIMED_STEPS)
        hook = {"on_step_end": lambda *_, **__: ends.append(time.perf_counter())}
        trainer.add_callback(type("Clock", (_library("transformers").TrainerCallback,), hook)())
        with contextlib.redirect_stdout(io.StringIO()):
            trainer.train()
        scored = [int((batch["labels"] >= 0).sum()) for batch in trainer.get_train_dataloader()]
        return float(np.mean(scored) * _TIMED_STEPS / (ends[-1] - ends[0]))

    return pace


def _compare_generation(job: _Job, trained: Any, size: int) -> None:
    (model, tokenizer), chats = _their_model(job), [chat[:-1] for chat in job.rows("test")[:size]]
    ways: dict[str, Callable[[], list[str]]] = {
        "tpugen": lambda: trained.generate(chats, length=32),
        "transformers": lambda: _their_answers(model, tokenizer, chats, 32),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        ours, theirs = (way() for way in ways.values())
        if ours != theirs:
            raise SystemExit(f"The answers differ: {ours} and {theirs}")
        count = sum(len(tokenizer(text)["input_ids"]) for text in ours)

        def pace(way: Callable[[], object]) -> Callable[[], float]:
            return lambda: count / seconds(way)

        found = interleaved({name: pace(way) for name, way in ways.items()}, 3)
    report(f"{job.model}: greedy tokens, {size} at a time", found, [("tpugen", "transformers")], "a second")


def lora_tuning() -> None:
    for job in (_E2E, _SQL):
        train, _ = _scripts(job, f"{1 + _TIMED_STEPS} steps")
        found = interleaved({"tpugen": _our_pace(train), "trl": _their_pace(job, train)}, 3)
        report(f"{job.model}: scored tokens of {job.data}, with LoRA", found, [("tpugen", "trl")], "a second")


def generation() -> None:
    """Our adapters stay at 0, so that both write the same. They are computed all the same."""
    for job in (_E2E, _SQL):
        train, infer = _scripts(job, "1 step", rate=1e-30)
        with contextlib.redirect_stdout(io.StringIO()):
            train.main(["--fresh"])
            trained = infer.load()
        for size in (1, 16):
            _compare_generation(job, trained, size)


def _print_scores(job: _Job, whose: str, answers: Sequence[str]) -> None:
    found, wanted = [own.strip() for own in answers], [chat[-1]["content"].strip() for chat in job.rows("test")]
    exact, chrf = np.mean(np.equal(found, wanted)), _library("sacrebleu").corpus_chrf(found, [wanted]).score
    print(f"| {job.data} | {whose} | exact match {exact:.3f} | chrF {chrf:.1f} | |", flush=True)


def _loss_of_scored(model: Any, batch: dict[str, Any], **_: object) -> Any:
    """trl's loss, with logits only where a token is scored. On a CPU its own kernel would take hours more."""
    whole, labels = model.get_base_model(), batch["labels"][:, 1:]
    hidden = whole.base_model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"], use_cache=False)
    logits = whole.lm_head(hidden.last_hidden_state[:, :-1][labels >= 0])
    return _library("torch").nn.functional.cross_entropy(logits, labels[labels >= 0])


def _score_trl(job: _Job, train: Any, seed: int) -> None:
    """With no dropout, as tpugen applies none."""
    chats = [chat[:-1] for chat in job.rows("test")]
    with contextlib.redirect_stdout(io.StringIO()):
        trainer = _their_trainer(job, train, seed)
        _library("trl.trainer.utils").disable_dropout_in_model(trainer.model)
        first = next(iter(trainer.get_train_dataloader()))
        require_alike([own(trainer.model, first).item() for own in (_loss_of_scored, trainer.compute_loss)], 1e-4)
        trainer.compute_loss = _loss_of_scored
        trainer.train()
    answers = _their_answers(trainer.model.merge_and_unload(), trainer.processing_class, chats, job.length)
    _print_scores(job, f"trl, seed {seed}", answers)


def _compare_scores(job: _Job) -> None:
    """One epoch, with settings that were fixed beforehand. trl has two seeds."""
    (train, infer), chats = _scripts(job, "1 epoch"), [chat[:-1] for chat in job.rows("test")]
    with contextlib.redirect_stdout(io.StringIO()):
        train.main(["--fresh"])
        answers = infer.load().generate(chats)
    _print_scores(job, "tpugen", answers)
    _print_scores(job, "untuned", _their_answers(*_their_model(job), chats, job.length))
    for seed in range(2):
        _score_trl(job, train, seed)


def sql_scores() -> None:
    _compare_scores(_SQL)


def e2e_scores() -> None:
    _compare_scores(_E2E)
