"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click
from msgspec.structs import replace

from whycuda.cli.numbers import WholeNumber
from whycuda.model.base import WhycudaError
from whycuda.model.request import OWN_TARGETS, Request

Command = Callable[..., None]

APPLICATIONS = ("julia", "matlab")
TARGETS = (*OWN_TARGETS, *APPLICATIONS)


def target_options(command: Command, *, for_python: bool = False) -> Command:
    """Add the options that name a target, and pass them on as `request`.

    The help of a command that is only `for_python` leaves out the other targets.
    """
    other = functools.partial(click.option, hidden=for_python)
    place = functools.partial(other, is_flag=False, flag_value="")

    @click.option("--python", metavar="ENV", help="Work on this Python, or environment folder.")
    @other("--program", metavar="FILE", help="Work on this executable or library.")
    @other("--pid", type=WholeNumber(1), metavar="PID", help="Work on this process.")
    @place("--julia", metavar="[PROJECT]", help="Work on this Julia project, or the default one.")
    @place("--matlab", metavar="[ROOT]", help="Work on this MATLAB, or the one in a usual place.")
    @functools.wraps(command)
    def with_request(**options: Any) -> None:
        target = {name: options.pop(name) for name in OWN_TARGETS}
        places = {name: it for name in APPLICATIONS if (it := options.pop(name)) is not None}
        if not names_a_target():
            target["python"] = click.get_current_context().obj  # set by `python -m whycuda`
        command(request=Request(**target, applications=places), **options)

    return with_request


def python_options(command: Command) -> Command:
    """Add `target_options` to a command that works only on a Python."""
    return target_options(command, for_python=True)


def project_flags(command: Command) -> Command:
    """Add `--project` and `--no-project`, and pass them on as `project`."""

    @click.option("--project", metavar="FILE", help="Your requirements or project file.")
    @click.option("--no-project", is_flag=True, help="Do not look for such a file.")
    @functools.wraps(command)
    def with_project(project: str | None, no_project: bool, **rest: Any) -> None:
        if project is not None and no_project:
            raise WhycudaError("give only one of --project and --no-project")
        if project:
            from whycuda.observe.projects.folders import named_project

            project = named_project(project)
        command(project="" if no_project else project, **rest)

    return with_project


def project_options(command: Command) -> Command:
    """Add the same to the `request`. With no other target, the project's environment is meant."""

    @project_flags
    @functools.wraps(command)
    def with_request(request: Request, project: str | None, **rest: Any) -> None:
        if project and not names_a_target():
            from whycuda.observe.projects.folders import environment_of

            request = replace(request, python=environment_of(project) or request.python)
        command(request=replace(request, project=project), **rest)

    return with_request


def names_a_target() -> bool:
    """Whether an option names the target. `python -m whycuda` has a target that nobody named."""
    given = click.get_current_context().params
    return any(given[name] is not None for name in TARGETS)


def for_option(words: str, *, only: bool = False) -> Callable[[Command], Command]:
    """Add `--for` to the `request`. With `only`, the other systems are left out."""

    def decorate(command: Command) -> Command:
        @click.option("--for", "named", metavar="PACKAGE", multiple=True, help=words)
        @functools.wraps(command)
        def with_named(request: Request, named: tuple[str, ...], **rest: Any) -> None:
            command(request=replace(request, named=named, only_named=only), **rest)

        return with_named

    return decorate


def what_if_options(command: Command) -> Command:
    """Add `--gpu` and `--driver`, and pass them on as `what_if`."""

    @click.option(
        "--gpu",
        metavar="GPU",
        multiple=True,
        help="Assume this GPU, such as A100 or 8.0.",
    )
    @click.option("--driver", metavar="VERSION", help="Assume this driver, such as 570.86.")
    @functools.wraps(command)
    def with_what_if(gpu: tuple[str, ...], driver: str | None, **rest: Any) -> None:
        from whycuda.knowledge.gpus import parse_what_if

        command(what_if=parse_what_if(gpu, driver), **rest)

    return with_what_if


def depth_options(command: Command) -> Command:
    """Add `--static` and `--deep` to the `request`."""

    @click.option("--static", is_flag=True, help="Only read files, and run no code.")
    @click.option("--deep", is_flag=True, help="Also import each framework and run a small job.")
    @functools.wraps(command)
    def with_depth(request: Request, static: bool, deep: bool, **rest: Any) -> None:
        if static and deep:
            raise WhycudaError("give only one of --static and --deep")
        depth = "static" if static else "deep" if deep else "default"
        command(request=replace(request, depth=depth), **rest)

    return with_depth


def image_options(command: Command) -> Command:
    """Add `--root` and `--env` to the `request`."""

    @click.option("--root", metavar="DIR", help="Look inside this unpacked container image.")
    @click.option("--env", metavar="NAME=VALUE", multiple=True, help="Set this in that image.")
    @functools.wraps(command)
    def with_image(request: Request, root: str | None, env: tuple[str, ...], **rest: Any) -> None:
        if root is not None:
            from whycuda.observe.images.root import inside_image

            if not names_a_target():
                request = replace(request, python=None)
            request = inside_image(request, root, env)
        elif env:
            raise WhycudaError("--env goes with --root; otherwise set the variable in your shell")
        command(request=request, **rest)

    return with_image


def file_options(command: Command) -> Command:
    """Add the options that systems declare to the `request`. Each is a parameter `file_NAME`."""
    from whycuda.registry.known import declared_options

    parameters = {name: "file_" + name.replace("-", "_") for name in declared_options()}

    @functools.wraps(command)
    def with_files(request: Request, **rest: Any) -> None:
        given = {name: rest.pop(parameter) for name, parameter in parameters.items()}
        files = {name: path for name, path in given.items() if path is not None}
        command(request=replace(request, files=files), **rest)

    for name, option in declared_options().items():
        click.option(f"--{name}", parameters[name], metavar="PATH", help=option.help)(with_files)
    return with_files


def complete_cause(_context: object, _parameter: object, start: str) -> list[str]:
    from whycuda.knowledge.causes import causes

    return [cause for cause in causes() if cause.startswith(start)]
