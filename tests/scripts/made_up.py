"""Makes up the files that a spec reads, from its sources and fields alone."""

import json
import math
import re
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

import tpugen
from tests.scripts.box_files import write_voc
from tests.scripts.datasets import write_folder, write_records, write_table
from tests.scripts.shard_files import encoded, write_shard
from tests.specs import spec
from tpugen.sources.builtin import BUILTINS

WORDS = ["north", "south", "rain", "sun", "early", "late", "train", "boat", "red", "green", "seven", "twelve"]
ENDINGS = {"image": ".png", "mask": ".png", "audio": ".wav", "text": ".txt", "array": ".npy", "label": ".npy"}
FIRST_DAY = datetime(2024, 1, 1)


def stated(word):
    """The arguments of a field's word or of a source."""
    return {name: each.value for name, each in word.arguments}


def class_names(classes):
    if isinstance(classes, int):
        return list(range(classes))
    return [each if isinstance(each, str | int) else each[0] for each in classes]


def in_turn(values, count):
    return [values[row % len(values)] for row in range(count)]


def pictures(dice, count, shape):
    return dice.randint(0, 256, (count, *(shape[:2] if shape[2:] == (1,) else shape)), "uint8")


def cells_of(field, count, dice):
    """A value for each row, for one of the field's columns."""
    said = stated(field.declared)
    match field.declared.word:
        case "numbers" | "past" | "number" | "future":
            return dice.uniform(1, 9, count).round(3)
        case "category" | "one_hot":
            return in_turn(WORDS[:3], count)
        case "date":
            return [(FIRST_DAY + timedelta(days=9 * row)).strftime(said["format"] or "%F") for row in range(count)]
        case "image":
            return pictures(dice, count, said["shape"])
        case "array" if said["dtype"] == "int32":
            return dice.randint(0, 2, (count, *said["shape"]), "int32")
        case "array":
            return dice.rand(count, *said["shape"]).astype("float32")
        case "chat" if said["column"]:
            return [
                json.dumps([{"role": role, "content": dice.choice(WORDS)} for role in ("user", "assistant")])
                for _ in range(count)
            ]
        case "text" if said["by"] == "character" and hasattr(field, "whole"):  # an output, which must fit
            return ["".join(dice.permutation(list("abcdef"))[: said["length"]]) for _ in range(count)]
        case "text" | "chat" | "preference":
            return [" ".join(dice.choice(WORDS, dice.randint(1, 6))) for _ in range(count)]
        case "audio":
            return dice.uniform(-0.5, 0.5, (count, int(said["rate"] * said["seconds"]))).astype("float32")
        case "label" if said["shape"]:
            return dice.randint(0, field.declared.size, (count, *said["shape"]))
        case "label":
            return in_turn(class_names(said["classes"]), count)
        case "labels" if not isinstance(said["column"], str):
            return dice.randint(0, 2, count)
        case "labels":
            names = in_turn(class_names(said["classes"]), count + 1)
            return [f"{first};{second}" for first, second in pairwise(names)]
        case "mask":
            classes = said["classes"]
            is_map = not isinstance(classes, int) and not isinstance(classes[0], str)
            shades = [shade for _, shade in classes] if is_map else range(field.declared.size)
            return np.uint8(shades)[dice.randint(0, len(shades), (count, *field.positions))]
    raise NotImplementedError(field.declared.word)


def column_names(field):
    names = [] if field.declared.word == "next_token" else field.declared.columns
    if patterns := [name for name in names if "*" in name and stated(field.declared).get("count")]:
        names = [name for name in names if name not in patterns]
        names += [patterns[0].replace("*", str(at)) for at in range(stated(field.declared)["count"] - len(names))]
    return names


def pointing_columns(field, columns, dice):
    """Of an output that points into an input, whose cells are made already."""
    said, given = stated(field.declared), columns[field.declared.of.columns[-1]][1]
    if field.word == "span":
        starts = [text.rfind(" ") + 1 for text in given]
        answers = [text[start:] for text, start in zip(given, starts, strict=True)]
        records = [{"answer_start": [start], "text": [own]} for start, own in zip(starts, answers, strict=True)]
        return (
            {said["text"]: records} if said["start"] == said["text"] else {said["start"]: starts, said["text"]: answers}
        )
    names = list(map(str, class_names(said["classes"])))
    if field.word == "tags":
        return {said["column"]: [" ".join(dice.choice(names, len(text.split()))) for text in given]}
    counts, sides = dice.randint(1, min(said["most"], 3) + 1, len(given)), np.tile(given.shape[2:0:-1], 2)
    boxes = [(dice.uniform(0, 0.4, (count, 4)) + np.array([0, 0, 0.6, 0.6])) * sides for count in counts]
    labels = [json.dumps(dice.choice(names, count).tolist()) for count in counts]
    return {said["column"]: [json.dumps(own.tolist()) for own in boxes], said["labels"]: labels}


