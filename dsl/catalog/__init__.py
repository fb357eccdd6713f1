"""Facts about Keras, and how a word's arguments are described, for a compiler that never imports Keras.

Values are plain: numbers, strings, booleans, None, tuples for all sequences, tuples of
pairs for maps, `Made` for objects, `Tensor` in calls, and `UNKNOWN`.
"""
