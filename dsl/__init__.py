"""Compile a short spec into standalone Keras training and inference scripts."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Analysis", "Diagnostic", "SpecError", "build", "check", "diff", "explain", "format_spec"]

if TYPE_CHECKING:
    from .api import Analysis, SpecError, build, check, diff, explain, format_spec
    from .diagnostics import Diagnostic
else:

    def __getattr__(name: str) -> object:
        """On first use, so that the command can prepare before the compiler loads."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".api", __name__), name)
