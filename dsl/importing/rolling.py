"""Rolling repeated lines up into `repeat` and `for`. The lines that run stay the same."""

import re
from collections.abc import Sequence

LONGEST_BODY = 48
# A number that is a whole argument, with its name if it has one.
_ARGUMENT = re.compile(r"(?<=[( ])(?:(\w+)=)?(\d[\d.]*(?:e-?\d+)?)(?=[,)])")
_FIRST_NAMES = {"Dense": "units", "Conv": "filters", "LSTM": "units", "GRU": "units", "Dropout": "rate"}


def _outline(line: str) -> str:
    return _ARGUMENT.sub(r"\1=#", line)


def _name_for(line: str, found: re.Match[str]) -> str:
    callee = re.search(r"(\w+)\($", line[: found.start()])
    usual = (name for kind, name in _FIRST_NAMES.items() if callee and kind in callee[1])
    return found[1] or next(usual, "size")


def _loop(turns: Sequence[Sequence[str]], taken: Sequence[str]) -> list[str] | None:
    """Turns that differ only in some numbers. None if too many vary to read well."""
    numbers = [[found[2] for line in turn for found in _ARGUMENT.finditer(line)] for turn in turns]
    columns = iter(zip(*numbers, strict=True))
    names: dict[tuple[str, ...], str] = {}
    body = []
    for line in turns[0]:

        def stated(found: re.Match[str], line: str = line) -> str:
            if len(set(column := next(columns))) == 1:
                return found[0]
            if column not in names:
                name = _name_for(line, found)
                while name in (*taken, *names.values()):
                    name += "_"
                names[column] = name
            return f"{found[1]}=" * bool(found[1]) + names[column]

        body.append(_ARGUMENT.sub(stated, line))
    if len(names) > 3:
        return None
    items = [turn[0] if len(turn) == 1 else f"({', '.join(turn)})" for turn in zip(*names, strict=True)]
    head = f"for {', '.join(names.values())} in [{', '.join(items)}]" if names else f"repeat {len(turns)}"
    return [f"{head} {{", *rolled(body, [*taken, *names.values()]), "}"]


def _best_at(lines: Sequence[str], outlines: Sequence[str], start: int, taken: Sequence[str]) -> tuple[int, list[str]]:
    """How many lines from there on are replaced, and by which."""
    best = 1, [lines[start]]
    for size in range(1, min(LONGEST_BODY, (len(lines) - start) // 2) + 1):
        for compared in (lines, outlines):
            count = 1
            while compared[start + count * size : start + (count + 1) * size] == compared[start : start + size]:
                count += 1
            turns = [lines[start + turn * size : start + (turn + 1) * size] for turn in range(count)]
            if (count - 1) * size > max(best[0] - len(best[1]), 0) + 1 and (loop := _loop(turns, taken)):
                best = count * size, loop
    return best


def rolled(lines: Sequence[str], taken: Sequence[str]) -> list[str]:
    """`taken` has the names that a loop's own may not hide."""
    outlines, found, start = list(map(_outline, lines)), list[str](), 0
    while start < len(lines):
        count, replacement = _best_at(lines, outlines, start, taken)
        found, start = found + replacement, start + count
    return found
