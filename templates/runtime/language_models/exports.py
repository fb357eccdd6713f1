"""The exports `transformers` and `peft`."""

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from ..errors import ScriptError
from ..export.listener import ExportListener
from ..fields.tokenizing import with_limit
from ..io.hub_files import HUB
from ..io.ledger import write_folder
from ..io.process_group import PROCESSES
from ..keras_fixes.tensors import IS_JAX, framework
from ..model.borrowed import variables_read_by
from ..model.divided import is_divided, whole_value
from ..training.state import RunState
from .architecture import architecture_of
from .chat import Chat
from .chat_template import bare_template, template_of
from .decoder import TextDecoder, decoder_of
from .lexicon import TEMPLATE_FILE, TOKENIZER_SETTINGS
from .model_files import SafetensorsFiles
from .token_fields import LanguageFields, TokenInput
from .transformer import Transformer

EXPORTED_FILE_BYTES = 2**31  # so much is in memory at a time
COMPARED_TOKENS = 16
LANGUAGE_EXPORT_FILES = {
    "transformers": "transformers/config.json",
    "peft": "peft/adapter_config.json",
}


class ReadWhenNeeded(Mapping[str, np.ndarray]):
    def __init__(self, names: Iterable[str], read: Callable[[str], np.ndarray]) -> None:
        self.names, self.read = dict.fromkeys(names), read

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def save_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8")


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    plain = {name: np.ascontiguousarray(own) for name, own in tensors.items()}
    safetensors.numpy.save_file(plain, path, {"format": "pt"})


def write_tokenizer(folder: Path, text: TokenInput) -> dict[str, object]:
    """Gives the ids of the special tokens. The general class reads tokenizer.json as it is."""
    lexicon = text.lexicon
    stored = with_limit(json.loads(text.learned["tokenizer"]), None)
    (folder / "tokenizer.json").write_text(stored, "utf-8")
    settings = {"pad_token": lexicon.named["eos_token"]} | lexicon.named
    for key, value in lexicon.settings(TOKENIZER_SETTINGS).items():
        if key not in settings and key != "chat_template":
            settings[key] = value
    settings |= {"tokenizer_class": "PreTrainedTokenizerFast", "padding_side": "left"}
    save_json(
        folder / TOKENIZER_SETTINGS, settings | {"clean_up_tokenization_spaces": False}
    )
    template = template_of(lexicon)
    if isinstance(text, Chat) or template != bare_template(lexicon):
        (folder / TEMPLATE_FILE).write_text(template, "utf-8")
    ids = {
        f"{key}_id": (
            lexicon.tokenizer.token_to_id(settings[key]) if settings.get(key) else None
        )
        for key in ("bos_token", "pad_token")
    }
    ids["eos_token_id"] = text.stops if text.stops[1:] else text.stops[0]
    save_json(folder / "generation_config.json", ids | {"do_sample": False})
    return ids


