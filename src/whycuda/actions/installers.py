"""The commands of pip, uv, conda and the Linux distributions' installers."""

from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.actions.context import WritingContext
from whycuda.actions.shells import Dialect
from whycuda.model.actions import Install, InstallSystemPackage
from whycuda.model.observed.target import Target
from whycuda.model.requirements import requirement_name

_ACTIVE_PYTHON = Target(kind="python", executable="python")
_SYSTEM_INSTALLERS = {
    **dict.fromkeys(("debian", "ubuntu"), "apt"),
    **dict.fromkeys(("rhel", "fedora"), "dnf"),
    "suse": "zypper",
}

Words = list[str]


def install_lines(action: Install, context: WritingContext, dialect: Dialect) -> list[str]:
    """Return the lines that remove and install packages with the target's own installer."""
    target = context.target or _ACTIVE_PYTHON
    python = target if target.kind == "python" else _ACTIVE_PYTHON
    if action.conda:
        steps = list(_with_conda(action, target))
    elif python.installer == "uv":
        steps = list(_with_uv(action, python))
    else:
        steps = list(_with_pip(_with_neighbours(action, context), python))
    if not steps:
        return []
    lines = [*map(dialect.run, steps[:-1]), *dialect.run_with(action.variables, steps[-1])]
    is_pixis = python.made_from and python.made_from.tool == "pixi"
    is_condas = python.flavour == "conda" and not context.is_described
    may_lack_pip = python.flavour == "venv" or is_pixis or is_condas
    has_pip = not may_lack_pip or any(it.name == "pip" for it in context.packages)
    if not (has_pip or action.conda or python.installer == "uv"):
        bootstrap = dialect.run((python.executable, "-m", "ensurepip"))
        lines[0] = dialect.if_it_worked(bootstrap, lines[0])
    return lines


def install_needs_root(action: Install, context: WritingContext) -> bool:
    """Whether the user may not write to the target. A system's pip then uses the user's folder."""
    target = context.target or _ACTIVE_PYTHON
    return not (action.folder or target.writable or target.flavour in ("system", "store"))


def system_package_lines(
    action: InstallSystemPackage, context: WritingContext, dialect: Dialect
) -> list[str]:
    """Return the line that installs a system package, or none for an unknown distribution."""
    installer = _SYSTEM_INSTALLERS.get(context.distribution or "")
    package = action.debian if installer == "apt" else action.rpm
    return [dialect.run((installer, "install", package), as_root=True)] if installer else []


def _with_pip(action: Install, python: Target) -> Iterator[Words]:
    # Without -s, an embedded Python's pip takes another Python's user packages for its own.
    pip = [python.executable, *["-s"] * (python.flavour == "embedded"), "-m", "pip"]
    place = ["--break-system-packages"] * python.externally_managed
    # Forcing would reinstall every dependency too, at its newest.
    removed_first = action.reinstall if action.with_dependencies else ()
    if remove := [*action.remove, *removed_first]:
        yield [*pip, "uninstall", "-y", *place, *remove]
    if action.packages:
        force = ["--force-reinstall"] * bool(action.reinstall and not removed_first)
        yield [*pip, "install", *place, *force, *_wheel_words(action, "--no-cache-dir")]


def _with_uv(action: Install, python: Target) -> Iterator[Words]:
    place = ["--break-system-packages"] * python.externally_managed
    place += ["--python", python.executable]
    if action.remove:
        yield ["uv", "pip", "uninstall", *place, *action.remove]
    if action.packages:
        force = [word for name in action.reinstall for word in ("--reinstall-package", name)]
        yield ["uv", "pip", "install", *place, *force, *_wheel_words(action, "--no-cache")]


def _wheel_words(action: Install, no_cache: str) -> Words:
    """Return the words after `install` that pip and uv share."""
    return [
        *["--upgrade"] * action.upgrade,
        *["--no-deps"] * (not action.with_dependencies),
        *(["--index-url", action.index_url] if action.index_url else []),
        *action.packages,
        *(["--target", action.folder] if action.folder else []),
        *[no_cache] * (not action.cache),
        *action.options,
    ]


def _with_neighbours(action: Install, context: WritingContext) -> Install:
    """Return the action with all of NVIDIA's wheels in its folder, since pip replaces `nvidia`."""
    there = {
        package.name: f"{package.name}=={package.version}"
        for package in context.packages
        if package.location == action.folder and package.name.startswith("nvidia-")
    }
    if not there:
        return action
    there |= {requirement_name(each): each for each in action.packages}
    return replace(action, packages=tuple(there.values()), upgrade=True)


def _with_conda(action: Install, target: Target) -> Iterator[Words]:
    conda = target.conda_tool or "conda"
    place = ["-p", target.prefix] if target.prefix and target.flavour == "conda" else []
    if action.remove:
        yield [conda, "remove", "-y", *place, "--force", *action.remove]
    if action.packages:
        agreed = ["-y"] * (not action.with_dependencies)  # a wider change is shown first
        channel = ["-c", action.channel] if action.channel else []
        force = ["--force-reinstall"] * bool(action.reinstall)
        yield [conda, "install", *agreed, *place, *channel, *force, *action.packages]
