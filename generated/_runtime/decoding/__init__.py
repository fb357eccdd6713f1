"""Text as an output: its tokens, the search for the likeliest, and its figures."""
