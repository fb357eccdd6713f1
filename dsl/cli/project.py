"""Where the specs and the output are: `[tool.tpugen]`, and the paths on the command line."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..plan.plan import RUNTIME_FORMS
from .messages import Unusable

ENDING = ".tpuspec"


class Config(NamedTuple):
    specs: str = "specs"
    out: str = "generated"
    line_length: int = 88
    runtime: str = "copy"


def _nearest(start: Path, *markers: str) -> Path | None:
    return next((each for each in (start, *start.parents) if any((each / name).exists() for name in markers)), None)


def load_config() -> Config:
    """From the nearest pyproject.toml. Its folders are relative to that file."""
    folder = _nearest(Path.cwd(), "pyproject.toml")
    if folder is None:
        return Config()
    import tomllib

    path = folder / "pyproject.toml"
    try:
        table: Any = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("tpugen")
        stated = {key.replace("-", "_"): value for key, value in (table or {}).items()}
    except (ValueError, AttributeError) as error:
        raise Unusable(f"{path}: {error}") from None
    for key, value in stated.items():
        if key not in Config._fields:
            raise Unusable(f"{path}: [tool.tpugen] has no setting {key!r}; it has specs, out, line-length and runtime")
        if type(value) is not type(Config._field_defaults[key]) or (key == "line_length" and not 40 <= value <= 320):
            raise Unusable(
                f"{path}: {key.replace('_', '-')} must be {'a number from 40 to 320' if key == 'line_length' else 'a string'}"
            )
    config = Config(**stated)
    if config.runtime not in RUNTIME_FORMS:
        raise Unusable(f"{path}: runtime must be one of {', '.join(RUNTIME_FORMS)}, not {config.runtime!r}")
    if table is None:
        return config
    return config._replace(specs=os.path.relpath(folder / config.specs), out=os.path.relpath(folder / config.out))


def _is_source(file: Path, folder: Path) -> bool:
    """Not hidden, and not the copy that a run keeps."""
    parts = file.relative_to(folder).parts
    return not any(part.startswith(".") or part == "spec-copy" for part in parts)


def find_specs(paths: Sequence[str]) -> list[str]:
    found: dict[str, str] = {}
    for path in paths or [load_config().specs]:
        if not os.path.exists(path):
            hint = "" if paths else "; name a spec, or start one with `tpugen init`"
            raise Unusable(f"{path} does not exist{hint}")
        files = [path]
        if os.path.isdir(path):
            files = [str(file) for file in sorted(Path(path).rglob(f"*{ENDING}")) if _is_source(file, Path(path))]
        for file in files:
            found.setdefault(os.path.abspath(file), os.path.normpath(file))
    return list(found.values())


def origin_of(spec: str) -> str:
    """The spec's path as headers give it: the same on every machine, wherever the output goes."""
    path = Path(os.path.abspath(spec))
    root = _nearest(path.parent, "pyproject.toml", ".git") or Path.cwd()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
