"""Outputs that point into a text: a tag for each word, and a stretch of it."""
