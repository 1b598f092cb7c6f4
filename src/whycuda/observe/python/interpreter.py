"""Describes a Python from its files, as its own start-up would find them, without running it."""

import locale
import os
import re
from collections.abc import Iterator, Mapping

from whycuda.binaries.elf import Elf
from whycuda.host.environ import home_folder, which
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.observed.target import Flavour, Installer, Target
from whycuda.model.versions import dotted, numbers, release

NO_STANDARD_LIBRARY = "is not a working Python: it has no standard library beside it"
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock")
_CONDA_TOOLS: tuple[Installer, ...] = ("mamba", "conda", "micromamba")
_CONDA_COMMAND = r"(?m)^# cmd: (?:\w:.*?|\S*?)((?:micro)?mamba|conda)(?:\.exe|-script\.py)?\s"
_CHANGES_PATH = r"sys\.path\s*(\.(insert|append|extend)|\[.*\]\s*=|\+?=)|addsitedir"
_ADDED_SITE = r"""addsitedir\(\s*r?["']((?:/|\w:)[^"']*)["']\s*\)"""
_EDITABLE_MAPPING = r"(?m)^MAPPING\b[^=]*=\s*\{(.*)\}"
_MODULE_AND_FOLDER = r"""'(\w+)': (["'])((?:\\.|[^\\])*?)\2"""


def describe_python(
    view: FileView, executable: str, environ: Mapping[str, str], working_folder: str
) -> Target:
    """Return a Python as a target, with the import path that these variables give it."""
    prefix = os.path.dirname(os.path.dirname(executable))
    settings = venv_settings(view, prefix)
    base, series = _installation(view, executable, settings)
    prefix = prefix if settings else base
    own = _site_folders(view, prefix, series, is_virtual=bool(settings))
    shares = not settings or settings.get("include-system-site-packages", "").lower() == "true"
    user_base = environ.get("PYTHONUSERBASE") or f"{home_folder(environ)}/.local"
    has_user = shares and not environ.get("PYTHONNOUSERSITE")
    user = [f"{user_base}/lib/python{series}/site-packages"] if has_user else []
    shared = _site_folders(view, base, series, is_virtual=False) if shares else []
    listed = environ.get("PYTHONPATH", "")
    path = [os.path.join(working_folder, entry) for entry in listed.split(":") if listed]
    for folder in (*own, *user, *shared) if settings else (*user, *shared):
        path += [folder, *added_by_pth_files(view, folder)]
    is_conda = view.is_folder(f"{prefix}/conda-meta")
    flavour: Flavour = "conda" if is_conda else "pyenv" if "pyenv/" in base else "system"
    site_packages = own[0] if own else None
    return Target(
        kind="python",
        executable=executable,
        platform=view.elf(executable).platform,
        working_folder=working_folder,
        python_version=full_version(view, f"{base}/include/python{series}", series, settings),
        prefix=prefix,
        base_prefix=base,
        flavour="venv" if settings else flavour,
        import_path=tuple(filter(view.is_folder, dict.fromkeys(map(os.path.normpath, path)))),
        site_packages=site_packages,
        installer=installer(view, settings, [*own, *shared], environ),
        conda_tool=conda_tool(view, prefix, environ) if is_conda else None,
        externally_managed=not settings
        and view.has_entry(f"{base}/lib/python{series}/EXTERNALLY-MANAGED"),
        writable=os.access(view.on_disk(site_packages or prefix), os.W_OK),
        lock_file=lock_file(view, prefix),
    )


def editable_modules(view: FileView, import_path: tuple[str, ...]) -> dict[str, str]:
    """Return the modules that setuptools' import hooks serve from a source tree."""
    hooks = map(view.read_text, view.find_all(import_path, "__editable___*_finder.py"))
    mappings = (mapping for hook in hooks for mapping in re.findall(_EDITABLE_MAPPING, hook))
    pairs = (pair for mapping in mappings for pair in re.findall(_MODULE_AND_FOLDER, mapping))
    return {module: re.sub(r"\\(.)", r"\1", folder) for module, _, folder in pairs}


def script_that_changes_path(view: FileView, import_path: tuple[str, ...]) -> str | None:
    """Return a start-up script whose code changes the import path, if there is one."""
    scripts = view.find_all(import_path, "*.pth", "sitecustomize.py", "usercustomize.py")
    return next((path for path in scripts if re.search(_CHANGES_PATH, view.read_text(path))), None)


def venv_settings(view: FileView, prefix: str) -> dict[str, str]:
    """Return the prefix's pyvenv.cfg, which is empty unless it is a virtual environment."""
    lines = (line.partition("=") for line in view.read_lines(f"{prefix}/pyvenv.cfg"))
    return {key.strip().lower(): value.strip() for key, equals, value in lines if equals}


