"""Held-out files must be no part of the training data."""

import itertools
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..account import tell
from ..errors import ScriptError
from ..fields.collection import Fields
from ..io.files import is_folder, is_local, matching


def require_apart(fields: Fields, training: str, held_out: str) -> None:
    """Each is a file, a folder or a glob. A stored run may go on as it began.

    A folder inside the training folder is one of its classes, so that is no slip.
    """

    def places(pattern: str) -> dict[PurePosixPath, str]:
        return {
            PurePosixPath(
                Path(path).resolve().as_posix() if is_local(path) else path
            ): path
            for path in matching(pattern)
        }

    def inside(
        inner: dict[PurePosixPath, str], outer: dict[PurePosixPath, str]
    ) -> Iterator[str]:
        for place, path in inner.items():
            for home in filter(outer.__contains__, (place, *place.parents)):
                if not any(
                    part.startswith(".") for part in place.relative_to(home).parts
                ):
                    yield path

    ours, theirs = places(training), places(held_out)
    for path in itertools.chain(inside(theirs, ours), inside(ours, theirs)):
        problem = f"{path} is held out, but {training} holds it too, so its figures are too good"
        if not (fields.reads_as_stored or is_folder(path)):
            raise ScriptError(f"{problem}: move it, or narrow the path.")
        return tell(f"Warning: {problem}.")
