"""TensorFlow's strategies, and tf.data."""
