"""What a study file can name, with the keys that each name takes."""

import inspect
import json
import textwrap
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES

_INDENT = " " * 6
_SECTIONS = {
    "Policies: name in [[policies]]": POLICIES,
    "Arms: family in [arms]": ARMS,
    "Objectives: name in [objective]": OBJECTIVES,
}


def print_catalogue(console: Console) -> None:
    """Print every registered name, its keys with their defaults, and its summary."""
    for heading, registry in _SECTIONS.items():
        console.print(Text(heading, style="bold underline"))
        for name, build in registry.items():
            keys = ", ".join(map(_key, inspect.signature(build).parameters.values()))
            entry = Text.assemble("  ", (name, "bold"), f"  {keys}" if keys else "")
            console.print(entry, soft_wrap=True)
            for line in textwrap.wrap(_summary(build), max(40, console.width - len(_INDENT))):
                console.print(Text(_INDENT + line), soft_wrap=True)
        console.print()


def _key(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    if parameter.default is None:
        return f"{parameter.name} (optional)"
    return f"{parameter.name} = {json.dumps(parameter.default)}"  # JSON spells these as TOML does.


def _summary(build: Callable[..., object]) -> str:
    return (inspect.getdoc(build) or "").partition("\n")[0]
