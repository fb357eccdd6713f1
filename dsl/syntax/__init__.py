"""From the bytes of a spec to its tree, and back to canonical text."""

from .encoding import decode
from .parser import parse

__all__ = ["decode", "parse"]
