"""Stand-ins for kernels that JAX has only on an accelerator.

`python -m tests.scripts.faulty_kernels SCRIPT FLAGS` runs a script with the TPU's attention kernel.
"""

import contextlib
import inspect
import runpy
import sys
from pathlib import Path
from unittest import mock

from tpugen.templates.runtime.keras_fixes.branches import keras_as_on
from tpugen.templates.runtime.keras_fixes.private import modules_of_operations


def reference_lstm(x, h, c, weights, lengths, input_size, hidden_size, num_layers, dropout, bidirectional):
    """JAX's own statement of what cuDNN computes."""
    from jax.experimental import rnn

    sizes = (input_size, hidden_size, num_layers)
    parts = rnn.unpack_lstm_weights(weights, *sizes, bidirectional)
    return rnn.lstm_ref(x, h, c, *parts, lengths, *sizes, dropout, bidirectional)


def causal_and_unscaled(query, key, value, *_, **__):
    import jax

    given = (own.transpose(0, 2, 1, 3) for own in (query, key, value))
    return jax.nn.dot_product_attention(*given, scale=1.0, is_causal=True).transpose(0, 2, 1, 3)


@contextlib.contextmanager
def on_a_tpu_s_attention_kernel():
    """With the guard of any script that was loaded earlier taken away."""
    [module] = (own for own in modules_of_operations() if hasattr(own, "wrap_flash_attention"))
    unguarded = inspect.unwrap(module.dot_product_attention)
    with (
        keras_as_on("tpu"),
        mock.patch.multiple(module, wrap_flash_attention=causal_and_unscaled, dot_product_attention=unguarded),
    ):
        yield


if __name__ == "__main__":
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    with on_a_tpu_s_attention_kernel():
        runpy.run_path(sys.argv[0], run_name="__main__")
