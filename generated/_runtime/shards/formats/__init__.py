"""A module for each format of shard."""
