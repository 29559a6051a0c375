"""The user's own Python files, which run only when the command line names them."""

import hashlib
import runpy
import traceback
from pathlib import Path

from jaxbandits.errors import InputError


def load_plugins(paths: list[Path]) -> dict[str, str]:
    """Run each file, so that it registers its parts. Returns each file name's SHA-256."""
    digests = {}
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
    return digests
