"""Joining several JAX processes, and leaving them."""

import atexit
import contextlib
import os
import pickle
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from ...errors import ScriptError, one_line
from ...flags import DeviceFlags
from ...io.libraries import is_installed
from ...io.process_group import PROCESSES, Sent
from ..hardware import has_tpu_chips

SECONDS_TO_LEAVE = 5


def libtpu_advice() -> str:
    return "" if is_installed("libtpu") else ". For a TPU: pip install 'jax[tpu]'"


def join_processes(flags: DeviceFlags) -> None:
    if jax.distributed.is_initialized():
        return
    options: dict[str, object] = {}
    if address := flags.coordinator:
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        is_loopback = re.match(r"localhost:|127\.|\[::1]", address)
        options = {
            "coordinator_address": address,
            "num_processes": flags.processes,
            "process_id": flags.process,
            "coordinator_bind_address": address if is_loopback else None,
            "cluster_detection_method": "deactivate",  # which would ask the network
        }
        print(
            f"Process {flags.process} of {flags.processes}, meeting at {address}.",
            flush=True,
        )
    elif not has_tpu_chips():
        needed = "--coordinator HOST:PORT --processes N --process K"
        raise ScriptError(
            f"This is no TPU pod, so multi_worker needs {needed}. To train on this machine alone, pass --device auto."
        )
    try:
        jax.distributed.initialize(**options)
    except (OSError, RuntimeError, ValueError) as error:
        problem = f"Could not join the other processes: {one_line(error)}"
        raise ScriptError(problem + libtpu_advice() * (not address)) from error
    with contextlib.suppress(TypeError, ValueError):  # only the main thread may
        # JAX has replaced the handler with one that swallows the signal.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))


def tpu_hosts() -> int | None:
    """How many share this host's TPU. None where only the cloud's metadata server knows."""
    variables = os.environ
    if variables.get("TPU_PROCESS_BOUNDS") == "1,1,1":  # it keeps to its own chips
        return 1
    if hosts := variables.get("TPU_PROCESS_ADDRESSES") or variables.get(
        "TPU_WORKER_HOSTNAMES"
    ):
        return len(hosts.split(",")) * int(variables.get("MEGASCALE_NUM_SLICES") or 1)
    is_alone = {"TPU_SKIP_MDS_QUERY", "COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE"}
    return 1 if is_alone & variables.keys() else None


def join_any_pod(flags: DeviceFlags) -> None:
    """Hosts can join only before JAX starts, which is too early to ask it for their number."""
    if (hosts := tpu_hosts()) != 1:
        try:
            join_processes(flags)
        except ScriptError:
            if hosts:  # if not, this is probably a host by itself
                raise


def gather_from_all(value: Sent) -> list[Sent]:
    content = np.frombuffer(pickle.dumps(value), "uint8")
    sizes = multihost_utils.process_allgather(np.int32(len(content)))
    room = 1 << max(int(sizes.max()).bit_length(), 12)  # each new size is compiled
    rows = multihost_utils.process_allgather(np.pad(content, (0, room - len(content))))
    return [pickle.loads(row.tobytes()) for row in rows]


def form_process_group() -> None:
    if jax.process_count() > 1:
        PROCESSES.index, PROCESSES.size = jax.process_index(), jax.process_count()
        PROCESSES.gather = gather_from_all


def hurry_exit() -> None:
    """At its exit JAX waits minutes for the others, which may be waiting for this one."""
    exiting = threading.Event()

    def leave() -> None:
        exiting.wait()
        time.sleep(SECONDS_TO_LEAVE)
        sys.stdout.flush()
        os._exit(1)

    threading.Thread(target=leave, daemon=True).start()
    atexit.register(exiting.set)


@contextlib.contextmanager
def naming_lost_processes() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if PROCESSES.size > 1:
            hurry_exit()
            if isinstance(error, Exception) and "gloo" in str(error).lower():
                raise ScriptError(
                    "Another process has stopped. Start all of them again to carry on."
                ) from error
        raise
