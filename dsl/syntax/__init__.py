"""From the bytes of a spec to its tree, and back to canonical text."""
