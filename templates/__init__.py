"""The fragments that generated scripts are made of."""
