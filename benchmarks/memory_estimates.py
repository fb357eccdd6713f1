"""`explain --on` beside XLA's account of the compiled step, for every example and the gallery.

It needs `make .venv-hub/.installed`. Set ACCOUNTS to a file, to keep XLA's figures for another run.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tpugen

from .measure import ROOT, example

_JAX = 'strategy { backend = "jax"; '
# Settings that no example has, each with its number of chips.
_VARIANTS = {
    "sql_recomputed": (example("sql", _JAX + "recompute = true }"), 1),
    "restaurants_recomputed": (example("restaurants", _JAX + "recompute = true }"), 1),
    "small_gpt_in_float32": (example("small_gpt", _JAX + 'precision = "float32" }'), 1),
    "small_gpt_sharded": (example("small_gpt", _JAX + 'precision = "float32"; sharding = "weights" }'), 4),
    "restaurants_sharded": (example("restaurants", _JAX + 'sharding = "weights" }'), 4),
}


def _stored(path: Path) -> dict[str, dict[str, int]]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {name: account for line in lines for name, account in json.loads(line).items()}


def memory_estimates() -> None:
    specs = dict.fromkeys([*sorted(ROOT.glob("specs/*.tpuspec")), *sorted(ROOT.glob("gallery/*/*.tpuspec"))], 1)
    for name, (text, chips) in _VARIANTS.items():
        (path := Path("variants", f"{name}.tpuspec").absolute()).parent.mkdir(exist_ok=True)
        path.write_text(text)
        specs[path] = chips
    accounts, near, exact = Path(os.environ.get("ACCOUNTS", "accounts.jsonl")), 0, 0
    for path, chips in specs.items():
        if (name := f"{path.parent.name}/{path.stem}") not in _stored(accounts):
            python = ROOT / ".venv-hub/bin/python" if "pretrained(" in path.read_text() else sys.executable
            command = [str(python), "-Pm", "benchmarks.compiled_memory", str(path), str(chips), name, str(accounts)]
            subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}, check=True)
        cost, account = tpugen.explain(path, on=f"v5e-{chips}")["cost"], _stored(accounts)[name]
        ratio = (cost["peak_bytes"] or 0) / account["peak_bytes"]
        is_exact = all(cost[key] == account[key] for key in ("weights_bytes", "optimizer_bytes"))
        near, exact = near + (0.8 <= ratio <= 1.5), exact + is_exact
        note = "" if is_exact else "its weights or slots differ"
        print(
            f"| {name} | peak_bytes / XLA's | {ratio:.2f} | {note} | {account['peak_bytes'] / 1e6:.4g} MB |", flush=True
        )
    print(f"Of {len(specs)} specs, {near} are from 0.8 to 1.5, and {exact} have the exact weights and slots.")


def gpu_memory() -> None:
    """The larger examples, with the GPU's compiler."""
    names = "cifar cifar_efficientnet flowers kaggle membrane resnet shakespeare small_gpt translation vae vit"
    texts = {name: example(name) for name in names.split()}
    texts["imagenet"] = example("imagenet", 'dataset { batch = 256 }; strategy { device = "gpu" }')
    accounts = Path("accounts.jsonl").absolute()

    def compile_one(name: str) -> None:
        Path(f"{name}.tpuspec").write_text(texts[name])
        command = [sys.executable, "-Pm", "benchmarks.compiled_memory", f"{name}.tpuspec", "1", name, str(accounts)]
        subprocess.run(command, check=False)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(compile_one, texts))
    for name, account in sorted(_stored(accounts).items()):
        ratio = tpugen.explain(f"{name}.tpuspec", on="H100")["cost"]["peak_bytes"] / account["peak_bytes"]
        print(f"| {name} | peak_bytes / XLA's | {ratio:.2f} | | {account['peak_bytes'] / 1e6:.4g} MB |")
    if failed := texts.keys() - _stored(accounts).keys():
        raise SystemExit(f"These did not compile: {sorted(failed)}")
