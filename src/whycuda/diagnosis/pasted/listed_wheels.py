"""Faults among wheels that a list of packages makes likely, and only files would prove."""

import re
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.libraries import CUDAS_WITH_WHEELS, LibraryFamily, families
from whycuda.model.findings import MACHINE, Evidence, Finding, Remedy
from whycuda.model.observed.target import Package
from whycuda.model.paste import Paste
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, numbers, release
from whycuda.rules.describing import titled
from whycuda.rules.findings import new_finding
from whycuda.rules.installed import package_named
from whycuda.rules.remedies.change_words import change_words
from whycuda.rules.remedies.changes import installing

_FOR_GPU = re.compile(r"-(?:gpu|cu\d{3}|cuda\d{2,3}x?)$")
"""Not `-cu12`, which a package of the plain name often installs."""


def wheel_faults(snapshot: Snapshot, system: System) -> Iterator[Finding]:
    """Yield a warning for each library of a framework's that is overwritten or is too old."""
    for name in ("cudnn", "nccl"):  # their files have the same names under every CUDA
        family = families()[name]
        if own := package_named(snapshot, family.wheel_for(major(system.cuda) or 0)):
            yield from _overwritten(snapshot, system, family, own)
            if name not in system.minimums:  # those are the usual rules'
                yield from _older_than_pinned(snapshot, system, family, own)


def twin_faults(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield a warning for each `NAME-gpu` or the like beside its CPU build, if no rule has."""
    listed = {it.name: it for it in paste.description.packages if it.manager == "pip"}
    for name, package in listed.items():
        stem, known = _FOR_GPU.sub("", name), system_of(name)
        twins = [it for it in (stem, f"{stem}-cpu") if it in listed and listed[it].version]
        system = snapshot.system(known.id) if known else None
        # Where the catalogue has CUDA for the plain name too, one release is the same files twice.
        is_same = twins and listed[twins[0]].version == package.version and name.endswith("-gpu")
        is_judged = system and (system.conflicting_packages or (system.cuda and is_same))
        if stem != name and package.version and twins and not is_judged:
            summary = f"{twins[0]} and {name} are probably installed over each other"
            change = installing(snapshot, f"{name}=={package.version}", remove=[*twins, name])
            keep = Remedy.of(f"remove both, and install {name} alone", change)
            yield new_finding(
                MACHINE, "package-conflict", name, summary, [], [keep], "possible", "warning"
            )


def second_copies(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield a note for each framework of which conda and pip list different releases."""
    for system in (it for it in snapshot.systems if it.role == "framework"):
        rows = [it for it in paste.all("version", system.package or "") if it.origin == "list"]
        of_conda = {it.place for it in paste.all("build", system.package or "")}
        for row, other in product(rows, rows):
            is_pair = row.place in of_conda and other.place not in of_conda
            if is_pair and numbers(row.value)[:3] != numbers(other.value)[:3]:
                summary = f"conda lists {system.title} {row.value}, and pip {other.value}"
                way = Remedy("if both are in one environment, remove both and install one again")
                yield fault_in("package-conflict", system.id, summary, row, way, severity="note")


def _overwritten(
    snapshot: Snapshot, system: System, family: LibraryFamily, own: Package
) -> Iterator[Finding]:
    for cuda in CUDAS_WITH_WHEELS:
        other = package_named(snapshot, family.wheel_for(cuda))
        if other and other != own and major(other.version) == major(own.version):
            summary = f"{own.name} and {other.name} write the same files of {family.title}"
            cost = Evidence.cost(f"{system.title} may fail, if {other.name} was installed last")
            change = installing(snapshot, f"{own.name}=={own.version}", remove=[other.name])
            keep = Remedy.of(f"keep only {own.name}", change)
            yield _warning(system, "package-conflict", family, own, summary, cost, keep)


def _older_than_pinned(
    snapshot: Snapshot, system: System, family: LibraryFamily, own: Package
) -> Iterator[Finding]:
    package = package_named(snapshot, system.package)
    for line in package.requires if package else ():
        pinned = line.partition(";")[0].partition("==")[2].strip()
        if requirement_name(line) == own.name and release(own.version) < release(pinned):
            summary = f"{titled(system)} is built for {family.title} {pinned}, not {own.version}"
            cost = Evidence.cost("its import, if it calls a function that the older one lacks")
            change = installing(snapshot, f"{own.name}=={pinned}")
            upgrade = Remedy.of(change_words(snapshot, change.packages), change)
            yield _warning(system, "library-too-old", family, own, summary, cost, upgrade)


def _warning(
    system: System,
    cause: str,
    family: LibraryFamily,
    wheel: Package,
    summary: str,
    cost: Evidence,
    remedy: Remedy,
) -> Finding:
    """Return a warning that names its library, so that a message which blames that joins it."""
    evidence = [replace(cost, names=family.stems[:1])]
    return new_finding(
        system.id, cause, wheel.name, summary, evidence, [remedy], "possible", "warning"
    )
