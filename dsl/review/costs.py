"""A cost, and a change in one, as text."""

from typing import Any

from ..cost.amounts import as_bytes, as_time
from ..cost.machines import with_article

_PARTS = ("weights", "optimizer", "gradients", "activations")


def cost_lines(cost: dict[str, Any]) -> list[str]:
    rows = -(-cost["batch"] // cost["chips"])
    share = "up to " * bool(cost["batch"] % cost["chips"]) + f"{rows:,}"
    lines = [f"on {cost['on']}: a batch of {cost['batch']:,} is {share} for each of {cost['chips']} chip(s)"]
    if cost["peak_bytes"] is None:
        why = "a layer's weights, or the optimizer's, are not known from the spec alone"
        return [*lines, f"memory and time: unknown, as {why}", *cost["advice"]]
    parts = ", ".join(f"{part} {as_bytes(cost[f'{part}_bytes'])}" for part in _PARTS)
    peak = f"an estimated {as_bytes(cost['peak_bytes'])} of {as_bytes(cost['memory_bytes'])}"
    lines += [f"a chip holds: {parts}", f"its peak: {peak}, so it {'fits' if cost['fits'] else 'does not fit'}"]
    step, run = (as_time(cost[f"least_{each}_seconds"]) for each in ("step", "run"))
    times = f"{step} a step" + f", and {run} for the run" * (cost["least_run_seconds"] is not None)
    return [*lines, f"least time: {times}, estimated from the peaks at {cost['source']}", *cost["advice"]]


def cost_changes(old: dict[str, Any], new: dict[str, Any]) -> list[tuple[str, str]]:
    """Each with its title."""
    lines = []
    for key, title, shown in (
        ("peak_bytes", "estimated memory of a chip", as_bytes),
        ("least_step_seconds", "least time of a step", as_time),
        ("least_run_seconds", "least time of the run", as_time),
    ):
        if shown(old[key]) != shown(new[key]):
            lines.append((title, f"{shown(old[key])} -> {shown(new[key])}"))
    has_changed = old["on"] == new["on"] and old["fits"] not in (new["fits"], None)
    if new["fits"] is False:
        verdict = "no longer fits" if has_changed else "does not fit"
        lines.append(("memory", " ".join([f"this {verdict} {with_article(new['on'])}.", *new["advice"]])))
    elif new["fits"] and has_changed:
        lines.append(("memory", f"this now fits {with_article(new['on'])}."))
    return lines
