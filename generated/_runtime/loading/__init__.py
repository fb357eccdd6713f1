"""From a source's rows to examples, splits and batches."""
