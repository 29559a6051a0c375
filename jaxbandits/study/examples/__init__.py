"""Commented study files that ship with the package."""

from importlib.resources import files

from jaxbandits.errors import InputError, suggestion

DEFAULT_EXAMPLE = "quick"


def example_names() -> list[str]:
    names = (file.name for file in files(__name__).iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def example_text(name: str = DEFAULT_EXAMPLE) -> str:
    if name not in example_names():
        raise InputError(f"unknown example {name!r}.{suggestion(name, example_names())}")
    return files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8")
