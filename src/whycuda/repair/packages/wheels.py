"""Puts downloaded wheels in the place of installed packages."""

import os
from collections.abc import Collection, Iterable

from whycuda.knowledge.portability import LIBRARY_WHEELS
from whycuda.loaders.view import FileView
from whycuda.model.snapshot import Snapshot
from whycuda.observe.imports.package_graph import main_module
from whycuda.observe.installed.records import Distribution, distributions_in
from whycuda.observe.installed.requirements import name_of
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import Change, StepError
from whycuda.repair.disk.environment import site_packages_of
from whycuda.repair.packages.dependencies import newly_unmet
from whycuda.repair.packages.exchange import Exchange, packages_of_systems
from whycuda.repair.packages.foreign import files_from_conda
from whycuda.repair.packages.replacing import Prepared, paths_of, replace_files
from whycuda.repair.places import root_of


def prepare_wheels(
    snapshot: Snapshot, exchange: Exchange, *, by_experiment: bool = False
) -> Prepared:
    """Return the changes that make the exchange.

    Only one that is found `by_experiment` may break a requirement of a package that is no system.
    """
    target, (before, removed, fetched) = snapshot.target, exchange
    site = site_packages_of(target)
    if not by_experiment:
        _refuse_if_elsewhere(snapshot, site, removed)
    notes, at_risk = _clashes(snapshot, exchange, by_experiment)
    leaving = (before[name] for name in sorted({*removed, *fetched} & before.keys()))
    for package in (it for it in leaving if it.installer == "conda" and it.site == site):
        notes.append(f"conda still lists {package}, and may put it back when it next changes that")
    changes = exchange_packages(site, root_of(target), removed, fetched.values())
    return Prepared(changes, tuple(notes), tuple(filter(None, map(main_module, at_risk))))


def exchange_packages(
    site: str, root: str, removed: Collection[str], fetched: Iterable[Distribution]
) -> list[Change]:
    """Return the changes that remove packages and put the fetched ones in.

    Unlike an installer's, they spare a file that another package lists.
    """
    new: dict[str, str] = {}
    leaving = set(removed)
    for package in fetched:
        leaving.add(package.name)
        for source in filter(os.path.lexists, paths_of(package)):
            path = os.path.normpath(os.path.join(site, os.path.relpath(source, package.site)))
            if os.name == "nt" and not files.is_inside(source, package.site):
                # A user's own `Scripts` is one level nearer to site-packages than a prefix's.
                prefix = os.path.dirname(os.path.dirname(package.site))
                path = os.path.normpath(os.path.join(root, os.path.relpath(source, prefix)))
            if not files.is_inside(path, root):
                raise StepError(f"{package} would put a file outside the environment: {path}")
            new[path] = source
    old: set[str] = set()
    shared: set[str] = set()
    for package in distributions_in(FileView(), site):
        if package.name not in leaving:
            shared.update(paths_of(package))
            continue
        of_conda = files_from_conda(package, root)
        if not (package.files or of_conda or package.path.endswith(".dist-info")):
            raise StepError(f"{package} has no list of its files, so it cannot be removed safely")
        old.update(path for path in (*paths_of(package), *of_conda) if files.is_inside(path, root))
    return replace_files(old - shared, new, site)


def _refuse_if_elsewhere(snapshot: Snapshot, site: str, removed: Collection[str]) -> None:
    for package in snapshot.packages:
        leaves = package.name in removed and package.manager == "pip" and not package.hidden
        if leaves and os.path.realpath(package.location or site) != os.path.realpath(site):
            why = "which other environments may share"
            raise StepError(f"{package.name} is in {package.location}, {why}")


def _clashes(
    snapshot: Snapshot, exchange: Exchange, by_experiment: bool
) -> tuple[list[str], list[Distribution]]:
    """Return notes on broken requirements, and their holders that are no systems."""
    notes, at_risk, after = [], [], exchange.after
    project = snapshot.target.made_from
    is_declared = project and not project.is_guess  # the plan then says what a sync will do
    for holder, requirement in newly_unmet(exchange.before, after, snapshot.target.python_version):
        name = name_of(requirement)
        clash = f"{holder} asks for {requirement.name}{requirement.specifier}"
        is_minor = name not in after or name.startswith(LIBRARY_WHEELS)
        if holder.name not in packages_of_systems(snapshot):
            if not (is_minor or by_experiment):
                raise StepError(f"{clash}, which {after[name]} would break")
            at_risk.append(holder)
        if (is_minor or by_experiment) and not is_declared:
            notes.append(f"{clash}, so installing {holder.name} again would bring that back")
    return notes, list(dict.fromkeys(at_risk))
