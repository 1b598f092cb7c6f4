"""Writes an environment's pins: the manifest, and the two files that carry it out."""

import json
import os
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from whycuda.model.changes import Change, EnsureFolder, StepError, WriteFile
from whycuda.model.pins import FORMAT, MANIFEST_NAME, Pin, PinManifest, decode_manifest
from whycuda.model.repairs import SetVariables
from whycuda.model.target import Target
from whycuda.repair import files
from whycuda.repair.ordering import in_load_order

START_NAME = "whycuda-pins.pth"
LOADER_NAME = "whycuda-pins.py"
"""No `import` can name it, so it leaves no bytecode."""

SCRIPTS = os.path.join(os.path.dirname(__file__), "scripts")


def pin_libraries(
    site_packages: str,
    modules: Sequence[str],
    paths: Sequence[str],
    staged: Mapping[str, str] | None = None,
) -> list[Change]:
    """Adds to the pins that are there. A new copy of a library takes the place of an older one."""
    manifest = read_manifest(site_packages)
    by_module: dict[str, list[str]] = {}
    for pin in manifest.pins:
        for module in pin.modules:
            by_module.setdefault(module, []).extend(filter(os.path.exists, pin.paths))
    new_names = set(map(_name_of, paths))
    for module in modules:
        kept = [old for old in by_module.get(module, ()) if _name_of(old) not in new_names]
        by_module[module] = in_load_order([*kept, *paths], staged) if kept else list(paths)
    sharing: dict[tuple[str, ...], list[str]] = {}
    for module, pinned in by_module.items():
        sharing.setdefault(tuple(pinned), []).append(module)
    pins = tuple(Pin(tuple(names), pinned) for pinned, names in sharing.items() if pinned)
    return _files(site_packages, replace(manifest, pins=pins))


def _name_of(path: str) -> str:
    return os.path.normcase(os.path.basename(path))


def pin_variable(
    site_packages: str, name: str, value: str | None, instead_of: str | None = None
) -> list[Change]:
    if instead_of is None:
        return pin_variables(site_packages, SetVariables(values={name: value}))
    manifest = read_manifest(site_packages)
    substitutes = (*manifest.substitutes, (name, instead_of, value or ""))
    return _files(site_packages, replace(manifest, substitutes=substitutes))


def pin_variables(site_packages: str, repair: SetVariables) -> list[Change]:
    """A new value takes the place of the folders that an earlier repair put first."""
    for name in (*repair.values, *repair.prepend):
        if name.startswith("LD_"):
            raise StepError(f"the loader reads {name} before Python could set it")
    spelt = str.upper if os.name == "nt" else str
    manifest = read_manifest(site_packages)
    values = {spelt(name): value for name, value in repair.values.items()}
    prepend = {name: folders for name, folders in manifest.prepend.items() if name not in values}
    for name, folders in repair.prepend.items():
        prepend[spelt(name)] = tuple(dict.fromkeys([*folders, *prepend.get(spelt(name), ())]))
    manifest = replace(manifest, variables={**manifest.variables, **values}, prepend=prepend)
    return [*map(EnsureFolder, repair.folders), *_files(site_packages, manifest)]


def running_site(target: Target) -> list[Change]:
    """An embedded Python reads no `.pth` file until its `._pth` file says `import site`."""
    if target.reads_pth_files or not target.path_file:
        return []
    try:
        with open(target.path_file, "rb") as file:
            content = file.read()
    except OSError as error:
        raise StepError(files.in_words(error)) from error
    end = b"\r\n" if b"\r\n" in content else b"\n"
    gap = b"" if content.endswith(b"\n") else end
    return [WriteFile(target.path_file, content + gap + b"import site" + end)]


def read_manifest(site_packages: str) -> PinManifest:
    """A damaged manifest pins nothing, so it reads as an empty one."""
    path = os.path.join(site_packages, MANIFEST_NAME)
    try:
        with open(path, "rb") as file:
            manifest = decode_manifest(file.read(), site_packages)
    except (OSError, ValueError):
        return PinManifest()
    if manifest.format > FORMAT:
        raise StepError(f"{path} was written by a newer whycuda; upgrade to change it")
    return manifest


def _files(site_packages: str, manifest: PinManifest) -> list[Change]:
    texts = {
        LOADER_NAME: _script("pins_at_import.py"),
        MANIFEST_NAME: _manifest_file(site_packages, manifest),
        START_NAME: _start_file(site_packages, manifest),
    }
    return [
        WriteFile(os.path.join(site_packages, name), text.encode("ascii"))
        for name, text in texts.items()
    ]


def _manifest_file(site_packages: str, manifest: PinManifest) -> str:
    own = os.path.join(site_packages, "")
    pins = (
        Pin(pin.modules, tuple(path.removeprefix(own) for path in pin.paths))
        for pin in manifest.pins
    )
    stored = replace(manifest, format=FORMAT, pins=tuple(pins))
    return json.dumps(msgspec.to_builtins(stored), indent=2) + "\n"


def _start_file(site_packages: str, manifest: PinManifest) -> str:
    """Every start compiles these lines, twice in a virtual environment, so they are minimal.

    `site` runs them where `sitedir` is the file's folder, which follows a moved environment.
    """
    lines = [f"# Written by `whycuda fix`; see {LOADER_NAME}."]
    for name, value in manifest.variables.items():
        action = f".pop({name!a}, None)" if value is None else f"[{name!a}] = {_literal(value)}"
        lines.append(f"import os; os.environ{action}")
    for name, old, new in manifest.substitutes:
        action = f"os.environ.update({{{name!a}: {_literal(new)}}})"
        lines.append(f"import os; os.environ.get({name!a}) == {_literal(old)} and {action}")
    for name, folders in manifest.prepend.items():
        first = f"[{', '.join(map(_literal, folders))}]"
        present = f"os.environ.get({name!a}, '').split(os.pathsep)"
        rest = f"[each for each in {present} if each and each not in {first}]"
        lines.append(f"import os; os.environ[{name!a}] = os.pathsep.join({first} + {rest})")
    if modules := sorted({module for pin in manifest.pins for module in pin.modules}):
        hook = _script("pins_at_start.py").splitlines()
        code = "\n".join(line for line in hook if line and not line.startswith("#"))
        folder = f"locals().get('sitedir', {site_packages!a})"
        lines.append(
            f"import sys; exec({code!a}, dict(sys=sys, folder={folder}, modules={modules!a}))"
        )
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    """Python 2 keeps variables as bytes, and Python 3 may start in a locale that lacks the text."""
    if text.isascii():
        return ascii(text)
    if os.name == "nt":
        return f"(u{text!a}.encode('mbcs') if str is bytes else u{text!a})"
    data = os.fsencode(text)
    return f"({data!a} if str is bytes else os.fsdecode({data!a}))"


def _script(name: str) -> str:
    with open(os.path.join(SCRIPTS, name), encoding="ascii") as file:
        return file.read()
