"""From a Plan to the text of its files."""
