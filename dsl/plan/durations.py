"""Epochs and steps, where the size of the data is known without reading it."""

from .settings import Batch, Dataset, Duration


def global_batch(batch: Batch, replicas: int) -> int:
    return batch.size.value * (replicas if batch.per_replica else 1)


def steps_per_epoch(data: Dataset, replicas: int | None) -> int | None:
    if data.examples is None or not isinstance(data.batch.size.value, int) or (data.batch.per_replica and not replicas):
        return None
    size = global_batch(data.batch, replicas or 1)
    return -(-data.examples // size) if data.last_batch == "keep" else data.examples // size


def in_steps(time: Duration, epoch: int) -> int:
    return int(time.amount.value) * (epoch if time.unit == "epochs" else 1)
