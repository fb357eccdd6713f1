"""Examples, and what holds or describes their values."""
