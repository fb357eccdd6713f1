"""The spec's own text, as far as the scripts carry it."""

from itertools import takewhile

from ...plan.plan import SourceFile
from .loader import Loader


def opening_comment(text: str) -> tuple[str, ...]:
    lines = (line.strip() for line in text.lstrip().split("\n"))
    return tuple(line.lstrip("#").strip() for line in takewhile(lambda line: line.startswith("#"), lines))


def _as_kept(text: str, path: str) -> str:
    """As written, but for what editors do unasked, which must not change a build."""
    if path.endswith(".py") or (text.endswith("\n") and not {"\t", "\xa0"} & set(text)):
        return text
    from ...syntax.formatter import formatted  # most checks never need it

    tidy = formatted(text, path)
    return tidy if isinstance(tidy, str) else text


def source_files(loader: Loader) -> tuple[SourceFile, ...]:
    return tuple(SourceFile(loader.places[path], _as_kept(text, path)) for path, text in loader.texts.items())
