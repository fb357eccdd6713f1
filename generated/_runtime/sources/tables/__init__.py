"""Reading one table file."""
