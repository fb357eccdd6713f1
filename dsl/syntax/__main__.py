"""Rewrites tables.json from grammar.lark."""

from .grammar import write_tables

if __name__ == "__main__":
    write_tables()
