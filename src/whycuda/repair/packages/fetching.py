"""Has the environment's own installer put wheels into a scratch prefix, and nowhere else."""

import os
from collections.abc import Mapping, Sequence

from whycuda.host.files import is_root_in_users_folder
from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target
from whycuda.observe.installed.records import Distribution, distributions_in
from whycuda.observe.installed.requirements import name_of, parse_requirement
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.packages.dependencies import is_met
from whycuda.repair.packages.installers import install_command, run_for_target
from whycuda.repair.packages.pixi_marks import mark_as_pixis
from whycuda.repair.packages.replacing import is_damaged_in_cache


def fetch_wheels(
    target: Target,
    requirements: Sequence[str],
    index_url: str | None,
    scratch: str,
    tell: Tell,
    *,
    options: Sequence[str] = ("--only-binary", ":all:"),
    variables: Mapping[str, str] | None = None,
    seconds: float | None = None,
) -> list[Distribution]:
    """Install exactly these into a new scratch prefix, without their dependencies."""
    command = install_command(target)
    command += ["--no-deps", *options]
    command += ["--index-url", index_url] if index_url else []

    def fetch(*further: str) -> list[Distribution]:
        prefix = files.new_folder(scratch)
        words = [*command, *further, "--prefix", prefix, "--", *requirements]
        run_for_target(target, words, scratch, tell, seconds, variables)
        return _distributions_under(prefix)

    may_cache = not is_root_in_users_folder(os.path.expanduser("~"))
    fetched = fetch() if may_cache else fetch("--no-cache-dir")
    if may_cache and any(is_damaged_in_cache(each, symlinks=True) for each in fetched):
        tell("the installer's cache holds a damaged copy; downloading again without it")
        fetched = fetch("--no-cache-dir")
    if not fetched:
        raise StepError(f"the installer fetched nothing for {', '.join(requirements)}")
    _refuse_if_overridden(requirements, {package.name: package for package in fetched})
    if target.made_from and target.made_from.tool == "pixi":
        for package in fetched:
            mark_as_pixis(package)
        return [Distribution(FileView(), package.path) for package in fetched]
    return fetched


def _refuse_if_overridden(requirements: Sequence[str], fetched: dict[str, Distribution]) -> None:
    """Raise if uv has silently obeyed an override, which is often the fault itself."""
    for wanted in filter(None, map(parse_requirement, requirements)):
        if name_of(wanted) in fetched and not is_met(wanted, fetched):
            raise StepError(
                f"the installer's settings put {fetched[name_of(wanted)]} in place of {wanted}; "
                "change that in [tool.uv] override-dependencies, uv.toml or UV_OVERRIDE"
            )


def _distributions_under(prefix: str) -> list[Distribution]:
    """Return the packages in a prefix, whichever layout the interpreter gives it."""
    found = []
    for folder, folders, _ in os.walk(prefix):
        if os.path.basename(folder) in ("site-packages", "dist-packages"):
            found += distributions_in(FileView(), folder)
            folders.clear()
    return found
