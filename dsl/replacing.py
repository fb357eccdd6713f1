"""Writing files whole or not at all."""

import os
from pathlib import Path


def replace_files(texts: dict[Path, str]) -> None:
    """Write all of them beside their places first, so that a full disk harms none."""
    staged = {path.with_name(f".{path.name}.{os.getpid()}.tmp"): path for path in map(Path.resolve, texts)}
    try:
        for (temporary, path), text in zip(staged.items(), texts.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(text.encode())
            if path.exists():
                temporary.chmod(path.stat().st_mode)
        for temporary, path in staged.items():
            temporary.replace(path)
    finally:
        for temporary in filter(Path.exists, staged):
            temporary.unlink()
