"""Compile a short spec into standalone Keras training and inference scripts."""

from .api import Analysis, SpecError, build, check, diff, explain, format_spec
from .diagnostics import Diagnostic

__all__ = [
    "Analysis",
    "Diagnostic",
    "SpecError",
    "build",
    "check",
    "diff",
    "explain",
    "format_spec",
]
