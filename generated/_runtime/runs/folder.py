"""Who may use a run folder, and whether what is in it may be continued."""

import contextlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import ScriptError, one_line
from ..io.files import (
    PARTIAL_FILE,
    is_local,
    list_folder,
    make_folder,
    move_path,
    path_exists,
    reaching,
    remove_path,
)
from ..io.ledger import free_path, ledger_of
from .record import Record, Spec, read_record, write_record

SPEC_FOLDER = "spec-copy"


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """The system drops the lock when the process dies. A bucket can't be locked."""
    make_folder(folder)
    with contextlib.ExitStack() as cleanup:
        if os.name == "posix" and "://" not in folder:
            import fcntl

            cleanup.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ScriptError(f"Another run is using {folder}.") from None
        yield


def folds_in(folder: str) -> list[str]:
    names = list_folder(folder) if path_exists(folder) else []
    homes = (os.path.join(folder, name) for name in names if name.startswith("fold-"))
    return [home for home in homes if path_exists(os.path.join(home, "run.json"))]


def move_aside(folder: str) -> None:
    if Path.cwd().is_relative_to(Path(folder).resolve()):
        raise ScriptError(f"--fresh can't move {folder}: the script runs inside it.")
    move_path(folder, aside := free_path(f"{folder.rstrip('/')}.old"))
    print(f"Moved the old run to {aside}.")


def move_dead_run(folder: str) -> None:
    """What a run left that can't be resumed is no part of the one that starts again."""
    entries = ledger_of(folder).entries()
    own = {key.partition("/")[0] for key in entries} | {"checkpoints", "tensorboard"}
    home = os.path.abspath(folder) if is_local(folder) else folder.rstrip("/")
    with reaching(aside := free_path(f"{home}.old"), "write"):
        make_folder(aside)
    write_record(aside, read_record(folder))
    for name in sorted(own.intersection(list_folder(folder))):
        move_path(os.path.join(folder, name), os.path.join(aside, name))
    print(f"The earlier run can't be resumed, so its files are now in {aside}.")


@contextlib.contextmanager
def claimed(folder: str | None, fresh: bool, size: int) -> Iterator[str]:
    """Claim a folder with room for `size` bytes; None is a temporary one."""
    with contextlib.ExitStack() as cleanup:
        folder = folder or cleanup.enter_context(tempfile.TemporaryDirectory())
        try:
            cleanup.enter_context(locked(folder))
            if folds_in(folder) and not path_exists(os.path.join(folder, "run.json")):
                raise ScriptError(
                    f"{folder} holds folds: move it, or choose another --out."
                )
            if fresh and path_exists(os.path.join(folder, "run.json")):
                move_aside(folder)
                cleanup.enter_context(locked(folder))
            for name in filter(PARTIAL_FILE.fullmatch, list_folder(folder)):
                remove_path(os.path.join(folder, name))
            has_room = not is_local(folder) or shutil.disk_usage(folder).free >= size
        except OSError as error:
            raise ScriptError(f"Could not use {folder}: {one_line(error)}") from error
        if not has_room:
            raise ScriptError(
                f"The disk of {folder} is full: a run needs {size / 1e6:.1f} MB."
            )
        yield folder


def require_same(folder: str, old: dict[str, object], new: dict[str, object]) -> None:
    """Compare two fingerprints."""
    if changed := ", ".join(key for key in old | new if old.get(key) != new.get(key)):
        raise ScriptError(
            f"The run in {folder} can't go on, as this has changed: {changed}. Pass "
            "--fresh to move it aside, and --init-from FILE to start from its weights."
        )


def require_same_contents(
    folder: str, old: Record, new: Record, trusts_shards: bool
) -> None:
    """Image files count by name in the fingerprint, but may have been replaced."""
    before, now = (record.get("data", {}).get("contents") for record in (old, new))
    is_same = before in (None, now)
    for key in ("mean", "deviation"):  # all that the first release's runs know of them
        was, found = (record.get("learned", {}).get(key, []) for record in (old, new))
        if was and len(was) == len(found):
            is_same &= np.allclose(was, found, rtol=1e-9)
    shards = (record.get("data", {}).get("shards", []) for record in (old, new))
    for was, found in zip(*shards, strict=False):
        is_recounted = (
            None not in (was["rows"], found["rows"]) and was["rows"] != found["rows"]
        )
        if not is_same or is_recounted:
            require_same(folder, {}, {"the shards": True})
        if was["stamps"] != found["stamps"] and not trusts_shards:
            raise ScriptError(
                f"The run in {folder} can't go on, as the shards' hashes or dates have "
                "changed. Pass --trust-shards if they were only copied, or else --fresh."
            )
    if not is_same:
        require_same(folder, {}, {"the images": now or True})


def require_same_start(folder: str, old: Record, new: Record) -> None:
    """A run goes on with no `--init-from`, or with the one that it had."""
    given, had = new.pop("init_from"), old.get("init_from")
    if (
        given
        and "init_from" in old
        and given["checksum"] != (had or {}).get("checksum")
    ):
        require_same(folder, {}, {"--init-from": given})
    if had and not given:
        print(f"The run in {folder} began from the weights then in {had['path']}.")
    if "init_from" in old:
        new["init_from"] = had


def stored_weights(folder: str) -> list[str]:
    endings = (".keras", ".h5", "checkpoints")
    return [name for name in list_folder(folder) if name.endswith(endings)]


def require_own_run(folder: str, old: Record, new: Record, spec: Spec) -> bool:
    """Whether it holds weights. Stop if they are ones that this run must not overwrite."""
    stored = stored_weights(folder)
    if stored and not old:
        raise ScriptError(
            f"{folder} holds {stored[0]} but no run.json: choose another --out."
        )
    if stored or old.get("finished"):
        require_same(folder, spec.as_today(old["fingerprint"]), new["fingerprint"])
    return bool(stored)


def is_finished(folder: str, old: Record, new: Record, can_extend: bool) -> bool:
    if not old.get("finished"):
        return False
    if old["settings"]["steps"] >= new["settings"]["steps"]:
        return True
    if not can_extend:
        hint = "pass --fresh, or --fresh --init-from FILE"
        finished = f"The run in {folder} is finished"
        raise ScriptError(f"{finished}, with no checkpoint to extend: {hint}.")
    return False


def versions_in_use(spec: Spec) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in spec.libraries:
        if version := getattr(sys.modules.get(name), "__version__", None):
            versions[name] = str(version)
    return versions


def earlier_versions(old: Record, new: Record) -> list[dict[str, str]]:
    """Those under which a resumed run took its earlier steps, where they differ."""
    earlier = list(old.get("earlier_versions", []))
    before = old.get("versions", {})
    if any(new["versions"].get(name) != version for name, version in before.items()):
        earlier.append(before)
    return earlier


def spec_copy(spec: Spec) -> dict[str, str]:
    return {
        f"{SPEC_FOLDER}/{name}": "".join(f"{line}\n" for line in lines)
        for name, lines in spec.files.items()
    }
