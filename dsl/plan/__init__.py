"""The frozen, typed result of analysis."""
