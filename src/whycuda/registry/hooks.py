"""Calls the functions that a system may have, and keeps a faulty one from doing harm."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from typing import Any, Generic, ParamSpec, TypeVar

import msgspec

from whycuda.model.guard import SystemFault
from whycuda.model.systems import System
from whycuda.registry.known import KnownSystem, known_system

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")


class Hook(Generic[Arguments, Item]):
    """A function in one of a system's modules, which yields or returns any number of items.

    Define it beside the code that calls it, and call it under a guard:

        _FINDINGS: Hook[[Snapshot, System], Finding] = Hook("rules", "findings", Finding)
        found = Guard(system.title, unchecked)(_FINDINGS, system.id, snapshot, system)
    """

    def __init__(
        self, part: str, name: str, *item_types: type, may_raise: tuple[type[Exception], ...] = ()
    ) -> None:
        self._part, self._name, self._item_types = part, name, item_types
        self._may_raise = may_raise

    def is_in(self, id: str | None) -> bool:
        """Whether the system with this id has the function."""
        known = known_system(id)
        return bool(known and self._function(known))

    def __call__(
        self, id: str | None, /, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> list[Item]:
        """Return the items, or none if the system lacks the function. Raise SystemFault."""
        return list(self.each(id, *arguments, **named))

    def each(
        self, id: str | None, /, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Iterator[Item]:
        """Yield the items as the function makes them, for a caller that may stop early."""
        known = known_system(id)
        if not (known and (function := self._function(known))):
            return
        with blaming(known, self._may_raise):
            result = function(*arguments, **named)
            if not isinstance(result, Iterator | list | tuple):
                raise TypeError(f"{self._name} gave a {type(result).__name__}, and not a list")
            yield from (self._checked(known, item) for item in result)

    def _function(self, known: KnownSystem) -> Any:
        with blaming(known):
            return getattr(known.source.import_part(self._part), self._name, None)

    def _checked(self, known: KnownSystem, item: Any) -> Any:
        if not isinstance(item, self._item_types):
            wanted = " or ".join(kind.__name__ for kind in self._item_types)
            raise TypeError(f"{self._name} gave a {type(item).__name__} in place of a {wanted}")
        if not isinstance(item, msgspec.Struct) or known.source.kind == "built-in":
            return item
        # A record takes any value when it is made, and a wrong one would fail far from here.
        typed = msgspec.convert(msgspec.to_builtins(item), type(item))
        return msgspec.structs.replace(typed, facts=item.facts) if type(item) is System else typed


class _PrintingToStderr:
    """Redirects standard output while any thread is inside.

    With a redirection each, the last thread to leave could put another's back for good.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._redirection = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._redirection.enter_context(redirect_stdout(sys.stderr))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._redirection.close()


_printing_to_stderr = _PrintingToStderr()


@contextmanager
def blaming(known: KnownSystem, passed_on: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn whatever a system's code raises into a SystemFault that names its author."""
    try:  # a plug-in's `print` would spoil a report or a snapshot on standard output
        with _printing_to_stderr if known.plug_in else nullcontext():
            yield
    except passed_on:
        raise
    except (Exception, SystemExit) as error:
        raise SystemFault(known.source.title, error) from error
