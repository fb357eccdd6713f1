"""How fast each pair of a head's features turns with the position."""

import math
from typing import NamedTuple

from .configs import SWITCHED_OFF, Config, refuse_key

ROTARY_KEYS = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor"),
    "yarn": ("factor", "beta_fast", "beta_slow", "attention_factor"),
}
TRAINED_LENGTH = "original_max_position_embeddings"


class Rotary(NamedTuple):
    speeds: tuple[float, ...]  # in radians a position
    gain: float = 1.0


def rotary_settings(config: Config, is_sliding: bool) -> Config:
    """transformers 5 has them in `rope_parameters`, and 4 in several keys."""
    stated = config["rope_scaling"] or config["rope_parameters"] or {}
    kind = "sliding_attention" if is_sliding else "full_attention"
    is_local = is_sliding and "rope_local_base_freq" in config
    base = config["rope_local_base_freq" if is_local else "rope_theta"]
    if stated.keys() & {"sliding_attention", "full_attention"}:
        stated = stated.get(kind) or {}
    elif is_local:
        stated = {}
    defaults = {"rope_theta": base, TRAINED_LENGTH: config["max_position_embeddings"]}
    return defaults | {key: own for key, own in stated.items() if own is not None}


def slowed_shares(kind: str, stated: Config, speeds: list[float]) -> list[float]:
    """How far each speed goes towards its part of `factor`. Quick ones keep theirs, to tell neighbours apart."""
    turns = [speed * stated[TRAINED_LENGTH] / math.tau for speed in speeds]
    if kind == "llama3":
        low, high = stated["low_freq_factor"], stated["high_freq_factor"]
        shares = [(high - own) / (high - low) for own in turns]
    elif kind == "yarn":
        fast, slow = (
            len(speeds) * math.log(turns[0] / bound, stated["rope_theta"])
            for bound in (stated.get("beta_fast", 32), stated.get("beta_slow", 1))
        )
        first = max(math.floor(fast), 0)
        last = min(math.ceil(slow), 2 * len(speeds) - 1)
        shares = [(at - first) / (last - first or 1e-3) for at in range(len(speeds))]
    else:
        shares = [1.0] * len(speeds)
    return [min(max(share, 0), 1) for share in shares]


def rotary_of(config: Config, head_width: int, is_sliding: bool, source: str) -> Rotary:
    stated = rotary_settings(config, is_sliding)
    kind = stated.get("rope_type", stated.get("type", "default"))
    if kind not in ROTARY_KEYS:
        refuse_key(source, "rope_type", kind)
    known = {"rope_type", "type", "rope_theta", TRAINED_LENGTH, *ROTARY_KEYS[kind]}
    for key in sorted(stated.keys() - known):
        if stated[key] != SWITCHED_OFF.get(key):
            refuse_key(source, key, stated[key])
    base, factor = stated["rope_theta"], 1 if kind == "default" else stated["factor"]
    speeds = [base ** (-at / head_width) for at in range(0, head_width, 2)]
    pairs = zip(speeds, slowed_shares(kind, stated, speeds), strict=True)
    gain = 1 + 0.1 * math.log(max(factor, 1)) if kind == "yarn" else 1.0
    return Rotary(
        tuple(speed * (1 - share + share / factor) for speed, share in pairs),
        stated.get("attention_factor", gain),
    )
