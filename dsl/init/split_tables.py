"""A table, or a folder with one for each split."""

import os
import re

from ..templates.runtime.sources.tables.formats import has_table_ending

_STEMS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev", "test": "test(ing)?"}


def is_of_split(name: str, split: str) -> bool:
    """Whether a word of a file's or a folder's name is that split's, as in instances_val2017.json."""
    return bool(re.search(rf"(?<![a-z])({_STEMS[split]})(?![a-z])", name.lower()))


def by_split(paths: list[str], names: list[str]) -> dict[str, str]:
    """Each split that exactly one of these is named for, and for no other."""
    splits = [[split for split in _STEMS if is_of_split(name, split)] for name in names]
    return {own[0]: path for path, own in zip(paths, splits, strict=True) if len(own) == 1 == splits.count(own)}


def split_tables(path: str) -> dict[str, str]:
    if not os.path.isdir(path):
        return {"train": path} if has_table_ending(path) and os.path.isfile(path) else {}
    names = sorted(name for name in os.listdir(path) if has_table_ending(name) and name[0] not in ".~")
    paths = [f"{path.rstrip('/')}/{name}" for name in names]
    found = by_split(paths, names)
    return found if "train" in found else {"train": paths[0]} if len(paths) == 1 else {}