def made_up_columns(plan, count, seed=0):
    """Each column's field and cells. A column that several fields read is made for the first."""
    dice, columns = np.random.RandomState(seed), {}
    for field in (each for each in plan.fields if each.declared):
        if field.declared.word in ("tags", "span", "boxes"):
            columns |= {name: (field, cells) for name, cells in pointing_columns(field, columns, dice).items()}
        for name in () if field.declared.word in ("tags", "span", "boxes") else column_names(field):
            columns.setdefault(name, (field, cells_of(field, count, dice)))
    return columns


def write_cell(path, field, cell):
    path.parent.mkdir(parents=True, exist_ok=True)
    match field.declared.word:
        case "image" | "mask":
            Image.fromarray(cell).save(path)
        case "audio":
            soundfile.write(path, cell, field.declared["rate"].value, "FLOAT", format="WAV")
        case "text":
            path.write_text(cell)
        case _:
            np.save(path, cell)


def write_rows(path, columns, more, unheaded=None):
    """As a table, with no header if `unheaded` names its columns. What does not fit in a cell goes into a file beside it."""
    path, table = Path(path), dict(more)
    for name, (field, cells) in columns.items():
        if np.ndim(cells[0]) == 0:
            table[name] = cells
            continue
        rows = [f"{path.stem}-{row}" for row in range(len(cells))]
        if keys := re.findall("{(.*?)}", name):
            table |= dict.fromkeys(keys, rows)
            files = [name.format_map(dict.fromkeys(keys, row)) for row in rows]
        else:
            files = table[name] = [f"{name}/{row}{ENDINGS[field.declared.word]}" for row in rows]
        for file, cell in zip(files, cells, strict=True):
            write_cell(path.parent / file, field, cell)
    if unheaded:
        return (
            pd.DataFrame(table).reindex(columns=unheaded).fillna("-").to_csv(path, sep="\t", header=False, index=False)
        )
    if path.suffix == ".parquet":
        return write_shard(path, [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)])
    write_table(path, list(table), zip(*table.values(), strict=True))


def times_of(plan, count):
    """Hours, or plain numbers, that reach past every start and end of the series."""
    limits = [stated(each)[name] for each in plan.dataset.sources for name in ("start", "end") if stated(each)[name]]
    if limits and not isinstance(limits[0], str):
        return list(range(int(min(limits)) - count, int(max(limits)) + count))
    times = list(map(datetime.fromisoformat, limits)) or [FIRST_DAY]
    hours = range(-count, int((max(times) - min(times)) / timedelta(hours=1)) + count)
    layout = stated(plan.dataset.source)["format"] or "%F %R"
    return [(min(times) + timedelta(hours=hour)).strftime(layout) for hour in hours]


