"""From a Keras model to a spec, and to weights that fit it. These modules import Keras."""
