"""How a step is compiled, and how many go into one call to the device."""

from ..plan.plan import Plan

_BUILT_LATE = ("metrics.F1Score", "metrics.FBetaScore", "metrics.R2Score", "metrics.AUC")
# About a second of work on a laptop, so that progress and signals are not kept waiting.
_CPU_FLOPS_PER_CALL = 5e10
MOST_STEPS_PER_CALL = 256


def _may_not_compile(plan: Plan) -> bool:
    metrics = [metric.make.value.path for phase in plan.phases for metric in phase.metrics]
    losses = [loss.value.path for phase in plan.phases for loss in phase.losses]
    optimizers = [phase.optimizer.value.path for phase in plan.phases]
    optimizers += [update.optimizer.value.path for phase in plan.phases for update in phase.updates]
    has_user_code = any(":" in path for path in (*metrics, *losses, *optimizers))
    has_user_code |= any(phase.schedule and phase.schedule.call for phase in plan.phases)
    graphs = [plan.graph, *(objective.graph for objective in plan.objectives)]
    return (
        has_user_code
        or any(graph is None or graph.has("no_xla") for graph in graphs)
        or any(path in _BUILT_LATE for path in metrics)
    )


def when_to_compile(plan: Plan) -> str:
    """XLA speeds up dense layers everywhere, but slows convolutions on a CPU and shuts out cuDNN's RNNs."""
    strategy = plan.strategy
    if strategy.jit is False or strategy.device == "tpu":
        return "never"
    if strategy.jit:
        return "always"
    if _may_not_compile(plan) or plan.graph.has("recurrent"):
        return "never"
    return "on_gpu" if plan.graph.has("convolution") else "always"


def cpu_steps_per_call(plan: Plan) -> int:
    if plan.graph.nodes[0].layer.path == "language_model":  # whose size only some machines know
        return 1
    works = [plan.graph.total("flops")]
    for phase in plan.phases:
        graphs = [update.objective.graph for update in phase.updates]
        of_updates = [graph.total("flops") if graph else None for graph in graphs]
        works.append(sum(filter(None, of_updates)) if None not in of_updates else None)
    forward = None if None in works else max(filter(None, works), default=0)
    fitting = 8 if forward is None else _CPU_FLOPS_PER_CALL / (3 * max(forward, 1) * plan.dataset.batch.size.value)
    # Powers of two, so that a small edit to the model rarely changes the script here.
    return min(1 << max(int(fitting).bit_length() - 1, 0), MOST_STEPS_PER_CALL)
