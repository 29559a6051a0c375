"""The base class of everything that enters compiled code."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import jax

from jaxbandits.errors import InputError


def static(**options: Any) -> Any:
    """Declare a field as structure: hashable, and compiled anew for each value."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(eq_default=False, field_specifiers=(static,))
class Module:
    """A dataclass that is a pytree. Its fields are leaves, unless declared `static()`.

    `jax.tree_util.register_dataclass` is not used because it gives equal tree structures to
    different classes with like fields, after which `jit` may run the wrong class's code.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        own_fields = bool(inspect.get_annotations(cls))
        dataclasses.dataclass(cls, eq=False, init=own_fields and "__init__" not in cls.__dict__)
        if hasattr(cls, "run_axis") and not cls.__module__.startswith("jaxbandits."):
            # A parent's promise to handle many runs at once says nothing of a user's new methods.
            cls.run_axis = vars(cls).get("run_axis", False)
        fields = dataclasses.fields(cls)
        fixed = [field.name for field in fields if field.metadata.get("static")]
        varying = [field.name for field in fields if field.name not in fixed]

        def flatten(module: Module) -> tuple[list[Any], tuple[Any, ...]]:
            _require_fields(cls, vars(module))
            children = [(jax.tree_util.GetAttrKey(n), getattr(module, n)) for n in varying]
            return children, tuple(getattr(module, name) for name in fixed)

        def unflatten(structure: tuple[Any, ...], children: Iterable[Any]) -> Module:
            module = object.__new__(cls)  # The constructor's checks would reject a gradient.
            vars(module).update(zip(fixed + varying, (*structure, *children), strict=True))
            return module

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. The constructor's checks do not run."""
        _require_fields(type(self), changes)
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


def _require_fields(cls: type[Module], names: Iterable[str]) -> None:
    """Any other attribute would be lost, silently, on the way into compiled code."""
    for name in names:
        if name not in cls.__dataclass_fields__:
            raise InputError(
                f"{cls.__name__} has no field {name!r}. Declare it in the class body, with a "
                f"type, as in `{name}: float`."
            )
