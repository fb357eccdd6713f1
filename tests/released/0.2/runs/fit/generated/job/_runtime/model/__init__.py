"""What building a model needs that Keras lacks."""
