"""What every record and every error of whycuda derives from."""

from collections.abc import Callable
from typing import TypeVar, cast

import msgspec

_Value = TypeVar("_Value")


class Record(msgspec.Struct, frozen=True):
    """An immutable value that survives a round trip through JSON."""


def with_each_text(value: _Value, change: Callable[[str], str]) -> _Value:
    """Return a record, a tuple or a dictionary with every text in it changed, but for the keys."""
    new: object = value
    if isinstance(value, str):
        new = change(value)
    elif isinstance(value, tuple):
        new = tuple(with_each_text(item, change) for item in value)
    elif isinstance(value, dict):
        new = {key: with_each_text(item, change) for key, item in value.items()}
    elif isinstance(value, msgspec.Struct):
        new = type(value)(**with_each_text(msgspec.structs.asdict(value), change))
    return cast(_Value, new)


class WhycudaError(Exception):
    """A wrong call or unreadable input. The message is one line, fit to show to the user."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it without `__init__`, which in a subclass need not take the message."""
        return _rebuilt, (type(self), self.args), self.__dict__


def _rebuilt(kind: type[WhycudaError], arguments: tuple[object, ...]) -> WhycudaError:
    return kind.__new__(kind, *arguments)


class UsageError(WhycudaError):
    """An argument of the Python API has a wrong type or value."""


class NoPython(WhycudaError):
    """No target was named, and there is no Python to take for it."""
