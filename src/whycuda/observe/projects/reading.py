"""Reads a project of any tool."""

from whycuda.host.environ import THIS_OS
from whycuda.host.saved_text import SavedText
from whycuda.knowledge.portability import Platform, platform_of
from whycuda.loaders.view import FileView
from whycuda.model.observed.project import Project
from whycuda.model.observed.target import Target
from whycuda.observe.projects import manifests
from whycuda.observe.projects.environment_files import add_environment
from whycuda.observe.projects.listing import ProjectListing, Read
from whycuda.observe.projects.requirements_files import add_requirements


def read_saved(path: str) -> str:
    """Return a file's text as it is on disk now, with Unix line ends."""
    return SavedText.decode(FileView().read_bytes(path)).text.replace("\r\n", "\n")


def own_platform(target: Target) -> Platform:
    return platform_of(THIS_OS, target.platform)


def read_project(project: Project, target: Target, read: Read = read_saved) -> ProjectListing:
    """Return what the project's files ask for, with those that they include."""
    listing = ProjectListing()
    match project.tool:
        case "uv":
            manifests.add_uv(listing, read, project.file)
        case "poetry":
            manifests.add_poetry(listing, read, project.file)
        case "pixi":
            manifests.add_pixi(listing, read, project, own_platform(target).subdir)
        case "conda":
            add_environment(listing, read, project.file)
        case _ if project.file.endswith(".toml"):
            manifests.add_standard(listing, manifests.Manifest(read, project.file))
        case _:
            add_requirements(listing, read, project.file)
    return listing
