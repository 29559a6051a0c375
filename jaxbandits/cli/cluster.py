"""From the options of `jaxbandits run` to the processes that share a study."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext

import jax

from jaxbandits.cli.common import tell
from jaxbandits.errors import InputError
from jaxbandits.study import slurm
from jaxbandits.study.links import Address
from jaxbandits.study.team import Seat, Team, joining

BIND_ADDRESS = "JAX_COORDINATOR_BIND_ADDRESS"


def team_for(
    stop: threading.Event, in_slurm: bool, address: str | None, size: int | None, index: int | None
) -> AbstractContextManager[Team]:
    """The team that the options describe; without any, this process alone."""
    if (address, size, index) == (None, None, None):
        if not in_slurm:
            return nullcontext(Team(stop))
        seat = _slurm_seat()
    elif in_slurm or address is None or size is None or index is None:
        raise InputError("give either --slurm, or --coordinator, --processes and --process-id.")
    elif index >= size:
        raise InputError(f"--process-id must be from 0 to {size - 1}, but is {index}.")
    else:
        seat = Seat(Address.parse("--coordinator", address), index, size)
    if seat.number == 0:
        if BIND_ADDRESS in os.environ:
            seat = seat._replace(address=Address.parse(BIND_ADDRESS, os.environ[BIND_ADDRESS]))
        tell(f"Waiting at {seat.address} until all {seat.size} processes have started")
    return joining(stop, seat)


def _slurm_seat() -> Seat:
    seat = slurm.seat()
    if (gpus := slurm.own_gpus()) is not None:
        for option in ("jax_cuda_visible_devices", "jax_rocm_visible_devices"):
            jax.config.update(option, ",".join(map(str, gpus)))
    if seat.number == 0:
        for note in slurm.notes():
            tell(note)
    return seat
