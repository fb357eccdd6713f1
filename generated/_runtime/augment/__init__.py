"""Augmentations. Each takes a batch and a seed, and draws anew for each example."""
