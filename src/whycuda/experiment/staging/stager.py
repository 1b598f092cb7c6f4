"""Gives a trial the look of a repaired target, and touches nothing real."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from whycuda.experiment.staging import commands
from whycuda.loaders.view import FileView
from whycuda.model import repairs as kinds
from whycuda.model.base import with_each_text
from whycuda.model.command import Command
from whycuda.model.observed.target import Target
from whycuda.model.repairs import Repair
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.installed.records import METADATA_ENDINGS, Distribution
from whycuda.repair.disk.changes import (
    EnsureFolder,
    FileChange,
    PlaceFile,
    Remove,
    StepError,
    Tell,
)
from whycuda.repair.disk.environment import site_packages_of
from whycuda.repair.packages.aside import fetch_aside, free_aside_folder
from whycuda.repair.packages.conda import prepare_conda
from whycuda.repair.packages.dependencies import packages_of
from whycuda.repair.packages.downloads import Downloads, NotDownloaded
from whycuda.repair.packages.exchange import work_out_exchange
from whycuda.repair.preparing import (
    Download,
    as_step_error,
    of_kind,
    prepare,
    without_skipped_folders,
)
from whycuda.repair.steps import for_this_start, with_variables

_NO_TARGET = Snapshot(target=Target(kind="program", executable="the command"))

_Value = TypeVar("_Value")


class Staged(NamedTuple):
    command: Command
    files: list[FileChange]
    """By the real environment's paths. Their sources serve later trials too, and must stay."""


class Stager:
    """Stages repairs of one target. `scratch` holds the downloads, and trials must see it."""

    def __init__(
        self, snapshot: Snapshot | None, what_if: WhatIf, scratch: str, tell: Tell
    ) -> None:
        self.snapshot = snapshot or _NO_TARGET
        self.downloads = Downloads(self.snapshot, what_if, scratch, tell, builds=True)

    def stage(
        self,
        command: Command,
        repairs: Sequence[Repair],
        given: Mapping[str, str],
        *,
        as_pins: bool = False,
        syncs: bool = False,
    ) -> Staged:
        """Return a trial of the repairs, or raise `StepError`.

        `given` has the variables that the failing process got. Where a script has made them differ
        from the command's, only a pin can change them. With `syncs`, `uv run` still installs.
        """
        given = commands.as_spelt_here(given)
        repairs = [for_this_start(self.snapshot, it, given) for it in self._beside_asides(repairs)]
        snapshot = without_skipped_folders(with_variables(self.snapshot, given), repairs)
        can_pin = bool(snapshot.target.site_packages)
        variables = of_kind(kinds.PinVariables, repairs)
        pins_variables = not commands.variables_reach_target(snapshot, command, variables, given)
        pins_variables |= as_pins
        in_files, folders = [], []
        for repair in repairs:
            match repair:
                case kinds.PinVariables() if not (can_pin and pins_variables):
                    command = commands.with_variables(command, repair)
                    folders += [it for it in repair.folders if not os.path.isdir(it)]
                case kinds.AddToUserPath(added):
                    addition = kinds.PinVariables(prepend={"PATH": added})
                    command = commands.with_variables(command, addition)
                case kinds.RaiseLimit(resource) if not can_pin or commands.limit_reaches_target(
                    snapshot, command, resource
                ):
                    command = commands.with_raised_limit(command, resource)
                case _:
                    in_files.append(repair)
        if of_kind(kinds.ReplacePackages, in_files) and not syncs:
            command = commands.without_sync(command, snapshot)
        prepared = prepare(
            snapshot, in_files, None, self.downloads, by_experiment=True, for_trial=True
        )
        changes = (change for change in prepared.changes if isinstance(change, FileChange))
        return Staged(command, [*map(EnsureFolder, folders), *changes])

    def _beside_asides(self, repairs: Sequence[Repair]) -> list[Repair]:
        """Return the other repairs, each path into an aside folder led to where its files lie."""
        others: list[Repair] = [it for it in repairs if not isinstance(it, kinds.InstallAside)]
        for aside in of_kind(kinds.InstallAside, repairs):
            folder = self.aside(aside)
            others = [redirected(repair, aside.folder, folder) for repair in others]
        return others

    def needs_download(self, repairs: Sequence[Repair]) -> bool:
        """Whether staging the repairs would run an installer."""
        if not any(isinstance(repair, Download) for repair in repairs):
            return False
        try:
            with self.downloads.only_kept():
                private = of_kind(kinds.InstallPrivately, self._beside_asides(repairs))
                prepare(self.snapshot, private, None, self.downloads)
                self.packages(repairs)
        except (NotDownloaded, StepError) as reason:
            return isinstance(reason, NotDownloaded)
        return False

    def packages(self, repairs: Sequence[Repair]) -> Mapping[str, Distribution]:
        """Return by name the packages that Python would see after the repairs. It may download."""
        snapshot = without_skipped_folders(self.snapshot, repairs)
        replacements = of_kind(kinds.ReplacePackages, repairs)
        packages = packages_of(snapshot.target, snapshot.target.import_path)
        with as_step_error():
            if of_conda := [repair for repair in replacements if repair.conda]:
                prepared = prepare_conda(snapshot, of_conda, self.downloads, by_experiment=True)
                packages = _after_changes(packages, prepared.changes)
            if of_wheels := [repair for repair in replacements if not repair.conda]:
                site_packages_of(snapshot.target)
                made = work_out_exchange(snapshot, of_wheels, self.downloads, by_experiment=True)
                return made._replace(before=packages).after
        return packages

    def fetch(
        self, requirements: Sequence[str], index_url: str | None = None
    ) -> list[Distribution]:
        """Return exactly these releases, unpacked, without their dependencies."""
        site_packages_of(self.snapshot.target)
        with as_step_error():
            return self.downloads.wheels(requirements, index_url)

    def aside(self, repair: kinds.InstallAside) -> str:
        """Fetch the packages, and return the folder where their files can be read now."""
        with as_step_error():
            return fetch_aside(repair, self.downloads)

    def aside_folder(self, label: str) -> str:
        """Return the `folder` for a new `InstallAside`."""
        return free_aside_folder(self.snapshot.target, label)


def redirected(value: _Value, old: str, new: str) -> _Value:
    """Return a repair, or a part of one, with a folder replaced wherever it is named."""
    pattern = re.compile(rf"{re.escape(old)}(?![\w.+-])")
    return with_each_text(value, lambda text: pattern.sub(lambda _: new, text))


def _after_changes(
    packages: Mapping[str, Distribution], changes: Sequence[object]
) -> dict[str, Distribution]:
    """Return the packages, without those whose metadata is removed, and with those placed."""
    gone = {os.path.dirname(it.path) for it in changes if isinstance(it, Remove)}
    sources = {os.path.dirname(it.source) for it in changes if isinstance(it, PlaceFile)}
    new = [Distribution(FileView(), it) for it in sources if it.endswith(METADATA_ENDINGS)]
    kept = {name: package for name, package in packages.items() if package.path not in gone}
    return kept | {package.name: package for package in new}
