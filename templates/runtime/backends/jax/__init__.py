"""JAX's devices, processes and programs."""
