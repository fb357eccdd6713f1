"""All that touches TensorFlow or JAX. Nothing outside this folder imports either."""
