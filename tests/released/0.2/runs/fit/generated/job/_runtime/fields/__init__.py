"""What a model takes and gives. A field learns, encodes, checks and decodes."""
