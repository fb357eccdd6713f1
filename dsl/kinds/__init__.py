"""A module for each kind of field: its word, its checks, its shape, and its call in a script."""

from ..plan.fields import PARTS
from . import (
    array,
    audio,
    boxes,
    category,
    chat,
    date,
    future,
    image,
    label,
    labels,
    mask,
    next_token,
    noise,
    number,
    numbers,
    one_hot,
    parts,
    past,
    span,
    tags,
    text,
)
from .base import Kind

KINDS: dict[str, Kind] = {
    "numbers": numbers.Numbers(),
    "category": category.Category(),
    "one_hot": one_hot.OneHot(),
    "date": date.Date(),
    "image": image.Image(),
    "array": array.Array(),
    "text": text.Text(),
    "chat": chat.Chat(),
    "preference": chat.Preference(),
    "audio": audio.Audio(),
    "past": past.Past(),
    "known": past.Known(),
    "noise": noise.Noise(),
    "future": future.Future(),
    "mask": mask.Mask(),
    "next_token": next_token.NextToken(),
    "label": label.Label(),
    "labels": labels.Labels(),
    "number": number.Number(),
    "tags": tags.Tags(),
    "span": span.Span(),
    "boxes": boxes.Boxes(),
    **dict.fromkeys(PARTS, parts.Part()),
}


def words_for(role: str) -> list[str]:
    return [name for name, kind in KINDS.items() if role in kind.word.kind.split()]