def write_named_source(plan, source, count):
    said, columns = stated(source), made_up_columns(plan, count)
    groups = getattr(plan.dataset.validation, "by", None)
    more = {groups: in_turn(range(12), count)} if groups not in (None, "order", *columns) else {}
    more |= {plan.dataset.weights: np.ones(count)} if plan.dataset.weights else {}
    match source.kind:
        case "table":
            write_rows(
                said["path"], columns, more | ({said["id"]: range(count)} if said["id"] else {}), said.get("columns")
            )
        case "shards":
            stored = {
                name: list(map(encoded, cells)) if field.declared.word == "image" else np.asarray(cells).tolist()
                for name, (field, cells) in columns.items()
            }
            rows = [dict(zip(stored, cells, strict=True)) for cells in zip(*stored.values(), strict=True)]
            write_shard(said["glob"].replace("*", "0"), rows)
        case "series":
            steps = sum(stated(field.declared).get("steps", 0) for field in plan.fields if field.declared)
            times = times_of(plan, 4 * steps + count // 2)
            more = {said["time"]: times, said["by"]: ["one"] * len(times)}
            more.pop(None, None)
            write_rows(said["path"], made_up_columns(plan, len(times)), more)
        case "npz":
            np.savez(said["path"], **more, **{name: cells for name, (_, cells) in columns.items()})
        case "folders":
            field, cells = columns["file"]
            labels = columns["label"][1] if "label" in columns else [""] * count
            for row, (label, cell) in enumerate(zip(labels, cells, strict=True)):
                write_cell(Path(said["path"], str(label), f"{row}{ENDINGS[field.declared.word]}"), field, cell)
        case "paired":
            stems = columns.pop("id", (None, range(count)))[1]
            for name, (field, cells) in columns.items():
                for stem, cell in zip(stems, cells, strict=True):
                    write_cell(Path(said[name], f"{stem}{ENDINGS[field.declared.word]}"), field, cell)
        case "voc":
            (_, photos), (_, boxes), (_, labels) = (columns[name] for name in ("image", "boxes", "labels"))
            each = zip(map(Image.fromarray, photos), map(json.loads, boxes), map(json.loads, labels), strict=True)
            write_voc(said["folder"], list(each), said["split"])
        case "text_file":
            words = np.random.RandomState(0).choice(WORDS, 4 * count * plan.inputs[0].shape[0])
            Path(said["path"]).write_text(" ".join(words))
        case kind:
            raise NotImplementedError(kind)


def write_short_source(plan, source, count):
    """For a spec with `task`, whose source says all that it reads."""
    said, dice, dataset = stated(source), np.random.RandomState(0), plan.dataset
    match source.kind:
        case "image_folder":
            names = [f"{label}/{row}.png" for row, label in enumerate(in_turn(dataset.class_names, count))]
            write_folder(said["path"], pictures(dice, count, dataset.shape), names)
        case "tfrecord":
            labels = in_turn(range(dataset.classes) if source.labelled else [None], count)
            images, ids = pictures(dice, count, dataset.shape), map(str, range(count))
            write_records(said["glob"].replace("*", "0"), images, labels, ids)
        case "csv":
            table = {name: dice.uniform(1, 9, count) for name in (*said["numbers"], said["target"])}
            table |= {name: in_turn(values, count) for name, values in said["categories"]} | {said["id"]: range(count)}
            write_table(said["path"], list(table), zip(*table.values(), strict=True))
        case kind:
            raise NotImplementedError(kind)


def write_builtin(source, count):
    """Into the current folder, which TPUGEN_DATA must name."""
    builtin = BUILTINS[name := source["name"].value]
    x, y = pictures(np.random.RandomState(0), count, builtin.shape), np.arange(count) % builtin.classes
    np.savez(name, x_train=x, y_train=y, x_test=x[:8], y_test=y[:8])


def small_batch_spec(path, backend, device="cpu"):
    """And with shards on this disk, in place of a bucket's."""
    dataset = tpugen.check(path).plan.dataset
    batch = min(2, dataset.batch.size.value)
    streamed = [name for name in ("source", "validation", "test") if getattr(getattr(dataset, name), "is_fed", False)]
    local = "".join(f'; {name} = shards("{name}-*.parquet")' for name in streamed)
    # At its own size, XLA's step for a CPU takes more than 10 GB.
    smaller = "; let side = 96" * (Path(path).stem == "cyclegan" and backend == "jax")
    return spec(
        f'extends "{path}"{smaller}',
        dataset=f"batch = {batch}; validation_batch = none{local}",
        model=None,
        train=None,
        strategy=f'device = "{device}"; replicas = 1; backend = "{backend}"',
    )


def on_a_small_batch(path, backend):
    return tpugen.check("small.tpuspec", text=small_batch_spec(path, backend), runtime="copy").plan


def write_data_for(plan, count=40):
    classes = [field.classes or 0 for field in plan.outputs if not field.positions and not plan.dataset.source.is_fed]
    held_out = plan.dataset.validation.fraction.value if hasattr(plan.dataset.validation, "fraction") else 0.5
    count = max([count, *(math.ceil(each / held_out) + each for each in [2, *classes])])
    count *= 10 if plan.is_language_model else 1  # as many fill one packed row
    for source in reversed(plan.dataset.sources):  # a file that is shared ends as the training source has it
        if path := source.get("path"):
            Path(path.value).parent.mkdir(parents=True, exist_ok=True)
        if source.kind == "builtin":
            write_builtin(source, count)
        else:
            (write_named_source if plan.names_fields else write_short_source)(plan, source, count)
