"""Works out the edit of a project's files that goes with a change of packages."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from whycuda.host.environ import THIS_OS
from whycuda.host.shell.quoting import command
from whycuda.knowledge.portability import Platform
from whycuda.model.observed.project import Project, ProjectTool
from whycuda.model.observed.target import Target
from whycuda.repair.disk.environment import is_writable
from whycuda.repair.projects.draft import Draft, FileEdit, ProjectError, describe_edit
from whycuda.repair.projects.package_requests import PackageRequests
from whycuda.repair.projects.tools.base import Tool
from whycuda.repair.projects.tools.conda import Conda
from whycuda.repair.projects.tools.pip import Pip, PipTools
from whycuda.repair.projects.tools.pixi import Pixi
from whycuda.repair.projects.tools.poetry import Poetry
from whycuda.repair.projects.tools.uv import Uv

_TOOLS: dict[ProjectTool, type[Tool]] = {
    "uv": Uv,
    "pixi": Pixi,
    "poetry": Poetry,
    "pip": Pip,
    "pip-tools": PipTools,
    "conda": Conda,
}


class ProjectEdit(NamedTuple):
    project: Project
    requests: PackageRequests
    files: tuple[FileEdit, ...]
    lock_words: tuple[str, ...]
    """The command that renews the lock, if there is one."""

    def describe(self) -> Iterator[str]:
        """Yield its lines in a plan."""
        for edit in self.files:
            yield from describe_edit(edit)
        if lock := self.project.lock:
            program, *options = self.lock_words
            words = command(os.path.basename(program), *options, os=THIS_OS)
            sign = "~" if os.path.exists(lock) else "+"
            yield f"{sign} {lock}, by `{words}`, and whatever that moves"


def tool_of(project: Project, target: Target) -> Tool:
    return _TOOLS[project.tool](project, target)


def edit_for(tool: Tool, requests: PackageRequests, platform: Platform | None) -> ProjectEdit:
    """Return the edit that states the requests, for one platform or for all."""
    project = tool.project
    draft = Draft(project, tool.target)
    if not draft.read(project.file) and not os.path.exists(project.file):
        raise ProjectError(f"there is no {project.file}")
    for exclusion in requests.excluded:
        tool.exclude(draft, exclusion, platform)
    for request in requests.wanted:
        tool.require(draft, request, platform)
    files = draft.edits()
    for path in map(os.path.realpath, filter(None, (*(it.path for it in files), project.lock))):
        is_read_only = os.path.exists(path) and not os.access(path, os.W_OK)
        if is_read_only or not is_writable(os.path.dirname(path)):
            raise ProjectError(f"{path} is read-only for this user")
    return ProjectEdit(project, requests, files, tuple(tool.lock_command()))
