"""How the output folder differs from what the specs give."""

import os
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import Literal, NamedTuple

from ..api import origin
from .project import origin_of


class Drift(NamedTuple):
    path: Path
    state: Literal["missing", "stale", "hand-edited", "not generated", "orphaned", "orphaned and hand-edited"]
    found: str = ""
    wanted: str = ""

    @property
    def holds_work(self) -> bool:
        """Whether replacing or removing the file would lose something."""
        return self.state not in ("missing", "stale", "orphaned")

    def patch(self) -> str:
        if not (self.found and self.wanted):
            return ""
        lines = unified_diff(
            self.found.splitlines(),
            self.wanted.splitlines(),
            f"{self.path} (on disk)",
            f"{self.path} (from the spec)",
            lineterm="",
        )
        return "\n".join(lines)


def _read(path: Path) -> str:
    """Git may check files out with CRLF, which is no edit."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def _generated_in(folder: Path) -> Iterator[tuple[Path, str, bool]]:
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.is_file() and path.suffix in (".py", ".txt", ".ipynb") and (found := origin(_read(path))):
            yield path, *found


def _orphan(path: Path, is_untouched: bool) -> Drift:
    return Drift(path, "orphaned" if is_untouched else "orphaned and hand-edited")


def has_notebook(folder: Path) -> bool:
    return any(path.name == "train.ipynb" for path, _, _ in _generated_in(folder))


def folder_drift(folder: Path, files: dict[str, str]) -> Iterator[Drift]:
    for name, wanted in files.items():
        path = folder / name
        if not path.exists():
            yield Drift(path, "missing", wanted=wanted)
        elif (found := _read(path)) != wanted:
            stamp = origin(found)
            yield Drift(
                path, "not generated" if stamp is None else "stale" if stamp[1] else "hand-edited", found, wanted
            )
    yield from (
        _orphan(path, is_untouched) for path, _, is_untouched in _generated_in(folder) if path.name not in files
    )


def orphans(out: Path, names: set[str], folders: Sequence[str]) -> Iterator[Drift]:
    """Output of specs that were in one of these folders, and are no more."""
    homes = tuple(origin_of(os.path.join(each, "_")).removesuffix("_") for each in folders)
    for folder in sorted(out.iterdir()) if out.is_dir() else ():
        for path, spec, is_untouched in (_generated_in(folder) if folder.name not in names else ()):
            if any(
                spec.startswith(home) and (home or "/" not in spec or Path(each).resolve() == Path.cwd())
                for home, each in zip(homes, folders, strict=True)
            ):
                yield _orphan(path, is_untouched)
