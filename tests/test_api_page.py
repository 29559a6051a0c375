"""docs/api.md lists every public name with its present signature, and nothing that is gone."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES

PAGE = Path(__file__).parents[1] / "docs/api.md"
ALSO_LISTED_IN = {"jaxbandits.protocols": "jaxbandits.extend"}
REGISTRIES = {
    "jaxbandits.policies": POLICIES,
    "jaxbandits.arms": ARMS,
    "jaxbandits.objectives": OBJECTIVES,
}


def sections():
    """The first cell of each row, under the module that its heading names."""
    found = re.findall(r"^## `([\w.]+)`$(.*?)(?=^## |\Z)", PAGE.read_text("utf-8"), re.M | re.S)
    return {module: re.findall(r"^\| `(.+?)` \|", body, re.M) for module, body in found}


def public_names(module):
    registered = [builder.__name__ for builder in REGISTRIES.get(module.__name__, {}).values()]
    return {*getattr(module, "__all__", []), *registered}


def entry(module, name):
    """`name(parameters)`, without annotations; or the name alone, if there is nothing to pass."""
    thing = getattr(module, name)
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return name
    parameters = inspect.signature(thing).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + str(bare).replace("'", '"').replace("<factory>", "...")


SECTIONS = sections()
MODULES = sorted({"jaxbandits", "jaxbandits.report", *REGISTRIES, *SECTIONS})


@pytest.mark.parametrize("path", MODULES)
def test_every_public_name_is_listed(path):
    module = import_module(path)
    rows = SECTIONS[path] + SECTIONS.get(ALSO_LISTED_IN.get(path), [])
    listed = {row.partition("(")[0] for row in rows}
    missing = [
        f"## `{path}.{name}`" if inspect.ismodule(getattr(module, name)) else entry(module, name)
        for name in sorted(public_names(module) - listed)
        if f"{path}.{name}" not in SECTIONS
    ]
    assert not missing, f"Add to docs/api.md: {missing}"


@pytest.mark.parametrize("path", SECTIONS)
def test_every_row_is_a_public_name_with_its_signature(path):
    module = import_module(path)
    assert SECTIONS[path]
    for row in SECTIONS[path]:
        name = row.partition("(")[0]
        assert name in getattr(module, "__all__", vars(module))
        assert row == entry(module, name)
