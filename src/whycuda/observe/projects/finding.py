"""Finds the file that an environment is made from. Every check does, so it reads very little."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import msgspec
from msgspec.structs import replace

from whycuda.loaders.view import FileView
from whycuda.model.base import Record, WhycudaError
from whycuda.model.observed.project import Declaration, Project, ProjectTool
from whycuda.model.observed.target import Target
from whycuda.model.requirements import normalised
from whycuda.model.versions import dotted, numbers
from whycuda.observe.installed.packages import imported_packages
from whycuda.observe.installed.records import CONDA_META, conda_packages_in
from whycuda.observe.projects.folders import ENVIRONMENT_FILES, project_folders

_LOCKS: dict[ProjectTool, str] = {"uv": "uv.lock", "poetry": "poetry.lock", "pixi": "pixi.lock"}
_POETRY_ENVIRONMENT = re.compile(r".+-([\w-]{8})-py\d\.\d+")
_EXACT_RELEASE = re.compile(r"==\s*(\d[\w.+]*)")
_LEAST_FIT = 0.5
"""The share of a file's packages that must be installed for it to be even a guess."""


class _PixiRecord(Record, frozen=True):
    manifest_path: str


def find_project(
    view: FileView, target: Target, environ: Mapping[str, str], named: str | None
) -> Project | None:
    """Return the project that is `named`, or else the one that is found. An empty name is none."""
    if named == "" or not target.prefix:
        return None
    finder = _Finder(view, target, environ)
    if named:
        return finder.named(os.path.join(target.working_folder, os.path.expanduser(named)))
    guess = None
    for project in finder.candidates():
        if not project.is_guess:
            return project
        guess = guess or project
    return guess


