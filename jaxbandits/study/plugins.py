"""The user's own Python files, which run only when the command line names them."""

import hashlib
import runpy
import sys
import traceback
from pathlib import Path

import jax

from jaxbandits.errors import InputError

_INSTALLED = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1])


def load_plugins(paths: list[Path]) -> dict[str, str]:
    """Run each file, so that it registers its parts.

    Returns what a resumed study must find unchanged: the SHA-256 of each file, and of each of the
    user's own modules that they import.
    """
    digests, known = {}, set(sys.modules)
    for path in paths:
        if path.name in digests:
            raise InputError(f"--plugin {path}: two plugins are called {path.name}. Rename one.")
        try:
            digests[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
            runpy.run_path(str(path), run_name=f"jaxbandits_plugin_{path.stem}")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
            where = f"--plugin {path}{lines[-1] if lines else ''}"
            raise InputError(f"{where}: {type(error).__name__}: {error}") from None
    for name in sorted(set(sys.modules) - known):
        file = Path(getattr(sys.modules[name], "__file__", None) or sys.prefix)
        installed = any(file.is_relative_to(root) for root in _INSTALLED)
        if file.is_file() and not installed and "site-packages" not in file.parts:
            digests[f"module {name}"] = hashlib.sha256(file.read_bytes()).hexdigest()
    if paths and not jax.threefry_partitionable.value:  # It changes the draws of `jax.random`.
        digests["jax_threefry_partitionable"] = "off"
    return digests
