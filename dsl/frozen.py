"""Frozen dataclasses that are quick to define.

Python compiles six methods for each, which for over a hundred classes takes longer
than checking a spec. Here all classes share the code of five of those.
"""

import dataclasses
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

_Record = TypeVar("_Record")


def _equals(self: Any, other: Any) -> Any:
    return self._compared(self) == self._compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(self._compared(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _set_once(self: Any, name: str, value: object) -> None:
    if name in (held := self.__dict__) or name not in self.__dataclass_fields__:
        _refuse(self, name)
    held[name] = value


def _refuse(self: Any, name: str) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot change {name!r}")


_SHARED = {"__eq__": _equals, "__hash__": _hash, "__repr__": _repr, "__setattr__": _set_once, "__delattr__": _refuse}


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(kind: type[_Record]) -> type[_Record]:
    """As `dataclass(frozen=True)`."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # or one is made from its signature
    made: Any = dataclasses.dataclass(eq=False, repr=False)(kind)
    # Always a tuple, so that a value that does not equal itself is compared as in any other.
    names = ["__class__", "__class__", *(each.name for each in dataclasses.fields(made) if each.compare)]
    made._compared = attrgetter(*names)
    for name, method in _SHARED.items():
        if name not in vars(made):
            setattr(made, name, method)
    return kind
