"""From a spec's files to its Plan, with every mistake that can be found without data."""

from .analyze import Analysis, analyze
from .values.loader import Read

__all__ = ["Analysis", "Read", "analyze"]
