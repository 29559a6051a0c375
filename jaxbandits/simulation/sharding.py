"""The compiled loop, on one device or with one chunk on each of several."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbandits.engine import Chunk, Progress
from jaxbandits.protocols import Setting

CPU_COMPILER_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # Each core has its own chunk. Sharing a microsecond's kernel among cores costs five times more.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

_AXIS = "devices"
_SHARED = PartitionSpec()
_FIRST_AXIS = PartitionSpec(_AXIS)
_SECOND_AXIS = PartitionSpec(None, _AXIS)


def mesh_of(devices: tuple[jax.Device, ...]) -> Mesh | None:
    """The mesh that the functions here take. A single device needs none."""
    return Mesh(np.array(devices), (_AXIS,)) if len(devices) > 1 else None


def partitioner(mesh: Mesh | None) -> AbstractContextManager[Any]:
    """The setting under which a thread must call `start` and `advance`.

    Shardy in jax 0.10 cannot compile `lax.mulhi`, which random draws use. The older partitioner
    can, and only this private switch selects it without changing the user's other threads.
    """
    if mesh is None or jax.__version_info__ >= (0, 12):
        return nullcontext()
    from jax._src.config import use_shardy_partitioner

    return use_shardy_partitioner(False)


def replicate(values: Any, mesh: Mesh | None) -> Any:
    """Copy `values` to every device."""
    return jax.device_put(values, mesh and NamedSharding(mesh, _SHARED))


def distribute(chunk: Chunk, mesh: Mesh | None) -> Chunk:
    """Give each device its equal, consecutive share of the chunk's runs."""
    shardings = mesh and jax.tree.map(partial(NamedSharding, mesh), _partition(chunk))
    return jax.device_put(chunk, shardings)


@partial(jax.jit, static_argnums=2)
def start(chunk: Chunk, setting: Setting, mesh: Mesh | None) -> Progress:
    """`Chunk.start`. On a mesh, every leaf gains a first axis of devices.

    A policy may lay its runs out in any way, even in one flat array, so its state has no axis
    that could be split instead.
    """
    if mesh is None:
        return chunk.start(setting)

    def on_one(chunk: Chunk, setting: Setting) -> Progress:
        return _with_device_axis(chunk.start(setting))

    return _on_each(on_one, mesh, _partition(chunk), _SHARED)(chunk, setting)


@partial(jax.jit, static_argnums=3, donate_argnums=1, compiler_options=CPU_COMPILER_OPTIONS)
def advance(chunk: Chunk, progress: Progress, stop: Array, mesh: Mesh | None) -> Progress:
    """`Chunk.advance`, reusing the arrays of `progress`. Devices never communicate."""
    if mesh is None:
        return chunk.advance(progress, stop)

    def on_one(chunk: Chunk, progress: Progress, stop: Array) -> Progress:
        own = jax.tree.map(lambda leaf: leaf.squeeze(0), progress)
        return _with_device_axis(chunk.advance(own, stop))

    return _on_each(on_one, mesh, _partition(chunk), _FIRST_AXIS, _SHARED)(chunk, progress, stop)


def collect(values: Any, mesh: Mesh | None) -> Any:
    """A part of a `Progress` as NumPy arrays, with a first axis of devices even for one."""
    values = jax.tree.map(np.asarray, values)
    return _with_device_axis(values) if mesh is None else values


def _on_each(function: Any, mesh: Mesh, *in_specs: Any) -> Any:
    # The check would reject any loop whose carry starts as a constant, and guards only collectives.
    return jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=_FIRST_AXIS, check_vma=False
    )


def _partition(chunk: Chunk) -> Chunk:
    shared = jax.tree.map(lambda _: _SHARED, chunk)
    arms = shared.arms.map_parameters(lambda *_: _SECOND_AXIS)
    return shared.replace(arms=arms, key_words=_FIRST_AXIS)


def _with_device_axis(values: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[None], values)
