"""Reading examples, splitting them, and making batches."""
