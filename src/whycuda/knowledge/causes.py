"""Every cause that a finding can have: what it is, how to confirm it and how to fix it."""

from collections.abc import Container, Iterable
from functools import cache, partial

from msgspec.structs import replace

from whycuda.knowledge.steps import Step
from whycuda.knowledge.tables import read_table
from whycuda.model.base import Record, WhycudaError
from whycuda.registry.known import known_systems
from whycuda.registry.terms import prose_with_terms

UNKNOWN = "unknown-error"
HARMLESS = "harmless-message"
OF_THE_BUILD = (
    *("cpu-only-build", "arch-not-built", "arch-unknown-to-compiler", "driver-too-old"),
    *("package-mismatch", "package-conflict", "extension-not-built"),
)
"""The causes that only another build mends, on any machine with that GPU and driver."""
LAYERS = (
    *("device", "driver", "architecture", "library", "package"),
    *("toolchain", "files", "workload", "log"),
)


class Cause(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str = ""
    layer: str = ""
    headline: str
    """The cause as a finding's summary."""
    meaning: str
    about: str
    notes: dict[str, str] = {}
    """What holds for single systems, by their titles."""
    confirm: Step
    fix: tuple[Step, ...]


@cache
def causes() -> dict[str, Cause]:
    """Return the core's causes and the systems' own by id, from the lowest layer to the highest."""
    found = {
        name: replace(cause, layer=layer)
        for layer in LAYERS
        for name, cause in read_table(f"causes/{layer}", dict[str, Cause]).items()
    }
    for known in (known for known in known_systems() if known.files("causes.toml")):
        found |= known.read("causes.toml", dict[str, Cause], partial(_check, found)) or {}
    ordered = sorted(found, key=lambda name: LAYERS.index(found[name].layer))
    return {name: _with_additions(name, found[name]) for name in ordered}


def cause_named(name: str) -> str:
    """Return the id of a cause as a person may type it, or raise with the nearest ones."""
    wanted = "-".join(name.lower().replace("_", " ").split())
    if wanted in causes():
        return wanted
    import difflib

    close = [known for known in causes() if wanted and wanted in known]
    close = close or difflib.get_close_matches(wanted, causes())
    hint = f"did you mean {' or '.join(close[:4])}?" if close else "`whycuda causes` lists them"
    raise WhycudaError(f"there is no cause {name!r}: {hint}")


def causes_named(names: Iterable[str]) -> tuple[str, ...]:
    """Return the ids of the causes to ignore. One name may list several, with commas."""
    return tuple(cause_named(name) for given in names for name in given.split(","))


def _with_additions(id: str, cause: Cause) -> Cause:
    """Return a page with its id, and with the systems' notes and terms."""
    notes = {it.title: it.notes[id] for it in known_systems() if id in it.notes}
    fix = tuple(replace(step, say=prose_with_terms(step.say)) for step in cause.fix)
    return replace(cause, id=id, notes=notes, fix=fix)


def _check(taken: Container[str], added: dict[str, Cause]) -> None:
    for name, cause in added.items():
        if name in taken:
            raise ValueError(f"there is already a cause `{name}`")
        if cause.layer not in LAYERS:
            raise ValueError(f"the `layer` of `{name}` is none of {', '.join(LAYERS)}")
        if not (cause.confirm.entries_on("linux") and cause.confirm.entries_on("windows")):
            raise ValueError(f"`{name}` has no command that confirms it")
