"""A tiny tokenizer, tiny models and made-up chats, for the tests of language models."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.specs import spec
from tpugen.templates.runtime.language_models.architecture import architecture_of

SPECIALS = ["<|start|>", "<|turn|>", "<|done|>", "<|end|>"]
START, TURN, DONE, END = range(4)
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|turn|>{{ message.role[0] }}:{{ message.content }}<|done|>\n\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>a:{% endif %}"
)
SIZES = {"vocab_size": 264, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
LLAMA = {"model_type": "llama", "max_position_embeddings": 128, "tie_word_embeddings": True, **SIZES, **HEADS}


def byte_letters():
    """Byte-level tokenizers write a byte that does not print as a letter from U+0100 on."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in shown]
    return [chr(byte if byte in shown else 256 + others.index(byte)) for byte in range(256)]


def write_tokenizer(folder, template=TEMPLATE, specials=SPECIALS, **settings):
    """Each byte is a token, whose id is its value after the special ones. It starts a text with the first of those."""
    (folder := Path(folder)).mkdir(exist_ok=True)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    first, text = {"SpecialToken": {"id": specials[0], "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    described = {
        "version": "1.0",
        "added_tokens": [{"id": id, "content": name, **flags} for id, name in enumerate(specials)],
        "normalizer": None,
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, text],
            "pair": [first, text, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {specials[0]: {"id": specials[0], "ids": [0], "tokens": [specials[0]]}},
        },
        "model": {
            "type": "BPE",
            "vocab": {own: id for id, own in enumerate([*specials, *byte_letters()])},
            "merges": [],
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(described))
    named = {"bos_token": specials[0], "eos_token": specials[-1], "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(named | {"chat_template": template} | settings))
    return folder


def ids_of(*parts):
    """Of special tokens' ids and texts."""
    return [id for part in parts for id in ([part] if isinstance(part, int) else [4 + own for own in part.encode()])]


def write_model(folder="tiny", seed=0, template=TEMPLATE, **config):
    folder, config, dice = write_tokenizer(folder, template), LLAMA | config, np.random.RandomState(seed)
    (folder / "config.json").write_text(json.dumps(config))
    shapes = architecture_of(config, "tiny").shapes()
    weights = {name: dice.normal("norm" in name, 0.2, shape).astype("float32") for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return weights


def chat(*contents):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(contents)]


def made_up_chats(count, seed=0):
    """Each answer repeats its question's letter, for a length that varies."""
    dice = np.random.RandomState(seed)
    letters, lengths = dice.choice(list("abcd"), count), dice.randint(1, 6, count)
    return [
        {"messages": chat(f"{own}{at}", str(own) * int(size))}
        for at, (own, size) in enumerate(zip(letters, lengths, strict=True))
    ]


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def chat_spec(options="", batch=4, model='language_model("tiny", lora=2)', dataset="", length=32, **sections):
    fields = (
        f'input talk = chat("messages", length={length}, tokenizer="tiny"{options}); output next = next_token(talk)'
    )
    dataset = f'source = table("chats.jsonl"); batch = {batch}; {dataset}'
    return spec(fields, dataset=dataset, model=model, **({"train": "length = 2 steps"} | sections))
