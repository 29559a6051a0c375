"""Several processes on one study. They share the output folder, and exchange only short notes."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax

# JAX's public exchanges are collectives, which cannot be interrupted and need device links.
from jax._src.clusters import SlurmCluster
from jax._src.distributed import global_state

from jaxbandits.errors import InputError

HEARTBEAT_SECONDS = 10
SHUTDOWN_SECONDS = 60
POLL_SECONDS = 0.2

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class PartnerStoppedError(Exception):
    """Another process of the study failed or was told to stop."""


@dataclass(frozen=True)
class Team:
    """This process is number `index`, from 0, of `size`. Setting `stop` ends its work."""

    stop: threading.Event
    index: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.index == 0

    def from_leader(self, topic: str, value: Any = None) -> Any:
        """The JSON `value` that the leader gives, as soon as it does."""
        if self.size == 1:
            return value
        if self.leads:
            _post(topic, self.index, value)
        return self._wait_for(topic, 1)[0]

    def report(self, topic: str) -> None:
        """Say that this process has come so far. The leader waits until all have."""
        if self.size > 1:
            _post(topic, self.index, None)
            self._wait_for(topic, self.size if self.leads else 0)

    def check(self) -> None:
        """Raise if the work was cut short."""
        if self.stop.is_set():
            if self.size > 1 and (reasons := _notes("stopped")):
                raise PartnerStoppedError(reasons[0])
            raise KeyboardInterrupt

    def _wait_for(self, topic: str, count: int) -> list[Any]:
        # No time limit: shares can end hours apart, and the heartbeat notices a dead process.
        while len(notes := _notes(topic)) < count:
            self.stop.wait(POLL_SECONDS)
            self.check()
        return notes


@contextmanager
def joining(
    stop: threading.Event, coordinator: str | None, processes: int | None, index: int | None
) -> Iterator[Team]:
    """Connect to the other processes. Without a `coordinator`, JAX reads SLURM's variables."""
    if coordinator is None and not SlurmCluster.is_env_present():
        raise InputError("--slurm needs SLURM's variables. Start the command with srun.")
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    jax.config.update("jax_cpu_collectives_implementation", None)
    is_local = coordinator is not None and coordinator.rpartition(":")[0] in _LOOPBACK
    jax.distributed.initialize(
        coordinator,
        processes,
        index,
        cluster_detection_method="deactivate" if coordinator else "slurm",
        coordinator_bind_address=coordinator if is_local else None,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        shutdown_timeout_seconds=SHUTDOWN_SECONDS,
    )
    # This starts the backends, which wait for one another, before any process can fail alone.
    jax.local_devices()
    team = Team(stop, global_state.process_id, global_state.num_processes)
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            if _notes("stopped"):
                stop.set()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield team
        team.from_leader("finished")  # Writing the summary may outlast SHUTDOWN_SECONDS.
    except PartnerStoppedError:
        raise
    except BaseException as error:
        reason = str(error).rstrip(".") or "it was interrupted"
        _post("stopped", team.index, f"process {team.index} stopped: {reason}")
        raise
    finally:
        ended.set()
        watcher.join()


def _post(topic: str, index: int, value: Any) -> None:
    _client().key_value_set(f"jaxbandits/{topic}/{index}", json.dumps(value))


def _notes(topic: str) -> list[Any]:
    return [json.loads(note) for _, note in _client().key_value_dir_get(f"jaxbandits/{topic}/")]


def _client() -> Any:
    return global_state.client
