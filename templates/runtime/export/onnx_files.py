"""What train.py and to_onnx.py hand each other, in a scratch folder."""

WEIGHTS_TO_CONVERT, RAW_SAMPLE_FILE, CONVERTED_FILE = (
    "model.weights.h5",
    "raw.npz",
    "core.onnx",
)
ONNX_DOMAINS = {"": 18, "ai.onnx.ml": 2}  # the version of each set of operations