def write_merged(folder: Path, decoder: TextDecoder, ids: Mapping[str, object]) -> None:
    """In float32, as 16 bits would round away much of what an adapter adds."""
    config = json.loads(decoder.origin[decoder.source]["config"])
    kept = {key: own for key, own in config.items() if key != "dtype"}
    # transformers freezes the embedding of a padding token, so the source's choice stands.
    stops = {key: ids[key] for key in ("bos_token_id", "eos_token_id")}
    save_json(folder / "config.json", kept | stops | {"torch_dtype": "float32"})
    groups: dict[int, list[str]] = {}
    total = 0
    for name, shape in decoder.plan.shapes().items():
        groups.setdefault(total // EXPORTED_FILE_BYTES, []).append(name)
        total += 4 * math.prod(shape)
    places: dict[str, str] = {}
    for number, names in enumerate(groups.values(), 1):
        file = f"model-{number:05}-of-{len(groups):05}" if len(groups) > 1 else "model"
        save_tensors(
            folder / f"{file}.safetensors", {n: decoder.merged(n) for n in names}
        )
        places |= dict.fromkeys(names, f"{file}.safetensors")
    if len(groups) > 1:
        listing = {"metadata": {"total_size": total}, "weight_map": places}
        save_json(folder / "model.safetensors.index.json", listing)


def require_same_logits(folder: Path, decoder: TextDecoder, ids: np.ndarray) -> None:
    """Of the files as they were written, and the model with its adapters apart. Accelerators would round."""
    files = SafetensorsFiles("the export", str(folder), "new")
    plan, held = architecture_of(files.config, "the export"), decoder.held.in_use
    written = ReadWhenNeeded(
        plan.shapes(), lambda name: files.read(name, (slice(None),))
    )
    trained = ReadWhenNeeded(
        held, lambda name: np.asarray(whole_value(held[name]), "float32")
    )
    with keras.device(framework.local_devices(backend="cpu")[0] if IS_JAX else "cpu"):
        found, wanted = (
            np.asarray(own.logits(own.hidden(keras.ops.convert_to_tensor(ids))))
            for own in (
                Transformer(plan, written),
                Transformer(decoder.plan, trained, adapter_scale=decoder.adapter_scale),
            )
        )
    if not (gap := np.abs(found - wanted).max()) <= 1e-4 * max(np.abs(wanted).max(), 1):
        raise ScriptError(
            f"The export's logits differ from the model's by {gap:.2g}, so it is not kept."
        )


def write_adapter(folder: Path, decoder: TextDecoder) -> None:
    trained, is_on_hub = decoder.held.trained, decoder.source.startswith(HUB)
    tensors = {
        f"base_model.model.{name}": whole_value(own) for name, own in trained.items()
    }
    save_tensors(folder / "adapter_model.safetensors", tensors)
    layers = sorted({name.split(".")[-3] for name in trained})
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": decoder.source.removeprefix(HUB),
        "revision": decoder.origin[decoder.source]["revision"] if is_on_hub else None,
        "r": decoder.lora,
        "lora_alpha": decoder.lora_alpha,
        "target_modules": list(decoder.lora_targets or layers),
        "fan_in_fan_out": decoder.plan.is_gpt2,
        "inference_mode": True,
    }
    if Path(decoder.source, "run.json").exists():  # which peft knows by its export
        config["base_model_name_or_path"] = f"{decoder.source.rstrip('/')}/transformers"
    save_json(folder / "adapter_config.json", config)


class LanguageExports(ExportListener):
    """Each folder counts once its config is there."""

    marks = LANGUAGE_EXPORT_FILES

    def on_run_begin(self, run: RunState) -> None:
        if (
            isinstance(text := run.fields.input, Chat)
            and not text.template.is_asked_as_written
        ):
            problem = "The chat template's prompt ends in a space or in newlines that are other tokens before an answer"
            advice = "end it with one newline, a colon or a special token, or remove `export`"
            raise ScriptError(
                f"{problem}, so transformers would answer an export badly: {advice}."
            )

    def needs_all_processes(self, run: RunState) -> bool:
        values = (own.value for own in variables_read_by(run.model))
        return PROCESSES.size > 1 and any(map(is_divided, values))

    def write(self, run: RunState, formats: Sequence[str]) -> None:
        assert isinstance(run.fields, LanguageFields)
        decoder, text = decoder_of(run.model), run.fields.text
        for kind in formats:
            with tempfile.TemporaryDirectory() as scratch:
                ids = write_tokenizer(folder := Path(scratch), text)
                if kind == "peft":
                    write_adapter(folder, decoder)
                else:
                    write_merged(folder, decoder, ids)
                    some = np.linspace(
                        0, text.lexicon.size - 1, min(text.length, COMPARED_TOKENS)
                    )
                    require_same_logits(folder, decoder, some.astype("int32")[None])
                write_folder(
                    run.folder, kind, scratch, self.marks[kind].partition("/")[2]
                )
            print(f"Exported {kind}{'; it agrees with the model' * (kind != 'peft')}.")
