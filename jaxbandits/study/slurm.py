"""What a task that `srun` started can read from SLURM's variables."""

import ipaddress
import os
import re
import socket
from contextlib import suppress

from jaxbandits.errors import InputError
from jaxbandits.simulation.cores import usable_cores
from jaxbandits.study.links import Address
from jaxbandits.study.team import Seat

PORTS = range(61_440, 65_536)  # Above those that Linux gives to outgoing connections.


def seat() -> Seat:
    """This task's place among those of its step. Task 0 runs on the first node."""
    task, tasks = _number("SLURM_PROCID"), _number("SLURM_NTASKS")
    nodes = _required("SLURM_STEP_NODELIST")
    # As in "gpu[03-05,09],login2".
    first = re.sub(r"\[(\d+)[^]]*]", r"\1", nodes).split(",")[0]
    last = re.sub(r"\[[^]]*?(\d+)]", r"\1", nodes).split(",")[-1]
    # Steps that run side by side in one job need different ports.
    place = _number("SLURM_JOB_ID") + 257 * _number("SLURM_STEP_ID", 0)
    port = _number("JAX_COORDINATOR_PORT", PORTS[place % len(PORTS)])
    host = _seen_from(last, first) if task == 0 and first != last else first
    return Seat(Address.parse("JAX_COORDINATOR_PORT's address", f"{host}:{port}"), task, tasks)


def own_gpus() -> list[int] | None:
    """This task's share of the GPUs that it can see, counted from 0; None for all of them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES")
    visible = len(listed.split(",")) if listed else 0
    # As in "1" or "a100:1".
    per_task = re.search(r"\d+$", os.environ.get("SLURM_GPUS_PER_TASK", ""))
    if visible == 1 or (per_task and visible <= int(per_task[0])):
        return None  # SLURM has already hidden the other tasks' GPUs.
    task, tasks = _number("SLURM_LOCALID"), _tasks_on_this_node()
    if tasks == 1:
        return None
    if not visible:
        return [task]
    return list(range(task % visible, visible, tasks or visible))


def notes() -> list[str]:
    """A warning if the task got fewer cores than its job asked for."""
    asked, got = _number("SLURM_CPUS_PER_TASK", 0), usable_cores()
    if got >= asked:
        return []
    return [
        f"The job asked for {asked} cores for each task, but this task can use only {got}. Some "
        f"versions of srun do not inherit the option: write srun --cpus-per-task={asked}."
    ]


def _tasks_on_this_node() -> int | None:
    """From a list such as "4(x2),1"."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return dict(enumerate(counts)).get(_number("SLURM_NODEID", 0))


def _seen_from(other: str, own: str) -> str:
    """This machine's name or, as Debian maps that to loopback, its address towards `other`."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        if ipaddress.ip_address(socket.gethostbyname(own)).is_loopback:
            probe.connect((other, PORTS[0]))  # This picks a route, and sends nothing.
            return probe.getsockname()[0]
    return own


def _required(name: str) -> str:
    if name not in os.environ:
        raise InputError(f"--slurm needs SLURM's variable {name}. Start the command with srun.")
    return os.environ[name]


def _number(name: str, default: int | None = None) -> int:
    if default is not None and name not in os.environ:
        return default
    if not (text := _required(name)).isdecimal():
        raise InputError(f"{name} must be a whole number, but is {text!r}.")
    return int(text)
