"""The record of what an output folder holds, and how it differs from another study."""

import platform
import reprlib
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice
from typing import Any, Final, Self

from pydantic import BaseModel, Field

from jaxbandits.numerics.stream import STREAM_VERSION
from jaxbandits.study.messages import place
from jaxbandits.study.plan import Plan

FORMAT_VERSION: Final = 1


def _installed_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("jaxbandits", "jax", "jaxlib", "numpy")}
    return packages | {"python": platform.python_version()}


class Finished(BaseModel):
    """How one policy's result was made. A study can be finished on another day and machine."""

    file: str
    sha256: str
    device: str
    chunk_size: int
    seconds: float
    versions: dict[str, str] = Field(default_factory=_installed_versions)


class Manifest(BaseModel):
    """All but `results` must be equal for two runs to share a folder."""

    format_version: int
    stream_version: int
    precision: str
    plugins: dict[str, str]  # each file's SHA-256: edited code is another study
    study: dict[str, Any]
    results: dict[str, Finished]

    @classmethod
    def before_running(cls, plan: Plan) -> Self:
        return cls(
            format_version=FORMAT_VERSION,
            stream_version=STREAM_VERSION,
            precision=plan.precision,
            plugins=plan.plugins,
            study=plan.resolved_study(),
            results={},
        )

    def differences(self, wanted: Self) -> list[str]:
        """In words, the first difference from `wanted` under each top-level key."""
        there, here = self._identity(), wanted._identity()
        return [
            difference
            for key in here
            for difference in islice(_differences(there.get(key), here[key], [key]), 1)
        ]

    def _identity(self) -> dict[str, Any]:
        return self.model_dump(exclude={"study", "results"}) | self.study


def _differences(there: Any, here: Any, keys: list[str | int]) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in there | here:
            yield from _differences(there.get(key), here.get(key), [*keys, key])
    elif isinstance(there, list) and isinstance(here, list):
        if len(there) != len(here):
            yield f"the number of {place(keys)} is {len(there)} there and {len(here)} here"
        for index, (old, new) in enumerate(zip(there, here, strict=False)):
            yield from _differences(old, new, [*keys, index])
    elif there != here and keys[-1] == "sha256":
        yield f"the data of {place(keys[:-1])} has changed"
    elif there != here:
        yield f"{place(keys)} is {_shown(there)} there and {_shown(here)} here"


def _shown(value: Any) -> str:
    return "not set" if value is None else reprlib.repr(value)
