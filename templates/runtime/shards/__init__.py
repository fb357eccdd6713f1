"""Data of any size, which is read as it is needed: `shards` and `mix`."""