def _installation(view: FileView, executable: str, settings: dict[str, str]) -> tuple[str, str]:
    """Return the prefix that holds the standard library, and the series, such as `3.11`."""
    real = view.real_path(executable)
    file = view.elf(real)
    hints = [os.path.basename(real), *(file.needed if isinstance(file, Elf) else ())]
    hints.append(f"python{settings.get('version_info') or settings.get('version')}")
    named = (re.match(r"(?:lib)?python(\d\.\d+t?)", hint) for hint in hints)
    series = next((match[1] for match in named if match), None)
    if series or os.path.basename(real).startswith("python"):
        for folder in filter(None, (os.path.dirname(real), settings.get("home"))):
            base = os.path.dirname(folder)
            libraries = view.find_all((f"{base}/lib", f"{base}/lib64"), "python*")
            whole = (os.path.basename(it) for it in libraries if view.has_entry(f"{it}/os.py"))
            found = {name.removeprefix("python") for name in whole}
            if fitting := [each for each in found if series in (each, each.rstrip("t"), None)]:
                return base, max(fitting, key=lambda each: (each == series, numbers(each)))
    raise WhycudaError(f"{executable} {NO_STANDARD_LIBRARY}")


def _site_folders(view: FileView, prefix: str, series: str, *, is_virtual: bool) -> list[str]:
    """Return the prefix's site folders, first the one to which an installer writes."""
    debian = [f"local/lib/python{series}/dist-packages", f"lib/python{series[0]}/dist-packages"]
    usual = [f"{lib}/python{series}/site-packages" for lib in ("lib", "lib64")]
    local = [f"local/{folder}" for folder in usual] if prefix == "/usr" else []
    is_debian = not is_virtual and view.is_folder(f"{prefix}/{debian[1]}")
    folders = (os.path.join(prefix, folder) for folder in (debian if is_debian else local + usual))
    by_real_path: dict[str, str] = {}
    for folder in filter(view.is_folder, folders):
        by_real_path.setdefault(view.real_folder(folder), folder)
    return list(by_real_path.values())


def _pth_lines(view: FileView, path: str) -> list[str]:
    """Return a .pth file's lines as `site.addpackage` reads them."""
    try:
        return view.read_settings(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        return view.read_lines(path, locale.getpreferredencoding(False))


def added_by_pth_files(view: FileView, folder: str) -> Iterator[str]:
    """Yield the folders that a site folder's .pth files add to the import path."""
    for name in view.names(folder):
        if name.endswith(".pth") and not name.startswith("."):
            for line in _pth_lines(view, os.path.join(folder, name)):
                if line.startswith(("import ", "import\t")):
                    yield from re.findall(_ADDED_SITE, line)
                elif line.strip() and not line.startswith("#"):
                    yield os.path.join(folder, line.rstrip())


def full_version(view: FileView, headers: str, series: str, settings: dict[str, str]) -> str:
    """Return a version such as `3.11.7`, or only the series where no file states more."""
    header = view.read_text(f"{headers}/patchlevel.h")
    stated = re.search(r'#define PY_VERSION\s+"([\d.]+)', header)
    version = stated[1] if stated else settings.get("version_info") or settings.get("version")
    return dotted(numbers(version)[:3] if release(version) == release(series) else numbers(series))


def installer(
    view: FileView, settings: dict[str, str], folders: list[str], environ: Mapping[str, str]
) -> Installer:
    """Return the installer to use: uv if it made the environment, or if only it is at hand."""
    has_pip = any(view.has_entry(f"{folder}/pip") for folder in folders)
    has_uv = which(view, "uv", environ) is not None
    made_by_uv = "uv" in settings
    prefers_uv = made_by_uv and has_uv if has_pip else made_by_uv or has_uv
    return "uv" if prefers_uv else "pip"


def conda_tool(view: FileView, prefix: str, environ: Mapping[str, str]) -> Installer:
    """Return the tool that last changed the environment, or else one that is at hand."""
    used = re.findall(_CONDA_COMMAND, view.read_text(f"{prefix}/conda-meta/history"))
    at_hand = [tool for tool in _CONDA_TOOLS if which(view, tool, environ)]
    last = [tool for tool in _CONDA_TOOLS if [tool] == used[-1:]]
    return next(iter([tool for tool in last if tool in at_hand] or at_hand or last), "conda")


def lock_file(view: FileView, prefix: str) -> str | None:
    """Return the lock file of the project that the environment lies in, if it has one."""
    project, in_pixi, _ = prefix.partition(f"{os.sep}.pixi{os.sep}")
    project = project if in_pixi else os.path.dirname(prefix)
    return next(filter(view.has_entry, (os.path.join(project, n) for n in _LOCK_FILES)), None)
