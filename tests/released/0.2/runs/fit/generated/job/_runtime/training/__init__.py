"""A run, its loop and its step."""
