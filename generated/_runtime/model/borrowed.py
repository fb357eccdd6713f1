"""Frozen weights that a layer reads from elsewhere. A step needs them, but no file of a run holds them."""

import keras


def borrowed_by(model: keras.Model) -> list[keras.Variable]:
    lenders = (own for own in model.layers if hasattr(own, "borrowed_variables"))
    return [own for layer in lenders for own in layer.borrowed_variables()]


def variables_read_by(model: keras.Model) -> list[keras.Variable]:
    return [*model.variables, *borrowed_by(model)]
