"""Write dsl/catalog/signatures.json and ops.json from the installed Keras.

Whatever a file does not hold yet is recorded as new in the installed version. To
rebuild that history, delete the file and run this under each Keras, oldest first.
"""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

CATALOG = Path(__file__).parents[1] / "dsl/catalog"
MODULES = {
    "layer": "layers",
    "application": "applications",
    "optimizer": "optimizers",
    "loss": "losses",
    "metric": "metrics",
    "initializer": "initializers",
    "regularizer": "regularizers",
    "constraint": "constraints",
    "callback": "callbacks",
}
LAYER_KEYWORDS = {"name": None, "dtype": None, "trainable": True, "autocast": True, "activity_regularizer": None}
# What `**kwargs` takes besides, by the name of a class in the inheritance chain.
MORE_KEYWORDS: dict[str, dict[str, Any]] = {
    "BaseConv": {"lora_rank": None, "lora_alpha": None},
    "BaseImagePreprocessingLayer": {"data_format": None},
    "LayerNormalization": {"rms_scaling": False},
    "RNN": {"zero_output_for_mask": False, "unroll": False},
    "LSTM": {"implementation": 2},
    "GRU": {"implementation": 2},
}


def plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"The default {value!r} can't be written in a spec")


def describe(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Each parameter in order; `keywords` are added if the function takes `**kwargs`."""
    found: dict[str, Any] = {}
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            for keyword, default in keywords.items():
                found.setdefault(keyword, {"default": default, "named": True})
        elif name != "self" and each.kind is not each.VAR_POSITIONAL:
            found[name] = {}
            if each.default is not each.empty:
                found[name]["default"] = plain(each.default)
            if each.kind is each.KEYWORD_ONLY:
                found[name]["named"] = True
    return found


def describe_entry(kind: str, thing: Any, aliases: list[str]) -> dict[str, Any]:
    is_class = inspect.isclass(thing)
    keywords = dict(LAYER_KEYWORDS) if kind == "layer" else {}
    for base in thing.__mro__ if is_class else ():
        keywords |= MORE_KEYWORDS.get(base.__name__, {})
    paragraph = (thing.__doc__ or "").strip().split("\n\n")[0]
    entry: dict[str, Any] = {
        "kind": kind,
        "aliases": aliases,
        "summary": " ".join(paragraph.split()).split(". ")[0].rstrip("."),
        "parameters": describe(thing.__init__ if is_class else thing, keywords),
    }
    if kind == "application":
        entry["call"] = {"inputs": {}}
    elif kind == "layer" and hasattr(thing, "call"):
        entry["call"] = describe(thing.call, {})
    if "call" in entry:  # Keras passes it on to whatever needs it
        entry["call"].setdefault("training", {"default": None, "named": True})
    return entry


def extract() -> dict[str, Any]:
    from keras.src import constraints, initializers, regularizers

    entries = {}
    for kind, module_name in MODULES.items():
        module = getattr(keras, module_name)
        exported: dict[Any, list[str]] = {}
        for name in sorted(dir(module)):
            if name[0].isupper():
                exported.setdefault(getattr(module, name), []).append(name)
        for thing, names in exported.items():
            name = thing.__name__ if thing.__name__ in names else names[0]
            aliases = [each for each in names if each != name]
            entries[f"{module_name}.{name}"] = describe_entry(kind, thing, aliases)
    strings = {
        "activation": keras.src.activations.ALL_OBJECTS_DICT,
        "initializer": initializers.ALL_OBJECTS_DICT,
        "regularizer": regularizers.ALL_OBJECTS_DICT,
        "constraint": constraints.ALL_OBJECTS_DICT,
        "loss": keras.src.losses.ALL_OBJECTS_DICT,
        "metric": keras.src.metrics.ALL_OBJECTS_DICT,
        "optimizer": keras.src.optimizers.ALL_OBJECTS_DICT,
    }
    return {
        "entries": entries,
        "strings": {
            kind: {word: {} for word in sorted(table) if word.lower() != kind} for kind, table in strings.items()
        },
    }


def extract_ops() -> dict[str, Any]:
    entries = {}
    for prefix, module in (("", keras.ops), ("image.", keras.ops.image)):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            entries[prefix + name] = {"parameters": describe(function, {})}
    return {"entries": entries}


FILES = {"signatures.json": extract, "ops.json": extract_ops}


def date(new: dict[str, Any], old: dict[str, Any], where: str) -> None:
    """Mark each item of `new` with the version in which it first appeared."""
    version = ".".join(keras.__version__.split(".")[:2])
    for name, item in new.items():
        before = old.get(name, {"since": version})
        if "since" in before:
            item["since"] = before["since"]
        if name not in old:
            continue
        if item.get("default") != before.get("default"):
            print(f"Changed default: {where}{name}: {before} is now {item}")
        for part in ("parameters", "call"):
            date(item.get(part, {}), before.get(part, {}), f"{name}.")
    for name in old.keys() - new.keys():
        print(f"Gone: {where}{name}")


def render(file: str) -> str:
    """The file's text, with one entry a line so that a refresh is easy to review."""
    data = FILES[file]()
    if (CATALOG / file).exists():
        old = json.loads((CATALOG / file).read_text())
        date(data["entries"], old["entries"], "")
        for kind, words in data.get("strings", {}).items():
            date(words, old["strings"][kind], f"{kind} ")
    parts = []
    for part, table in data.items():
        lines = [f'"{name}":{json.dumps(item, separators=(",", ":"))}' for name, item in table.items()]
        parts.append(f'"{part}":{{\n' + ",\n".join(lines) + "\n}")
    return "{" + ",\n".join(parts) + "}\n"


if __name__ == "__main__":
    for file in FILES:
        (CATALOG / file).write_text(render(file))
