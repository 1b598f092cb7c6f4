"""Theano's settings as it would read them: flags first, then the last rc file that has the key."""

import difflib
import os
import re
from collections.abc import Iterator
from itertools import islice

from whycuda.sdk.files import Site
from whycuda.sdk.records import replace
from whycuda.sdk.settings import Allowance, SavedText
from whycuda.sdk.versions import major, release

from .facts import Backend, ConfigEntry, FileFault, TheanoFacts
from .flags import read_flags
from .rcfile import ENCODING, Option, RcFile, read_rc
from .release import InstalledRelease

_REFERENCE = re.compile(r"%%|%\((\w+)\)s|%")
_GIVEN = ("USER", "LSCRATCH", "TMPDIR", "TEMP", "TMP")
_LONE_RETURN = re.compile(r"\r[^\S\n]*\S")
_MOST_ENTRIES = 500
_UNDECODED = re.compile("[\udc80-\udcff]")
_Files = list[tuple[str, RcFile]]


def configure(site: Site, installed: InstalledRelease) -> TheanoFacts:
    """Return the facts that the flags and the rc files give."""
    variable = f"{installed.module.upper()}_FLAGS"
    flags = site.environ.get(variable, "")
    paths = _rc_paths(site, installed.module)
    faults = list(_unread_files(site, installed.module, paths))
    files = [(path, _read(site, path, faults)) for path in paths]
    of_files = islice(_file_entries(site, installed, files), _MOST_ENTRIES)
    entries = [*of_files, *_flag_entries(installed, variable, flags)]
    in_force = {entry.key: entry for entry in entries if entry.standing == "read"}
    for index, entry in enumerate(entries):
        if entry.standing == "read" and in_force[entry.key] is not entry:
            entries[index] = replace(entry, standing="overridden")
    facts = TheanoFacts(
        flags_variable=variable,
        flags=flags,
        separator=installed.separator,
        rc_file=next(filter(site.view.is_file, reversed(paths)), paths[0]),
        entries=tuple(entries),
        file_faults=tuple(faults),
        backends=installed.backends,
    )
    return replace(facts, backend=_backend(facts))


def expanded(site: Site, module: str, path: str) -> str:
    """Return a path from the configuration, with `~` and the working folder filled in."""
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = _home(site, module) + path[1:]
    return site.absolute(path)


def _home(site: Site, module: str) -> str:
    if site.os != "windows" or release(site.target.python_version) >= (3, 8):
        return site.home
    # WinPython's launchers set HOME to this, and whycuda is seldom started by one of them.
    winpython = os.path.join(os.path.dirname(site.target.prefix or ""), "settings")
    has_rc = any(name.startswith(f".{module}rc") for name in site.view.names(winpython))
    return site.environ.get("HOME") or (winpython if has_rc else site.home)


def _rc_paths(site: Site, module: str) -> list[str]:
    usual = [f"~/.{module}rc", *[f"~/.{module}rc.txt"] * (site.os == "windows")]
    chosen = site.environ.get(f"{module.upper()}RC")
    paths = usual if chosen is None else [path or os.devnull for path in chosen.split(os.pathsep)]
    return [expanded(site, module, path) for path in paths]


def _unread_files(site: Site, module: str, paths: list[str]) -> Iterator[FileFault]:
    if any(site.view.status(path) or path == os.devnull for path in paths):
        return
    if f"{module.upper()}RC" in site.environ:
        yield FileFault(kind="absent", path=paths[0], detail=f"{module.upper()}RC")
        return
    home = os.path.dirname(paths[0])
    for name in site.view.names(home):
        if re.fullmatch(rf"\.?{module}rc(\.txt)*", name, re.I):
            yield FileFault(kind="misnamed", path=os.path.join(home, name), detail=paths[0])


def _read(site: Site, path: str, faults: list[FileFault]) -> RcFile:
    saved = SavedText.decode(site.view.read_settings(path), ENCODING)
    python_2 = major(site.target.python_version) == 2
    file = read_rc(saved.text, python_2=python_2)
    if path in site.view.denied:
        faults.append(FileFault(kind="closed", path=path))
    elif saved.mark or saved.encoding.startswith("utf-16"):
        faults.append(FileFault(kind="marked", path=path, detail=saved.encoding.upper()))
    elif not python_2 and (odd := _UNDECODED.search(saved.text)):
        line = saved.text.count("\n", 0, odd.start()) + 1
        fault = FileFault(kind="undecodable", path=path, line=line, detail=ENCODING.upper())
        faults.append(replace(fault, by_locale=_has_legacy_locale(site)))
    if python_2 and _LONE_RETURN.search(saved.text.strip()):
        faults.append(FileFault(kind="line-ends", path=path))
    for line, why in file.errors[:1]:
        faults.append(FileFault(kind="syntax", path=path, line=line, detail=why))
    return file


