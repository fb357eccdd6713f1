"""Specs as they were at a Git revision."""

import errno
import os
import subprocess
from collections.abc import Sequence

from .messages import Unusable
from .project import ENDING


def _git(*arguments: str) -> bytes | None:
    try:
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        raise Unusable("--against needs git, which is not installed") from None
    return None if done.returncode else done.stdout


def _words(output: bytes | None) -> list[str]:
    return [os.fsdecode(each) for each in (output or b"").split(b"\0") if each]


class Revision:
    """Paths are relative to the current folder."""

    def __init__(self, name: str) -> None:
        if _git("rev-parse", "--git-dir") is None:
            raise Unusable("--against works only inside a Git repository")
        found = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if found is None:
            raise Unusable(f"Git has no revision {name!r}; in a shallow clone, fetch it first")
        self._commit = found.decode().strip()

    def read(self, path: str) -> bytes:
        found = _git("cat-file", "blob", f"{self._commit}:./{os.path.relpath(path).replace(os.sep, '/')}")
        if found is None:
            raise FileNotFoundError(errno.ENOENT, "it is not in that revision", path)
        return found

    def specs(self, paths: Sequence[str]) -> list[str]:
        listed = _words(_git("ls-tree", "-r", "-z", "--name-only", self._commit, "--", *paths))
        return [os.path.normpath(each) for each in listed if each.endswith(ENDING)]

    def renames(self) -> dict[str, str]:
        """From each new path to its old one."""
        words = _words(_git("diff", "--name-status", "-z", "-M", "--diff-filter=R", "--relative", self._commit))
        return {os.path.normpath(new): os.path.normpath(old) for old, new in zip(words[1::3], words[2::3], strict=True)}
