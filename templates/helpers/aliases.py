"""Short names for types that many signatures share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

Batch: TypeAlias = tuple[tf.Tensor, ...]
Steps: TypeAlias = Callable[[Any, int], None]  # takes that many steps from an iterator
