"""What may be typed next. It reads only the text before the cursor, so half a line is enough."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..catalog import arguments, signatures
from ..catalog.expects import Expects, one_of
from ..catalog.ops import op_names
from ..kinds import words_for
from ..language.sections import SECTIONS
from ..language.words import TENSOR_WORDS, WORDS, words_of

_TOKEN = re.compile(r"""#[^\n]*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|\w+|[=!<>]=|\S|\n""")
_CLASS_KINDS = {
    "optimizer": "optimizer",
    "loss": "loss",
    "metrics": "metric",
    "report": "metric",
    "callbacks": "callback",
    "layer": "layer",
}


class Suggestion(NamedTuple):
    label: str
    kind: str  # "class", "argument", "choice" or "word"
    text: str
    detail: str = ""


@dataclass
class _Frame:
    """An open bracket or body."""

    opener: str
    owner: str  # the name that is called, or the body's first word
    key: str = ""  # the argument or setting being given
    position: int = 0


def _frames(tokens: list[str]) -> list[_Frame]:
    frames = [_Frame("body", "")]
    line: list[str] = []
    for token in tokens:
        top = frames[-1]
        if token in "([{":
            is_body = token == "{" and top.opener == "body" and not top.key and line != ["return"]
            frames.append(
                _Frame("body", line[0] if line else "")
                if is_body
                else _Frame(token, line[-1] if line and token == "(" else "")
            )
            line = []
        elif token in ")]}" and len(frames) > 1:
            frames.pop()
        elif token == "=" and line:
            top.key = line[-1]
        elif token == ("\n" if top.opener == "body" else ","):
            top.key, top.position, line = "", top.position + 1, []
        elif token != "\n" and not token.startswith("#"):
            line.append(token)
    return frames


def _classes(*kinds: str) -> list[Suggestion]:
    entries = ((name, signatures.lookup(name, kinds[0])) for name in signatures.names(*kinds))  # type: ignore[arg-type]
    return [Suggestion(name, "class", name, entry.summary if entry else "") for name, entry in entries]


def _words(names: Iterable[str]) -> list[Suggestion]:
    return [Suggestion(name, "word", name, WORDS[name].summary if name in WORDS else "") for name in names]


def _values(expects: Expects, key: str, in_string: bool) -> list[Suggestion]:
    found = [Suggestion(each, "choice", each if in_string else f'"{each}"') for each in expects.choices]
    if in_string:
        return found
    kind = _CLASS_KINDS.get(key) or arguments.object_kind(key)
    found += _words(name for name in WORDS if f"`{name}(" in expects.words) + _words(
        ["true", "false"] * expects.accepts(True)
    )
    return found + (_classes(kind) if kind else [])


def _in_call(frame: _Frame, in_string: bool) -> list[Suggestion]:
    entry = signatures.lookup(frame.owner)
    if frame.owner in WORDS:
        slots = {name: slot.expects for name, slot in WORDS[frame.owner].slots.items()}
    else:
        slots = {each.name: arguments.expects(entry, each.name) for each in entry.parameters} if entry else {}
    if frame.owner == "preprocess_input":
        slots["application"] = one_of(*signatures.names("application"))
    key = frame.key or next(iter(list(slots)[frame.position :]), "")
    values = _values(slots[key], key, in_string) if key in slots else []
    return (
        values
        if frame.key or in_string
        else [Suggestion(name, "argument", f"{name}=", each.words) for name, each in slots.items()] + values
    )


def suggestions(before: str, whole: str) -> list[Suggestion]:
    tokens = _TOKEN.findall(before)
    last = tokens[-1] if tokens and before.endswith(tokens[-1]) else ""
    if last.startswith("#"):
        return []
    in_string = last[:1] in ("'", '"') and (len(last) == 1 or last[-1] != last[0])
    frames = _frames(tokens)
    frame = next(each for each in reversed(frames) if each.opener == "body" or each.owner)
    constants = [] if in_string else _words([*re.findall(r"^\s*(?:let|param)\s+(\w+)", whole, re.MULTILINE), "classes"])
    line = before.rpartition("\n")[2]
    if not in_string and re.search(r"[^\W\d]\w*\.\w*$", line):
        return _words(
            op_names() if re.search(r"\bops\.\w*$", line) else ["size", "mask", "shape", "previous", "segments"]
        )
    inputs = [] if in_string else _words(re.findall(r"^\s*input\s+(\w+)", whole, re.MULTILINE))
    if frame.opener != "body" and any(each.owner in ("model", "objective") for each in frames):
        constants += inputs
    if len(frames) == 1 and (role := re.match(r"\s*(input|output)\s+\w+\s*=", line)):
        return _words(words_for(role[1]))
    if frame.opener != "body":
        return _in_call(frame, in_string) + constants
    section = frames[1].owner if len(frames) > 1 and frames[1].opener == "body" else ""
    if section in ("model", "block", "shared", "objective"):
        blocks = re.findall(r"^\s*(?:block|shared)\s+(\w+)", whole, re.MULTILINE)
        words = _words([*blocks, *words_of("layer"), *TENSOR_WORDS, "ops", "python", "repeat", "for", "if", "return"])
        classes = _classes("loss") if section == "objective" else _classes("layer", "application")
        return classes + words + inputs * (section in ("model", "objective"))
    if section == "augment":
        return _words([*words_of("augmentation"), "python"])
    settings = SECTIONS.get(section, {})
    if frame.key:
        return (_values(settings[frame.key].expects, frame.key, in_string) if frame.key in settings else []) + constants
    found = [Suggestion(name, "argument", f"{name} = ", slot.expects.words) for name, slot in settings.items()]
    return (
        found
        if section
        else found
        + _words(
            [
                *filter(None, SECTIONS),
                "input",
                "output",
                "let",
                "param",
                "block",
                "shared",
                "objective",
                "import",
                "extends",
            ]
        )
    )
