"""Facts about Keras and the language's own words, for a compiler that never imports Keras.

Values are plain: numbers, strings, booleans, None, tuples for all sequences, tuples of
pairs for maps, `Made` for objects, `Tensor` in calls, and `UNKNOWN`.
"""
