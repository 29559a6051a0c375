"""Keeps compiled code from one command to the next, and replaces entries that are damaged."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from platformdirs import user_cache_dir

CACHE_BYTES = 256 << 20

_FAULT = r"Error (reading|writing) persistent compilation cache entry for '([\w.-]+)'"


@contextmanager
def keeping_compiled_code() -> Iterator[None]:
    """Turn JAX's cache on. A fault in it costs one compilation, and prints nothing.

    A kill or a full disk can truncate an entry. JAX then warns and compiles, but never overwrites
    the entry. Removing it at the warning lets that same compilation take its place.
    """
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("jaxbandits"))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    folder = Path(jax.config.jax_compilation_cache_dir)  # type: ignore[attr-defined]
    usual = warnings.showwarning

    def heal_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not (fault := re.match(_FAULT, str(message))):
            usual(message, *details, **named)
            return
        with suppress(OSError):
            if fault[1] == "reading":  # The warning names the function, but not its entry.
                _remove(list(folder.glob(f"{fault[2]}-*-cache")))
            elif "-atime" in str(message):  # An entry without its time of use blocks all writes.
                _remove([entry for entry in folder.glob("*-cache") if not _time_of(entry).exists()])

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _FAULT)
        warnings.showwarning = heal_or_show
        yield


def _time_of(entry: Path) -> Path:
    return entry.with_name(f"{entry.name.removesuffix('-cache')}-atime")


def _remove(entries: list[Path]) -> None:
    for entry in entries:
        entry.unlink(missing_ok=True)
        _time_of(entry).unlink(missing_ok=True)
