"""Explains a Plan, and compares two."""