def _has_legacy_locale(site: Site) -> bool:
    locale = next(filter(None, map(site.environ.get, ("LC_ALL", "LC_CTYPE", "LANG"))), "C")
    return site.os == "windows" or not re.search(r"^(C|POSIX)$|utf-?8", locale, re.I)


def _file_entries(site: Site, installed: InstalledRelease, files: _Files) -> Iterator[ConfigEntry]:
    options = [(path, option) for path, file in files for option in file.options[:_MOST_ENTRIES]]
    referred = {name.lower() for _, it in options for name in _REFERENCE.findall(it.value)}
    # A section with no keys of its own inherits those of DEFAULT too.
    headers = (name for _, file in files for name in islice(file.headers, _MOST_ENTRIES))
    sections = dict.fromkeys(name for name in headers if name != "DEFAULT")
    allowance = Allowance()
    for path, option in sorted(options, key=lambda each: each[1].section != "DEFAULT"):
        homes = sections if option.section == "DEFAULT" else [option.section]
        for entry in (_file_entry(installed, path, option, home) for home in homes):
            is_a_name = option.section == "DEFAULT" or option.name.lower() in referred
            if entry.standing == "read" or not is_a_name:
                names = _names(site, entry.section or "", options)
                yield replace(entry, value=_interpolated(entry.value, names, allowance))


def _file_entry(installed: InstalledRelease, path: str, option: Option, under: str) -> ConfigEntry:
    def known(key: str) -> str | None:
        """Return the release's spelling of a key, since `configparser` ignores case."""
        spelled = "floatX" if key == "floatx" else key
        if installed.knows(spelled):
            return spelled
        return next((each for each in installed.all_keys if each.lower() == key), None)

    def dotted(name: str) -> str:
        return name.lower().replace("__", ".")

    name, section = dotted(option.name), dotted(under)
    meant = name if section == "global" else f"{section}.{name}"
    key = known(meant) or (known(name) if "." in name or installed.main_keys else None)
    home = (key or "").rpartition(".")[0].replace(".", installed.separator) or "global"
    entry = ConfigEntry(
        key=option.name if under == "global" else meant,
        written=option.name,
        section=under,
        value=option.value,
        path=path,
        source=f"{path}:{option.first}",
        standing="read" if under == home and "." not in name else "misplaced",
    )
    return _as_declared(installed, entry, key, meant)


def _as_declared(
    installed: InstalledRelease, entry: ConfigEntry, key: str | None, meant: str
) -> ConfigEntry:
    """Return the entry with what its key accepts, or with no `key` as an unknown one."""
    if key:
        return replace(entry, key=key, **installed.main_keys.get(key, {}))
    known = {each.lower(): each for each in installed.all_keys}
    close = difflib.get_close_matches(meant.lower(), known, 1, 0.82)
    return replace(entry, standing="unknown", resembles=known[close[0]] if close else None)


def _names(site: Site, section: str, options: list[tuple[str, Option]]) -> dict[str, str]:
    """Return the names to which the values of a section may refer."""
    names = {name.lower(): site.environ.get(name, "") for name in _GIVEN}
    names["user"] = names["user"] or os.path.basename(site.home)
    for wanted in ("DEFAULT", section):
        names |= {it.name.lower(): it.value for _, it in options if it.section == wanted}
    return names


def _interpolated(value: str, names: dict[str, str], allowance: Allowance) -> str:
    """Return a value with its references filled in, or as it stands if any of them fails."""

    def meaning(found: re.Match[str]) -> str:
        return "%" if found[0] == "%%" else allowance.spend(names[(found[1] or "").lower()])

    try:
        return _REFERENCE.sub(meaning, value)
    except KeyError:
        return value


def _flag_entries(installed: InstalledRelease, variable: str, flags: str) -> Iterator[ConfigEntry]:
    for written, value in (read_flags(flags) or {}).items():
        key = written.strip().replace("__", ".")
        entry = ConfigEntry(key=key, written=written, value=value, source=variable, standing="read")
        if written != key.replace(".", installed.separator):
            entry = replace(entry, standing="misplaced")
        yield _as_declared(installed, entry, key if installed.knows(key) else None, key)


def _backend(facts: TheanoFacts) -> Backend:
    contexts = facts.value("contexts").partition("->")[2].strip()
    for device in (facts.value("device"), facts.value("init_gpu_device"), contexts):
        device = device.strip("'\"").lower()
        device = device if "gpu" in facts.backends else device.replace("gpu", "cuda")
        for backend in facts.backends[1:]:
            if device.startswith(backend):
                return backend
    return "cpu"
