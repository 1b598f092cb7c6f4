"""What the tools of all projects have in common."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from whycuda.knowledge.portability import Platform, index_name
from whycuda.loaders.view import FileView
from whycuda.model.lists import grouped
from whycuda.model.observed.project import Declaration, Project
from whycuda.model.observed.target import Target
from whycuda.model.requirements import normalised
from whycuda.observe.installed.records import distributions_in
from whycuda.observe.projects.manifests import Keys, Manifest
from whycuda.observe.projects.reading import read_saved
from whycuda.repair.disk.changes import StepError
from whycuda.repair.packages.installers import find_user_tool, run_installer
from whycuda.repair.projects import requirements
from whycuda.repair.projects.draft import Draft, ProjectError
from whycuda.repair.projects.formats import lines, toml
from whycuda.repair.projects.formats.toml import Fields
from whycuda.repair.projects.package_requests import Exclusion, Locked, PackageRequest

_PLACES = ("git", "branch", "rev", "tag", "subdirectory", "path", "url")
_LONGEST_RUN = 1800
_LONGEST_REASON = 400
_FIRST_COMPLAINT = re.compile(r"\xd7|error\b|critical|because |the current project", re.I)
_DRAWING = re.compile(r"[\xd7╰─▶│├└]+")


class Pending(NamedTuple):
    """What a sync would do to the environment."""

    wheels: Mapping[str, str | None] = {}
    """The version to install, by package. It is empty for a path, and None for a removal."""
    conda: Mapping[str, str | None] = {}
    """The same, each with `=BUILD`."""

    def beyond(self, other: "Pending") -> "Pending":
        """Return what a sync would not have done before."""
        pairs = zip(self, other, strict=True)
        return Pending(*(dict(mine.items() - theirs.items()) for mine, theirs in pairs))


class NoDryRun(ProjectError):
    """The tool is too old to tell what a sync would do, as pip is before 22.2."""


class Tool(ABC):
    """Edits a project's files in a draft, and runs its tool. Both raise `ProjectError`."""

    def __init__(self, project: Project, target: Target) -> None:
        self.project, self.target = project, target
        self.folder = os.path.dirname(project.file)

    @abstractmethod
    def sync_words(self) -> str:
        """Return the command by which people bring this environment in line with the files."""

    @abstractmethod
    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        """Have the files ask for these releases: on one platform, or with None on all."""

    @abstractmethod
    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None: ...

    @abstractmethod
    def pending(self, names: Sequence[str]) -> Pending:
        """Ask what a sync would do, with the optional parts that list these packages."""

    def lock_command(self) -> list[str]:
        """Return the command that renews the lock, and moves as little in it as it can."""
        return []

    def renew_lock(self) -> None:
        self.run(self.lock_command())

    def sync_if_idle(self, pending: Pending) -> bool:
        """Sync for real if that replaces no package, and return whether it did.

        This is for the tools that sync before each command, and may then need the network to build
        the project's own package.
        """
        return False

    def locked(self) -> Locked:
        packages = Manifest(read_saved, self.project.lock or "").tables("package")
        return grouped((normalised(str(it.get("name"))), str(it.get("version"))) for it in packages)

    def program(self, name: str) -> str:
        if not (found := find_user_tool(name)):
            raise ProjectError(f"{name} is not on PATH")
        return found

    def variables(self) -> dict[str, str]:
        return {}

    def run(self, words: Sequence[str], folder: str | None = None) -> list[str]:
        """Return the lines that a command prints."""
        printed: list[str] = []
        variables, place = self.variables(), folder or self.folder
        try:
            run_installer(words, variables, place, printed.append, _LONGEST_RUN)
        except StepError as error:
            name = os.path.basename(words[0])
            if any("no such option: --dry-run" in line for line in printed):
                raise NoDryRun("this pip is too old for a dry run") from None
            raise ProjectError(f"{name} refused it: {_reason(printed) or error}") from None
        return [line.strip() for line in printed]


def _reason(printed: Sequence[str]) -> str:
    first = next((n for n, line in enumerate(printed) if _FIRST_COMPLAINT.search(line)), -3)
    words = " ".join(_DRAWING.sub("", " ".join(printed[first:])).split())
    words = re.split(r" (?:help|hint): ", words)[0].removeprefix("Error: ").removeprefix("error: ")
    return words if len(words) <= _LONGEST_REASON else f"{words[:_LONGEST_REASON]}…"


def replace_entry(draft: Draft, entry: Declaration, new: Sequence[str]) -> None:
    """Put requirements in the place of one, in whatever kind of file that is."""
    if entry.file.endswith(".toml"):
        toml.replace_in_list(draft, entry.file, entry.keys, entry.text, new)
    else:
        lines.replace_line(draft, entry, new)


def restate(
    draft: Draft, entries: Iterable[Declaration], request: PackageRequest, platform: Platform | None
) -> None:
    for entry in entries:
        replace_entry(draft, entry, requirements.restated(entry, request, platform))


def restated_fields(request: PackageRequest, old: Fields, index_key: str, *others: str) -> Fields:
    """Return a table's entry for the request, without a repository, a path or the `others`."""
    dropped = (*_PLACES, *others, *[index_key] * request.leaves_index)
    new = {key: value for key, value in old.items() if key not in dropped}
    new["version"] = requirements.versions_for(request, old.get("version", "")) or "*"
    extras = [*dict.fromkeys((*old.get("extras", ()), *request.extras))]
    return new | ({"extras": extras} if extras else {})


def withdraw(draft: Draft, entries: Iterable[Declaration], platform: Platform | None) -> None:
    for entry in entries:
        replace_entry(draft, entry, requirements.elsewhere(entry, platform))


def has_requirement(entries: Iterable[Declaration]) -> bool:
    return any(entry.role == "requirement" for entry in entries)


def refuse_if_contested(request: PackageRequest) -> None:
    """Raise for a request that needs an override, in a tool that has none."""
    if request.contested_by:
        holder, requirement = request.contested_by
        raise ProjectError(f"{holder} requires {requirement.partition(';')[0]}")


def refuse_if_from_conda(request: PackageRequest, target: Target) -> None:
    """Raise for a wheel that would go over a package which conda has installed."""
    installed = () if request.conda else distributions_in(FileView(), target.site_packages or "")
    if any(it.name == request.name and it.installer == "conda" for it in installed):
        raise ProjectError(f"conda supplies {request.name} there")


def named_index(draft: Draft, path: str, keys: Keys, url: str, **fields: object) -> str:
    """Return the name under which a file lists an index, which is added if it is not there."""
    listed = Manifest(draft.read, path).tables(*keys)
    for index in listed:
        if str(index.get("url")).rstrip("/") == url.rstrip("/") and "name" in index:
            return str(index["name"])
    name = index_name(url)
    while any(index.get("name") == name for index in listed):
        name += "-2"
    toml.add_table(draft, path, keys, {"name": name, "url": url, **fields})
    return name
