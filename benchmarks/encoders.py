"""Tags and pairs of texts with MiniLM, beside transformers' Trainer. They need `make .venv-hub/.installed .venv-oracle/.installed`."""

import contextlib
import importlib
import io
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .measure import ROOT, built, example, process

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_TAGGING_SEEDS = (0, 1)  # entity F1 moves by a point or two with the seed
Rows = list[dict[str, Any]]


def _library(name: str) -> Any:
    return importlib.import_module(name)


def _rows(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _our_predictions(name: str, folder: Path, seed: int = 0) -> Rows:
    python = os.path.abspath(Path(os.environ.get("HUB", ROOT / ".venv-hub"), "bin/python"))
    train = built(f"{name}_{seed}", example(name, f'param folder = "{folder}";seed = {seed}'))
    process(python, train)
    process(python, train.with_name("infer.py"), "--input", folder / "test.jsonl", "--output", f"{seed}.jsonl")
    return _rows(Path(f"{seed}.jsonl"))


def _their_logits(kind: str, classes: int, rate: float, epochs: int, training: Rows, test: Rows, seed: int = 0) -> Any:
    """With Trainer's defaults, which the two specs restate."""
    transformers, name = _library("transformers"), f"AutoModelFor{kind}Classification"
    transformers.set_seed(seed)
    padder = (
        transformers.DataCollatorForTokenClassification if kind == "Token" else transformers.DataCollatorWithPadding
    )
    settings = {"learning_rate": rate, "num_train_epochs": epochs, "per_device_train_batch_size": 32}
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}
    trainer = transformers.Trainer(
        getattr(transformers, name).from_pretrained(_MINILM, num_labels=classes),
        transformers.TrainingArguments("theirs", use_cpu=True, seed=seed, **settings | quiet),
        padder(transformers.AutoTokenizer.from_pretrained(_MINILM)),
        train_dataset=training,
    )
    with contextlib.redirect_stdout(sys.stderr):
        trainer.train()
    with contextlib.redirect_stdout(io.StringIO()):
        return trainer.predict(test).predictions


def _entities(tag_lists: list[list[str]]) -> set[tuple[int, int, int, str]]:
    """As CoNLL's scorer finds them."""
    found = set()
    for row, tags in enumerate(tag_lists):
        for kind in {tag[2:] for tag in tags} - {""}:
            letters = "".join(tag[0] if tag[2:] == kind else "O" for tag in tags)
            found |= {(row, *match.span(), kind) for match in re.finditer("[BI]I*", letters)}
    return found


def entity_scores() -> None:
    folder = Path(os.environ["TPUGEN_DATA"], "wnut17")
    training, test = _rows(folder / "train.jsonl"), _rows(folder / "test.jsonl")
    classes = sorted({tag for row in training for tag in row["tags"]})
    tokenizer = _library("transformers").AutoTokenizer.from_pretrained(_MINILM)

    def encoded(row: dict[str, Any], length: int) -> dict[str, Any]:
        tokens = tokenizer(row["tokens"], is_split_into_words=True, truncation=True, max_length=length)
        words = tokens.word_ids()
        firsts = {words.index(word): word for word in set(words) - {None}}
        labels = [classes.index(row["tags"][firsts[at]]) if at in firsts else -100 for at in range(len(words))]
        return {**tokens, "labels": labels}

    def tags_of(row: dict[str, Any], logits: np.ndarray) -> list[str]:
        words = tokenizer(row["tokens"], is_split_into_words=True, truncation=True, max_length=512).word_ids()
        return [classes[logits[words.index(at)].argmax()] if at in words else "O" for at in range(len(row["tags"]))]

    def show(whose: str, tag_lists: list[list[str]]) -> None:
        found, wanted = _entities(tag_lists), _entities([row["tags"] for row in test])
        print(
            f"| wnut17 | {whose} | entity F1 {2 * len(found & wanted) / (len(found) + len(wanted)):.3f} | | |",
            flush=True,
        )

    given = [encoded(row, 64) for row in training], [encoded(row, 512) for row in test]
    for seed in _TAGGING_SEEDS:
        show(f"tpugen, seed {seed}", [row["kinds"] for row in _our_predictions("entities", folder, seed)])
        logits = _their_logits("Token", len(classes), 3e-4, 3, *given, seed)
        show(f"Trainer, seed {seed}", list(map(tags_of, test, logits)))


def pair_scores() -> None:
    folder, classes = Path(os.environ["TPUGEN_DATA"], "snli_cad"), ["contradiction", "entailment", "neutral"]
    training, test = _rows(folder / "train.jsonl"), _rows(folder / "test.jsonl")
    tokenizer = _library("transformers").AutoTokenizer.from_pretrained(_MINILM)

    def encoded(row: dict[str, Any]) -> dict[str, Any]:
        tokens = tokenizer(row["sentence1"], row["sentence2"], truncation=True, max_length=40)
        return {**tokens, "label": classes.index(row["gold_label"])}

    def show(whose: str, found: list[str]) -> None:
        accuracy = np.mean(np.equal(found, [row["gold_label"] for row in test]))
        print(f"| snli_cad | {whose} | accuracy {accuracy:.3f} | | |", flush=True)

    show("tpugen", [row["relation"] for row in _our_predictions("entailment", folder)])
    logits = _their_logits("Sequence", 3, 1e-4, 2, list(map(encoded, training)), list(map(encoded, test)))
    show("Trainer", [classes[at] for at in logits.argmax(1)])
