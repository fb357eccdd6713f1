"""Reading a spec's files, and evaluating its expressions and settings."""
