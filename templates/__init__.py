"""Jinja templates for what varies with a spec, and the runtime for what does not."""
