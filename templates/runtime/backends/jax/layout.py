"""Where arrays lie on JAX's devices."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...examples.examples import Picks
from ...keras_fixes.operations import Tensor
from ...keras_fixes.tensors import Variables
from ...model.divided import ReadPart, at_home

ReadRows: TypeAlias = Callable[[Picks], np.ndarray]
AXIS = "replicas"
ROOM_ON_CPUS = 2**30  # for copies of data that is in memory already


class Layout:
    """One row of devices. A batch is always divided along it, and weights may be."""

    def __init__(
        self, devices: Sequence[jax.Device], shards_weights: bool = False
    ) -> None:
        self.mesh, self.shards_weights = Mesh(np.array(devices), AXIS), shards_weights
        self.is_cpu = devices[0].platform == "cpu"
        self.copied = NamedSharding(self.mesh, PartitionSpec())
        self.by_rows = NamedSharding(self.mesh, PartitionSpec(AXIS))

    def of_weight(self, shape: Sequence[int]) -> NamedSharding:
        """Along its longest axis that divides evenly."""
        even = [axis for axis, side in enumerate(shape) if side % self.mesh.size == 0]
        if not self.shards_weights or not even or 0 in shape:
            return self.copied
        longest = max(even, key=shape.__getitem__)
        return NamedSharding(self.mesh, PartitionSpec(*[None] * longest, AXIS))

    def weight_of_parts(self, shape: Sequence[int], read: ReadPart) -> Tensor:
        return jax.make_array_from_callback(tuple(shape), self.of_weight(shape), read)

    def of_variables(
        self, weights: Variables, sums: Variables = ()
    ) -> list[NamedSharding]:
        """Metrics' sums are never divided, as each process reads them after a call."""
        of_weights = [self.of_weight(each.shape) for each in weights]
        return of_weights + [self.copied] * len(sums)

    def room_for_data(self) -> int:
        """The bytes that one split of the data may take on each device."""
        devices = self.mesh.local_devices
        if self.is_cpu:
            return ROOM_ON_CPUS // len(devices)
        return int((devices[0].memory_stats() or {}).get("bytes_limit", 0)) // 8

    def shared_rows(self, read: ReadRows, rows: np.ndarray) -> Tensor:
        """`read(rows)`, divided among the devices. A process reads only its own."""
        shares = self.by_rows.addressable_devices_indices_map(rows.shape)
        parts = [
            jax.device_put(read(rows[at]), device) for device, at in shares.items()
        ]
        shape = (len(rows), *parts[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, self.by_rows, parts)


def placed(value: Tensor, sharding: NamedSharding) -> Tensor:
    """Every process holds the same value, and gives its own devices their parts."""
    if getattr(value, "sharding", None) == sharding:
        return value
    whole = np.array(at_home(value))  # a copy, as a step may reuse the result's memory
    return jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__)
