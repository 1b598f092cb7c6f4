"""The NTSTATUS codes with which Windows ends a process. `ntstatus.toml` lists the known ones."""

from functools import cache

import msgspec

from whycuda.model.base import Record

_POSSIBLE = range(0x40000000, 0xFFFF0000)  # above it is a death by a signal, taken as unsigned
_UNLISTED = range(0xC0000000, 0xC1000000)
_UNLISTED_WARNINGS = range(0x80000001, 0x80000400)


class Status(Record, frozen=True, forbid_unknown_fields=True):
    name: str
    meaning: str
    cause: str = "native-crash"
    """The cause that it points to. Empty where the user or the system asked for the end."""

    @property
    def is_loaders(self) -> bool:
        """Whether the loader ended the process, for want of a DLL that it could use."""
        return "DLL" in self.meaning


@cache
def _listed() -> dict[str, Status]:
    with open(__file__.removesuffix(".py") + ".toml", "rb") as file:
        return msgspec.toml.decode(file.read(), type=dict[str, Status])


def status_for(code: int) -> Status | None:
    """Return the NTSTATUS of a signed or unsigned exit code, or None for an ordinary code."""
    if (code := code & 0xFFFFFFFF) not in _POSSIBLE:
        return None
    unlisted = Status(f"0x{code:08X}", "a native exception")
    is_exception = code in _UNLISTED or code in _UNLISTED_WARNINGS
    return _listed().get(unlisted.name, unlisted if is_exception else None)


def status_named(name: str | None) -> Status | None:
    if name and name.startswith("0x"):
        return status_for(int(name, 16))
    return next((it for it in _listed().values() if it.name == name), None) if name else None


def describe_status(name: str) -> str:
    """Return an NTSTATUS in words, as `an access violation (0xC0000005)`, or else the name."""
    code = next((code for code, it in _listed().items() if it.name == name), name)
    return f"{status.meaning} ({code})" if (status := status_named(name)) else name
