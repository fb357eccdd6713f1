"""Boxes: reading them, moving them with their photo, and a head that finds them.

A box is left, top, right and bottom. In a batch those are fractions of the model's
image, and come after the class, which is -1 in a row that holds no box.
"""
