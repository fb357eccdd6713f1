"""Finding a TPU or a GPU with no network call."""

import os
import shutil
from pathlib import Path


def has_tpu_chips() -> bool:
    """Look at the PCI bus: asking the cloud's metadata server can hang."""
    chips = ("0x0027", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")
    return any(
        vendor.read_text().strip() == "0x1ae0"
        and vendor.with_name("device").read_text().strip() in chips
        for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")
    )


def find_tpu(name: str | None) -> str | None:
    """A TPU's name, its grpc:// address, "local", or None."""
    colab = os.environ.get("COLAB_TPU_ADDR")
    name = name or os.environ.get("TPU_NAME") or (colab and f"grpc://{colab}")
    if name and name != "local":
        return name
    return "local" if has_tpu_chips() else None


def gpu_advice(package: str) -> str:
    how = f"pip install '{package}', or set TF_CPP_MIN_LOG_LEVEL=0 to see why"
    return f"This machine has an NVIDIA GPU that can't be used: {how}."


def has_nvidia_gpu() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool(shutil.which("nvidia-smi")) and not is_hidden


def advise_on_unused_gpu(asked: str, found: str, package: str) -> None:
    if (asked, found) == ("auto", "cpu") and has_nvidia_gpu():
        print(gpu_advice(package))
