"""An output folder: it belongs to one study, and to one process at a time."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from pydantic import ValidationError

from jaxbandits import Result
from jaxbandits.errors import InputError
from jaxbandits.study.manifest import Finished, Manifest
from jaxbandits.study.messages import blaming
from jaxbandits.study.plan import Plan

MANIFEST = "manifest.json"
SUMMARY = "summary.csv"
PLOT = "regret.png"
RESULT = "policy-{}.npz"
LOCK = ".jaxbandits.lock"

_ARRAYS = [field.name for field in dataclasses.fields(Result)]


@dataclasses.dataclass(frozen=True)
class OutputFolder:
    """The results of one plan on disk. Get one from `open_folder`."""

    path: Path
    plan: Plan
    manifest: Manifest

    def load(self, label: str) -> Result | None:
        """The policy's saved result, or None if it is unfinished, deleted or damaged."""
        if label not in self.manifest.results:
            return None
        path = self.path / self._result_name(label)
        if not path.exists() or _sha256(path) != self.manifest.results[label].sha256:
            return None
        with np.load(path) as arrays:
            return Result(**{name: arrays[name] for name in _ARRAYS})

    def save(self, label: str, result: Result, seconds: float) -> None:
        """Store a policy's result, and only then record that it is finished."""
        name = self._result_name(label)
        with self.writing(name) as file:
            arrays = {array: getattr(result, array) for array in _ARRAYS}
            np.savez(file, allow_pickle=False, **arrays)
        simulation = self.plan.simulations[label]
        self.manifest.results[label] = Finished(
            file=name,
            sha256=_sha256(self.path / name),
            device=simulation.device,
            chunk_size=simulation.chunk_size,
            seconds=seconds,
        )
        self.save_manifest()

    def save_manifest(self) -> None:
        with self.writing(MANIFEST) as file:
            file.write(f"{self.manifest.model_dump_json(indent=2)}\n".encode())

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """A file that replaces `name` once it is complete, or not at all."""
        partial = self.path / f".{name}.partial"
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def _result_name(self, label: str) -> str:
        # By position: a label is free text, and must never become a path.
        return RESULT.format(list(self.plan.simulations).index(label) + 1)


@contextmanager
def open_folder(path: Path, plan: Plan) -> Iterator[OutputFolder]:
    """Create and lock the folder, or raise an `InputError` if `plan` may not write there."""
    with ExitStack() as held:
        with blaming(path):
            try:
                _manifest_for(path, plan)  # Leave no lock file in a folder that is refused.
                path.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(path / LOCK, timeout=0))
                folder = OutputFolder(path, plan, _manifest_for(path, plan))
                folder.save_manifest()
            except Timeout:
                raise InputError(
                    "another process is writing to this folder. "
                    "Wait for it to finish, or choose another --out."
                ) from None
            except OSError as error:
                raise InputError(
                    f"cannot use this as the output folder ({error.strerror}). "
                    "Choose another --out."
                ) from None
        yield folder


def _manifest_for(path: Path, plan: Plan) -> Manifest:
    """The manifest to go on from: the stored one if it is this study's, or else a new one."""
    stored, wanted = _stored_manifest(path), Manifest.before_running(plan)
    patterns = (SUMMARY, PLOT, RESULT.format("*"))
    at_risk = [file.name for pattern in patterns for file in sorted(path.glob(pattern))]
    if not at_risk:
        return wanted
    if stored is None:
        raise InputError(
            f"this folder has {at_risk[0]} but no {MANIFEST} to say which study made it. "
            "Choose another --out, or move the file."
        )
    if differences := stored.differences(wanted):
        raise InputError(
            f"this folder holds the results of a different study: {'; '.join(differences)}. "
            "Choose another --out, or delete the folder."
        )
    return stored


def _stored_manifest(path: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise InputError(
            f"the {MANIFEST} in this folder is not one that this version of jaxbandits wrote. "
            "Choose another --out, or move the file."
        ) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
