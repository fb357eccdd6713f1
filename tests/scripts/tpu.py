"""A TPU that is not there."""

from unittest import mock

from tests.scripts.project import tf


def pretend_tpu():
    """Enough for the real TPUStrategy to be built and traced, though not run."""

    class PretendTpu(tf.distribute.cluster_resolver.TPUClusterResolver):
        def get_tpu_system_metadata(self):
            devices = [mock.Mock() for _ in range(8)]
            for core, device in enumerate(devices):
                device.name = f"/job:localhost/replica:0/task:0/device:TPU:{core}"
            return tf.tpu.experimental.TPUSystemMetadata(8, 1, 8, None, devices)

    return PretendTpu("local")


def replica_counts(graph):
    """Of each computation that the graph gives to a TPU."""
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    return [node.attr["num_replicas"].i for node in nodes if node.op == "TPUReplicateMetadata"]
