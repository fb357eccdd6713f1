"""Command-line flags."""

import argparse
import sys
from typing import Any


def true_or_false(text: str) -> bool:
    return bool(("false", "true").index(text.lower()))


def add_params(parser: argparse.ArgumentParser, defaults: dict[str, Any]) -> None:
    for name, default in defaults.items():
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        kind: Any = {"type": type(default)}
        if isinstance(default, bool):
            kind = {"type": true_or_false, "nargs": "?", "const": True}
        described = f"default: {default!r}".replace("%", "%%")
        parser.add_argument(
            *flags, dest=f"param {name}", metavar="VALUE", help=described, **kind
        )


def given_params(args: argparse.Namespace) -> dict[str, Any]:
    given = {key: value for key, value in vars(args).items() if value is not None}
    return {key[6:]: value for key, value in given.items() if key.startswith("param ")}


def parse_flags(
    parser: argparse.ArgumentParser, argv: list[str] | None, devices: list[str]
) -> argparse.Namespace:
    """Add the flags for devices, of which the first is the default, and parse."""
    parser.add_argument("--device", choices=devices, help=f"default: {devices[0]}")
    parser.add_argument("--replicas", type=int, help="how many cores, GPUs or CPUs")
    parser.add_argument("--tpu", help='a TPU\'s name or grpc:// address, or "local"')
    in_notebook = "ipykernel" in sys.modules  # where sys.argv is the kernel's own
    args = parser.parse_args([] if argv is None and in_notebook else argv)
    if args.replicas is not None and args.replicas < 1:
        parser.error("--replicas must be 1 or more")
    if args.tpu and args.device not in (None, "auto", "tpu"):
        parser.error(f"--tpu has no use with --device {args.device}")
    args.device = "tpu" if args.tpu else args.device or devices[0]
    return args
