"""Remedies that change the target's packages or variables, or that name `whycuda fix`."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from whycuda.knowledge.install_tables import install_tables
from whycuda.model.actions import AddToList, DropFromList, Fix, Install, MakeFolder, Run
from whycuda.model.findings import Remedy
from whycuda.model.observed.libraries import Owner
from whycuda.model.observed.target import Package
from whycuda.model.repairs import PinVariables, Repair, SetVariable
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.rules.describing import listed, set_in
from whycuda.rules.hardware import capabilities
from whycuda.rules.installed import package_named
from whycuda.rules.remedies.change_words import change_words
from whycuda.rules.remedies.search_paths import is_on_pythonpath


def installing(
    snapshot: Snapshot,
    *packages: str,
    remove: Iterable[str] = (),
    with_dependencies: bool = False,
    index_url: str | None = None,
    conda: bool = False,
) -> Install:
    """Return the action that installs these, again if a package of that name is there."""
    remove = tuple(remove)
    present = {package.name for package in snapshot.packages} - {*remove, "cuda-version"}
    again = tuple(name for name in map(requirement_name, packages) if name in present)
    return Install(
        packages,
        remove,
        again,
        with_dependencies=with_dependencies,
        index_url=index_url,
        conda=conda,
    )


def install_remedy(snapshot: Snapshot, action: Install, why: str = "") -> Remedy:
    """Return the remedy that changes packages, and says from which versions to which."""
    return Remedy.fixable(change_words(snapshot, action.packages) + f", {why}" * bool(why), action)


def building(
    snapshot: Snapshot, package: str, *options: str, variables: Mapping[str, str] | None = None
) -> Install:
    """Return the action that builds a package anew. A cache would hand back the last build."""
    action = installing(snapshot, package)
    return replace(action, cache=False, options=options, variables=dict(variables or {}))


def reinstall_remedy(snapshot: Snapshot, owners: Sequence[Owner | Package]) -> list[Remedy]:
    """Return the remedy that installs the same releases again, with the first one's manager."""
    if not owners:
        return []
    manager = owners[0].manager
    alike = {owner.name: owner.version for owner in owners if owner.manager == manager}
    summary = "reinstall " + listed([" ".join(it).strip() for it in alike.items()])
    if manager == "dpkg":
        return [Remedy.of(summary, Run.sudo("apt", "install", "--reinstall", *alike))]
    tables = install_tables().values() if "+" in "".join(alike.values()) else ()
    indexes = (it.index_of(alike[n]) for it in tables for n in alike if n.startswith(it.package))
    index_url = next(filter(None, indexes), None)
    same = (f"{name}=={version}" if version else name for name, version in alike.items())
    action = installing(snapshot, *same, index_url=index_url, conda=manager == "conda")
    folder = None if action.conda else _own_folder_of(snapshot, alike)
    return [Remedy.fixable(summary, replace(action, folder=folder))]


def _own_folder_of(snapshot: Snapshot, names: Iterable[str]) -> str | None:
    """Return the folder on PYTHONPATH that holds all these NVIDIA wheels: RPATHs lead there."""
    wheels = (
        package_named(snapshot, name) if name.startswith("nvidia-") else None for name in names
    )
    folder, *others = {wheel.location if wheel else None for wheel in wheels}
    return folder if folder and not others and is_on_pythonpath(snapshot, folder) else None


def variable_remedy(
    snapshot: Snapshot, name: str, value: str | None = None, summary: str = ""
) -> Remedy:
    """Return the remedy that sets or unsets a variable, and says where its value comes from."""
    place = name in snapshot.variables and set_in(snapshot, name, snapshot.variables[name].value)
    summary = (summary or f"unset {name}") + (f", here and in {place}" if place else "")
    return Remedy.fixable(summary, SetVariable(name, value))


def in_this_shell(summary: str, pin: PinVariables) -> Remedy:
    """Return the remedy that makes a pin's changes to variables by hand, for one shell."""
    return Remedy.of(
        summary,
        *map(MakeFolder, pin.folders),
        *(SetVariable(name, value) for name, value in pin.values.items()),
        *(DropFromList(name, it) for name, entries in pin.drop.items() for it in entries),
        *(AddToList(name, folders) for name, folders in pin.prepend.items()),
    )


def fix_remedy(
    snapshot: Snapshot, system: System, summary: str, repair: Repair, *options: str
) -> Remedy:
    """Return the remedy that has `whycuda fix` make a repair, with any further options."""
    return Remedy.fixable(summary, Fix(repair, (*fix_options(snapshot, system), *options)))


def fix_options(snapshot: Snapshot, system: System) -> tuple[str, ...]:
    """Return the options with which `whycuda fix` counts a system's fault as this report does."""
    return *("--for", system.id) * system.is_incidental, *supposed_options(snapshot)


def supposed_options(snapshot: Snapshot) -> list[str]:
    """Return the options that describe a supposed machine to another command."""
    if not snapshot.machine.supposed:
        return []
    words = [word for each in capabilities(snapshot) for word in ("--gpu", each)]
    driver = snapshot.machine.driver.kernel_version
    return [*words, "--driver", driver] if driver else words
