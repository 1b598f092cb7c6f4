"""Fetches a package aside, or says which one the system's installer has."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.experiment.candidates.prerequisites.options import Option
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.inquiry import Odds
from whycuda.knowledge.supplies import FileKind, Supply, unpacked_supply
from whycuda.model.actions import Install, InstallSystemPackage
from whycuda.model.findings import Finding, Remedy
from whycuda.model.repairs import InstallAside, PinVariables
from whycuda.repair.disk.changes import StepError
from whycuda.repair.packages.debian import has_apt, packages_to_unpack
from whycuda.rules.describing import is_of_driver
from whycuda.rules.findings import machine_finding

_UNPACKED_LIBRARIES = [
    f"{folder}/lib*.so.*" for folder in ("lib/*", "usr/lib", "usr/lib/*", "usr/lib/*-linux-gnu/*")
]


class Fetched(NamedTuple):
    supply: Supply
    repair: InstallAside
    folder: str
    """Where its files can be read now."""
    path: str
    """The file that it was fetched for."""
    settings: tuple[PinVariables, ...] = ()
    """What its files need in order to work there."""

    def completing(self, option: Option, why: str | None = None) -> Option:
        """Return the option with the installation first. With `why`, that is its finding too."""
        advice = f"install {self.supply.title} into a folder of its own, and {option.advice}"
        summary = _missing(self.supply, why) if why else option.summary
        repairs = (self.repair, *option.repairs, *self.settings)
        return option._replace(summary=summary, advice=advice, repairs=repairs)


def fetched(
    scene: Scene, supplies: Iterable[Supply], find: Callable[[str], Iterable[str]]
) -> Iterator[Fetched]:
    """Yield each supply in whose folder `find` finds the file. Raise `StepError` if none has it."""
    obstacles: list[StepError] = []
    is_found = False
    for supply in (it for it in supplies if not (is_found and it.debian_names)):
        for repair in _installations(scene, supply, obstacles):
            try:
                folder = scene.inquiry.stager.aside(repair)
            except StepError as error:
                obstacles.append(error)
                continue
            if path := next(iter(find(folder)), None):
                is_found = True
                yield _as_fetched(scene, supply, repair, folder, path)
                break
    if obstacles and not is_found:
        raise obstacles[0]


def with_systems_package(
    kind: FileKind, name: str, rows: Sequence[Supply], odds: Odds = Odds.EVIDENT
) -> list[Supply]:
    """Return the table's supplies of a file, and then the system's own if it can be unpacked."""
    is_worth_it = (rows or odds <= Odds.LIKELY) and not is_of_driver(name) and has_apt()
    return [*rows, unpacked_supply(kind, name, rows)] if is_worth_it else list(rows)


def _installations(
    scene: Scene, supply: Supply, obstacles: list[StepError]
) -> Iterator[InstallAside]:
    stager = scene.inquiry.stager
    if supply.wheels and scene.target.site_packages:
        yield InstallAside(stager.aside_folder(" ".join(supply.wheels)), supply.wheels)
    if supply.conda:
        folder = stager.aside_folder(" ".join(supply.conda))
        yield InstallAside(folder, supply.conda, conda=True, alone=supply.alone)
    try:
        for pattern in supply.debian_names:
            if packages := packages_to_unpack(pattern, stager.downloads):
                yield InstallAside(stager.aside_folder(packages[0]), packages, debian=True)
    except StepError as error:
        obstacles.append(error)


def _as_fetched(
    scene: Scene, supply: Supply, repair: InstallAside, folder: str, path: str
) -> Fetched:
    """Return what was fetched. A system's package was built to lie elsewhere, and must be told."""
    if not repair.debian:
        is_tool = repair.conda and supply.conda_variables and os.path.dirname(path).endswith("bin")
        told = (PinVariables(dict(supply.conda_variables)),) if is_tool else ()
        return Fetched(supply, repair, folder, path, told)
    find = partial(scene.view.find_all, [folder])
    settings = [PinVariables({name: it}) for name, at in supply.data.items() for it in find(at)[:1]]
    # These are all new to the system, so they hide nothing from its own programs.
    libraries = tuple(dict.fromkeys(map(os.path.dirname, find(*_UNPACKED_LIBRARIES))))
    if libraries and os.path.dirname(path).endswith("bin"):
        settings.append(PinVariables(prepend={"LD_LIBRARY_PATH": libraries}, for_children=True))
    if supply.title in path:  # no row knows it
        supply = replace(supply, title=f"the package {repair.packages[0]}")
    return Fetched(supply, repair, folder, path, tuple(settings))


def not_installed(
    cause: str,
    supplies: Sequence[Supply],
    why: str,
    *,
    to_build: bool = False,
) -> Finding | None:
    """Return the finding that names the package, with the step for this system."""
    if not supplies:
        return None
    supply, remedies = supplies[0], []
    debian = (to_build and supply.debian_dev) or supply.debian
    rpm = (to_build and supply.rpm_dev) or supply.rpm
    summary = f"install {supply.title}"
    if debian and rpm and os.name != "nt":
        remedies.append(Remedy.of(summary, InstallSystemPackage(debian, rpm)))
    # NVIDIA's wheels for two majors of one library overwrite each other, so those get no command.
    if supply.wheels and (supply.libraries or supply.programs or supply.headers):
        wheels = Install(supply.wheels, with_dependencies=False)
        remedies.insert(0, Remedy.of(f"{summary}, and run `whycuda solve` again", wheels))
    if packages := " ".join(supply.wheels or supply.conda):
        source = "the wheel" if supply.wheels else "conda-forge's"
        remedies.append(Remedy.of(f"{summary} without root, from {source} {packages}"))
    remedies = remedies or [Remedy.of(summary)]
    return machine_finding(cause, supply.title, _missing(supply, why), (), remedies, "possible")


def _missing(supply: Supply, why: str) -> str:
    return f"{supply.title} is not installed, and {why}"
