"""Devices, loaders and compiled steps. No other folder imports TensorFlow or JAX."""