class _Finder:
    def __init__(self, view: FileView, target: Target, environ: Mapping[str, str]) -> None:
        self._view, self._target, self._environ = view, target, environ
        self._prefix = os.path.normpath(target.prefix or "")
        self._parent, self._name = os.path.split(self._prefix)

    def named(self, path: str) -> Project:
        view, path = self._view, os.path.normpath(path)
        if view.is_folder(path):
            names = ("pixi.toml", "pyproject.toml", *ENVIRONMENT_FILES, "requirements.txt")
            path = next(filter(view.is_file, (os.path.join(path, it) for it in names)), path)
        if not view.is_file(path):
            raise WhycudaError(f"--project: {path} is not a project's file, and holds none")
        folder, name = os.path.split(path)
        if name in ("pixi.toml", "pixi.lock") or (name.endswith(".toml") and self._pixi_file()):
            return self._of_pixi(self._pixi_file_in(folder))
        if name in ("pyproject.toml", *_LOCKS.values()):
            tools = {lock: tool for tool, lock in _LOCKS.items()}
            return self._locked(tools.get(name) or self._tool_in(folder) or "uv", folder)
        if name.endswith((".yml", ".yaml")):
            return Project(tool="conda", file=path)
        if not name.endswith((".txt", ".in")):
            kinds = "pyproject.toml, pixi.toml, environment.yml or a requirements file"
            raise WhycudaError(f"--project takes {kinds}, and {name} is none of them")
        compiled = self._of_pip(path.removesuffix(".in") + ".txt") if name.endswith(".in") else None
        return compiled if compiled and compiled.file == path else self._of_pip(path)

    def candidates(self) -> Iterator[Project]:
        if self._target.flavour not in ("venv", "conda"):
            return
        if manifest := self._pixi_file():
            yield self._of_pixi(manifest)
        for folder in dict.fromkeys((self._parent, *project_folders(self._target.working_folder))):
            if self._target.flavour == "conda":
                yield from self._environment_files(folder)
            if (tool := self._tool_in(folder)) and self._is_tools_own(tool, folder):
                yield self._locked(tool, folder)
            yield from self._requirements_files(folder)
            if tool and folder == self._parent:
                yield replace(self._locked(tool, folder), is_guess=True)

    def _pixi_file(self) -> str | None:
        """Return the manifest of the pixi workspace that made the environment."""
        folder, in_pixi, _ = self._prefix.partition(f"{os.sep}.pixi{os.sep}")
        path = self._pixi_file_in(folder) if in_pixi else ""
        with suppress(msgspec.DecodeError):  # a detached environment lies elsewhere
            record = self._view.read_bytes(os.path.join(self._prefix, CONDA_META, "pixi"))
            path = path or msgspec.json.decode(record, type=_PixiRecord).manifest_path
        return path if path and self._view.is_file(path) else None

    def _pixi_file_in(self, folder: str) -> str:
        own = os.path.join(folder, "pixi.toml")
        return own if self._view.is_file(own) else os.path.join(folder, "pyproject.toml")

    def _of_pixi(self, path: str) -> Project:
        lock = os.path.join(os.path.dirname(path), _LOCKS["pixi"])
        is_own = os.path.basename(self._parent) == "envs"
        environment = self._name if is_own else "default"
        return Project(tool="pixi", file=path, lock=lock, environment=environment)

    def _locked(self, tool: ProjectTool, folder: str) -> Project:
        file, lock = (os.path.join(folder, name) for name in ("pyproject.toml", _LOCKS[tool]))
        return Project(tool=tool, file=file, lock=lock)

    def _tool_in(self, folder: str) -> ProjectTool | None:
        """Return the tool that keeps the folder's pyproject.toml."""
        if not (text := self._view.read_text(os.path.join(folder, "pyproject.toml"))):
            return None
        tools: list[ProjectTool] = ["uv", "poetry"]
        if self._target.installer != "uv" or "[tool.poetry" in text:
            tools.reverse()
        locked = (it for it in tools if self._view.is_file(os.path.join(folder, _LOCKS[it])))
        return next(locked, None) or next((it for it in tools if f"[tool.{it}" in text), None)

    def _is_tools_own(self, tool: ProjectTool, folder: str) -> bool:
        """Whether the environment is the one that the tool syncs for the project in a folder."""
        if not self._view.is_file(os.path.join(folder, _LOCKS[tool])):
            return False
        chosen = self._environ.get("UV_PROJECT_ENVIRONMENT") if tool == "uv" else None
        if os.path.normpath(os.path.join(folder, chosen or ".venv")) == self._prefix:
            return True
        in_cache = _POETRY_ENVIRONMENT.fullmatch(self._name) if tool == "poetry" else None
        return bool(in_cache and in_cache[1] == _poetrys_hash(folder))

    def _environment_files(self, folder: str) -> Iterator[Project]:
        for path in self._view.find_all([folder], "environment*.yml", "environment*.yaml"):
            from whycuda.observe.projects.environment_files import names_at_a_glance

            text = self._view.read_text(path)
            history = self._view.read_text(os.path.join(self._prefix, CONDA_META, "history"))
            stated = re.findall(r"^(?:name|prefix):\s*[\"']?([^\s\"']+)", text, re.M)
            is_tied = folder == self._parent or not {self._name, self._prefix}.isdisjoint(stated)
            fit = self._fit(names_at_a_glance(text))
            is_sure = path in history or (is_tied and fit == 1)
            if is_sure or fit >= _LEAST_FIT:
                yield Project(tool="conda", file=path, is_guess=not is_sure)

    def _requirements_files(self, folder: str) -> Iterator[Project]:
        """Yield the file that tells the most of what is installed."""
        paths = self._view.find_all([folder], "requirements*.txt", "*-requirements.txt")
        if not paths:
            return
        from whycuda.observe.projects.listing import ProjectListing
        from whycuda.observe.projects.requirements_files import add_requirements

        merits, entries = {}, {}
        for path in paths:
            add_requirements(listing := ProjectListing(), self._view.read_text, path)
            entries[path] = [it for it in listing.declarations if it.role == "requirement"]
            names = {it.name for it in entries[path] if it.name and not it.marker}
            is_main = os.path.basename(path) == "requirements.txt"
            # A compiled file for development is constrained by the main one, which must move first.
            is_main_lock = is_main and self._of_pip(path).lock is not None
            merits[path] = self._fit(names), is_main_lock, len(names), is_main
        best = max(merits, key=merits.__getitem__)
        fit, _, count, _ = merits[best]
        is_alone = list(merits.values()).count(merits[best]) == 1
        is_beside = fit == 1 and is_alone and folder == self._parent
        is_sure = is_beside and self._has_pinned_releases(entries[best])
        if is_sure or (count and fit >= _LEAST_FIT):
            yield replace(self._of_pip(best), is_guess=not is_sure)

    def _of_pip(self, path: str) -> Project:
        from whycuda.observe.projects.requirements_files import source_of

        if source := source_of(path, self._view.read_text(path)):
            return Project(tool="pip-tools", file=source, lock=path)
        return Project(tool="pip", file=path)

    def _fit(self, names: set[str]) -> float:
        return len(names & self._installed.keys()) / len(names) if names else 1

    def _has_pinned_releases(self, entries: Iterable[Declaration]) -> bool:
        """Whether enough of a file's exact releases are installed. Environments drift a little."""
        met = [
            _release_numbers(pin[1]) == _release_numbers(self._installed[it.name])
            for it in entries
            if not it.marker and (pin := _EXACT_RELEASE.fullmatch(it.versions))
            if it.name in self._installed
        ]
        return sum(met) >= len(met) * _LEAST_FIT

    @cached_property
    def _installed(self) -> dict[str, str]:
        """The version of each installed package, by its name."""
        conda = conda_packages_in(self._view, self._prefix)
        wheels = imported_packages(self._view, self._target.import_path).values()
        return {normalised(it.name): it.version for it in (*conda, *wheels)}


def _release_numbers(version: str) -> str:
    """Return a version without its label and its last zeros: `2.1` for `2.1.0+cu121`."""
    return re.sub(r"(\.0)+$", "", dotted(numbers(version)))


def _poetrys_hash(folder: str) -> str:
    """Return the letters that stand for a project in the name of its environment."""
    import base64
    import hashlib

    digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(folder)))).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]
