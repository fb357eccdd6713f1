"""What the two scripts' `main` functions have in common."""

from collections.abc import Iterable
from typing import Any

from ..plan.fingerprint import fingerprint
from .code import Code, factor, fill, joined, literal
from .model import custom_objects
from .script import Script
from .sources import learns


def define_fingerprint(script: Script, parts: Iterable[str] | None, note: str) -> None:
    hashes = fingerprint(script.plan)
    entries = [fill("{}: {}", literal(name), literal(hashes[name])) for name in parts or hashes]
    script.define("FINGERPRINT", fill("{{{},}}", joined(entries)), (note,))


def main_context(script: Script) -> dict[str, Any]:
    plan, strategy = script.plan, script.plan.strategy
    script.define("RUN_FOLDER", literal(f"runs/{plan.name}"))
    has_workers = strategy.device == "multi_worker"
    first = "auto" if has_workers and not script.trains else strategy.device
    replicas = Code("args.replicas")
    if strategy.replicas and not has_workers:
        replicas = fill("args.replicas or {}", factor(script.setting("REPLICAS", strategy.replicas)))
    return {
        "devices": literal(list(dict.fromkeys([first, "auto", "tpu", "gpu", "cpu"]))),
        "replicas": replicas,
        "has_params": any(each.is_param for each in plan.constants),
        "learns": learns(script),
        "custom_objects": custom_objects(script),
    }
