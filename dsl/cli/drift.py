"""How the output folder differs from what the specs give."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, TypeAlias

from ..emit.header import MANIFEST, checksum, origin, read_manifest
from .project import origin_of

RUNTIME = "_runtime"
_ENDINGS = (".py", ".txt", ".ipynb", ".json", ".yaml")
_FOR_ONNX = ("to_onnx.py", "service_predictor.py", "service_app.py", "service_requirements.txt")
_OWN_NAMES = ("train.py", "infer.py", "requirements.txt", "spec.json", "train.ipynb", "sky.yaml", *_FOR_ONNX)
State: TypeAlias = Literal[
    "missing", "stale", "in conflict", "hand-edited", "not generated", "orphaned", "orphaned and hand-edited"
]
_CONFLICT = re.compile(r"^<{7} .*\n((?:.*\n)*?)(?:\|{7}.*\n(?:.*\n)*?)?={7}\n(?:.*\n)*?>{7} .*\n?", re.MULTILINE)


class Drift(NamedTuple):
    path: Path
    state: State
    found: str = ""
    wanted: str = ""

    @property
    def holds_work(self) -> bool:
        """Whether replacing or removing the file would lose something."""
        return self.state not in ("missing", "stale", "in conflict", "orphaned")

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


def _origin(text: str) -> tuple[str, bool] | None:
    """A file that Git could not merge counts as untouched. Both its sides are in their commits."""
    one_side = _CONFLICT.sub(r"\1", text)
    found = origin(one_side)
    return found and (found[0], found[1] or one_side != text)


def _generated_in(folder: Path) -> Iterator[tuple[Path, str, bool]]:
    """Those that a build put there. A copy, under another name or in another folder, is the user's."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    texts = {path: _read(path) for path in paths if path.is_file() and path.suffix in _ENDINGS}
    pending = [path for path in texts if path.name in _OWN_NAMES]
    for path in pending:
        found = _origin(texts.pop(path))
        if found and PurePosixPath(found[0]).stem == folder.name:
            yield path, *found
            pending += [module for module in _modules_of(path) if module in texts and module not in pending]


def _modules_of(script: Path) -> list[Path]:
    """Where the copies of the Python files that it imports would be."""
    names = re.findall(r"^\s*(?:from|import) (\w+(?:(?: as \w+)?, *\w+)*)", text := _read(script), re.MULTILINE)
    names += re.findall(r'own_module\(\s*"(\w+)"', text)
    return [script.with_name(f"{name}.py") for name in dict.fromkeys(re.findall(r"\w+", " ".join(names)))]


def _orphan(path: Path, is_untouched: bool) -> Drift:
    return Drift(path, "orphaned" if is_untouched else "orphaned and hand-edited")


def has_notebook(folder: Path) -> bool:
    return any(path.name == "train.ipynb" for path, _, _ in _generated_in(folder))


def _state(found: str, is_untouched: bool | None) -> State:
    """Of a file that differs from what is wanted. None means that tpugen never wrote it."""
    if is_untouched is None:
        return "not generated"
    return "in conflict" if _CONFLICT.search(found) else "stale" if is_untouched else "hand-edited"


def runtime_drift(folder: Path, files: dict[str, str]) -> Iterator[Drift]:
    """Of the runtime inside `folder`. With no files, all of it is orphaned."""
    manifest = folder / MANIFEST
    listed = read_manifest(_read(manifest)) if manifest.is_file() else {}
    holds_work = False
    for name in [*files, *(name for name in listed if name not in files)]:
        path, wanted = folder / name, files.get(name, "")
        if not path.exists():
            if wanted:
                yield Drift(path, "missing", wanted=wanted)
            continue
        found = _read(path)
        is_untouched = name == MANIFEST or (checksum(found) in listed[name] if name in listed else None)
        if not wanted:
            holds_work |= not is_untouched
            yield _orphan(path, bool(is_untouched))
        elif found != wanted:
            yield Drift(path, _state(found, is_untouched), found, wanted)
    if listed and not files and not holds_work:
        yield _orphan(manifest, True)


def folder_drift(folder: Path, files: dict[str, str]) -> Iterator[Drift]:
    runtime = {name: text for name, text in files.items() if name.startswith(f"{RUNTIME}/")}
    for name, wanted in files.items():
        path = folder / name
        if name in runtime:
            continue
        if not path.exists():
            yield Drift(path, "missing", wanted=wanted)
        elif (found := _read(path)) != wanted:
            stamp = _origin(found)
            yield Drift(path, _state(found, stamp[1] if stamp else None), found, wanted)
    for path, _, is_untouched in _generated_in(folder):
        if path.name not in files:
            yield _orphan(path, is_untouched)
    yield from runtime_drift(folder, runtime)


def _was_in(spec: str, folder: str) -> bool:
    home = origin_of(os.path.join(folder, "_")).removesuffix("_")
    return spec.startswith(home) and bool(home or "/" not in spec or Path(folder).resolve() == Path.cwd())


def orphans(out: Path, names: set[str], folders: Sequence[str]) -> Iterator[Drift]:
    """Output of specs that were in one of these folders, and are no more."""
    for folder in sorted(out.iterdir()) if out.is_dir() else ():
        files = [] if folder.name in names else list(_generated_in(folder))
        found = [
            _orphan(path, is_untouched)
            for path, spec, is_untouched in files
            if any(_was_in(spec, home) for home in folders)
        ]
        yield from found
        is_left_over = bool(folders) and folder.name not in names and not any(folder.glob("*.py"))
        if is_left_over or (found and not any(drift.holds_work for drift in found)):  # an edited script needs it
            yield from runtime_drift(folder, {})


def clear_staged_files(out: Path) -> None:
    """Those that a killed build left. One that is running now keeps its own."""
    for path in out.rglob(".*.tmp"):
        staged = re.fullmatch(r"\.(.+)\.(\d{1,9})\.tmp", path.name)
        if staged and staged[1].endswith(_ENDINGS) and path.is_file() and not _is_running(int(staged[2])):
            path.unlink(missing_ok=True)


def _is_running(process: int) -> bool:
    if os.name != "posix" or process == os.getpid():  # Windows would end the process for asking
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def shared_runtime_is_used(out: Path, changes: Sequence[Drift]) -> bool:
    """Whether a script will still import it once these changes are made."""
    going = {drift.path for drift in changes if not drift.holds_work}
    scripts = [path for name in ("train.py", "infer.py") for path in out.glob(f"*/{name}") if path not in going]
    return any(f'"../{RUNTIME}/' in _read(path) for path in scripts)
