"""What a plan shows of a repair. Each line starts with `+`, `-` or `~`."""

import os
from collections.abc import Iterator

from whycuda.model import repairs
from whycuda.model.observed.target import Target
from whycuda.model.pins.manifest import MANIFEST_NAME
from whycuda.model.pins.restart import LOADER_LISTS, is_read_at_start
from whycuda.model.process_limits import KINDS
from whycuda.model.repairs import Repair
from whycuda.model.requirements import normalised, requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.repair.disk.changes import describe_changes
from whycuda.repair.pins import renewal
from whycuda.repair.pins.new_pins import PRIVATE_FOLDER
from whycuda.repair.preparing import prepare
from whycuda.repair.settings import editing
from whycuda.repair.steps import secret_among
from whycuda.rules.pins import value_words


def describe(snapshot: Snapshot, repair: Repair) -> Iterator[str]:
    """Yield the repair's lines in a plan."""
    match repair:
        case repairs.AddToUserPath(folders):
            yield "~ your PATH in the registry (HKEY_CURRENT_USER\\Environment):"
            yield from (f"+   {folder}" for folder in folders)
        case repairs.EditSettings():
            yield from editing.describe(repair)
        case repairs.LinkLibrary() | repairs.MoveAside():
            yield from describe_changes(prepare(snapshot, [repair]).changes)
        case repairs.AddModule(_, source):
            yield from describe_changes(prepare(snapshot, [repair]).changes)
            yield from (f"+   {line}" for line in source.splitlines())
        case repairs.ReplacePackages():
            yield from _describe_packages(snapshot, repair)
        case repairs.InstallAside(folder, packages, debian=True):
            needs = f" and {len(packages) - 1} more that it needs" * (len(packages) > 1)
            yield f"+ the system's package {packages[0]}{needs}, unpacked in {folder}"
        case repairs.InstallAside(folder, packages, conda, alone):
            source = f", from conda-forge{'' if alone else ' and with what that needs'}," * conda
            yield f"+ {', '.join(packages)}{source} in {folder}"
        case _:
            yield from _describe_pins(snapshot.target, repair)
            yield from renewal.describe(snapshot)


def _describe_pins(target: Target, repair: Repair) -> Iterator[str]:
    if not target.reads_pth_files:
        yield f"~ {target.path_file}, so that this Python reads its start-up files:"
        yield "+   import site"
    manifest = os.path.join(target.site_packages or "", MANIFEST_NAME)
    pin_files = f"{'~' if os.path.exists(manifest) else '+'} {manifest.removesuffix('json')}*"
    match repair:
        case repairs.PinLibraries(modules, paths):
            yield f"{pin_files}, to load on `import {', '.join(modules)}`:"
            yield from (f"+   {path}" for path in paths)
        case repairs.PinVariables(values, prepend, folders, instead_of):
            yield from (f"+ {folder}" for folder in folders if not os.path.isdir(folder))
            is_kept = not (
                values or repair.drop or repair.for_children or prepend.keys() - LOADER_LISTS
            )
            others = "" if is_kept and prepend else " and the programs that it starts"
            yield f"{pin_files}, for this Python alone{others}:"
            for name, value in values.items():
                yield f"+   unset {name}" if value is None else f"+   set {name}={value}"
            for name, dropped in repair.drop.items():
                yield from (f"+   take {entry} out of {name}" for entry in dropped)
            for name, added in prepend.items():
                yield from (f"+   put {folder} on {name}" for folder in added)
            if instead_of and not secret_among(instead_of):
                yield f"+   only while {value_words(instead_of)}"
            if os.name != "nt" and any(map(is_read_at_start, repair.names)):
                yield "+   for that, Python starts itself again before it runs any of your code"
        case repairs.ImportFirst(module, modules):
            yield f"{pin_files}, to run on `import {', '.join(modules)}`:"
            yield f"+   import {module}"
        case repairs.SkipOnImportPath(folder, modules, in_favour_of):
            imports = f"`import {', '.join(modules)}`" if modules else "every import"
            imports += f" by the programs of {in_favour_of}" * bool(in_favour_of)
            yield f"{pin_files}, to have {imports} pass over this folder, whose files stay:"
            yield f"+   {folder}"
        case repairs.RaiseLimit(resource):
            yield f"{pin_files}, for this Python alone and the programs that it starts:"
            yield f"+   raise the limit on {KINDS[resource].title} as far as you may"
        case repairs.RemovePin(_, paths, variables):
            yield f"{pin_files}, to leave these alone:"
            yield from (f"-   {each}" for each in (*paths, *variables))
        case repairs.RenewPins():
            yield f"{pin_files}:"
        case repairs.InstallPrivately(modules, requirements):
            folder = os.path.join(target.site_packages or "", PRIVATE_FOLDER)
            yield from (f"+ {requirement} in {folder}" for requirement in requirements)
            yield f"{pin_files}, to load that on `import {', '.join(modules)}`"


def _describe_packages(snapshot: Snapshot, repair: repairs.ReplacePackages) -> Iterator[str]:
    manager = "conda" if repair.conda else "pip"
    packages = [each for each in snapshot.packages if each.manager == manager and not each.hidden]
    installed = {package.name: package.version for package in packages}
    for name in repair.remove:
        yield f"- {name} {installed.get(normalised(name), '')}".rstrip()
    source = f" from {repair.index_url}" if repair.index_url else ""
    for requirement in repair.install:
        old = installed.get(requirement_name(requirement))
        instead = "again" if requirement.endswith(f"=={old}") else f"in place of {old}"
        yield f"~ {requirement}{source}, {instead}" if old else f"+ {requirement}{source}"
    if repair.install and repair.with_dependencies:
        yield "+ whatever that needs and the environment lacks"
