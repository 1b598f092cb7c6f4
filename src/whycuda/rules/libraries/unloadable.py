"""A file of the right name is there, and the loader cannot use it."""

from collections.abc import Iterator

from whycuda.knowledge.libraries import base_name, parse_name
from whycuda.model.actions import Run
from whycuda.model.findings import Evidence, Finding, Remedy, Severity
from whycuda.model.observed.libraries import Candidate, Resolution
from whycuda.model.observed.target import Package
from whycuda.model.repairs import SetVariable
from whycuda.rules.describing import chain_evidence, is_inside, name_key
from whycuda.rules.installed import package_named
from whycuda.rules.libraries.context import LoadContext, LoadStep, certainty_of_failure
from whycuda.rules.libraries.search_order_remedies import off_path_remedies, unshadow_remedies
from whycuda.rules.remedies.changes import reinstall_remedy
from whycuda.rules.remedies.nvidia_packages import supply_remedies
from whycuda.rules.remedies.search_paths import move_away_remedy
from whycuda.rules.remedies.visual_cpp import visual_cpp_remedies

_FOREIGN = "library-wrong-platform"
_DAMAGE = {
    "empty": "is an empty file",
    "truncated": "is cut short",
    "not-a-library": "is not a shared library",
    "directory": "is a folder",
    "dangling-link": "is a link to a file that is gone",
    "link-loop": "is a link that leads back to itself",
    "unreadable": "cannot be read by this user",
}


def unloadable_file(found: Resolution) -> Candidate | None:
    """Return the file that the loader refused. A foreign one in a system folder does not count."""
    usual = ("cache", "default")
    telling = (it for it in found.skipped if it.rejection in _DAMAGE or it.route.kind not in usual)
    return found.chosen or next(telling, None)


def unloadable_fault(
    context: LoadContext, step: LoadStep, found: Resolution, file: Candidate
) -> Finding:
    snapshot, name = context.snapshot, base_name(file.path)
    if file.path == snapshot.target.executable and file.rejection == "wrong-class":
        return _without_its_program(context, step, name)
    library = snapshot.libraries.get(file.path)
    remedies = _remedies(context, found, file)
    kills = file.rejection == "truncated" and not context.on_windows
    if file.rejection in _DAMAGE and file.rejection:
        cause, problem = "library-corrupt", _DAMAGE[file.rejection]
        problem += ", and loading it crashes the program (SIGBUS)" * kills
    elif file.rejection == "executable-stack":
        cause = "system-runtime-unsuitable"
        problem = f"wants an executable stack, which glibc {snapshot.host.libc} refuses"
        words = f"upgrade {context.system.package or 'the program'}, or allow it in this shell"
        remedies = [Remedy.of(words, SetVariable("GLIBC_TUNABLES", "glibc.rtld.execstack=2"))]
    else:
        cause, problem = _FOREIGN, _platform_words(context, file)
    evidence = [chain_evidence(found, step.load.caller)]
    evidence.append(context.copy_evidence("file", file.path, file.route))
    if library and file.rejection == "truncated":
        evidence.append(Evidence("size", f"{library.size:,} bytes"))
    if found.hidden:
        evidence.append(context.copy_evidence("hidden", found.hidden[0].path, role="spare"))
    # Nothing survives SIGBUS, however optional the library was.
    deadly = kills and (step.load.stage == "start" or parse_name(name).family == "cudnn")
    summary = f"{name}, which {context.name} needs, {problem}"
    certainty = certainty_of_failure(step, name, base_name(found.name))
    severity: Severity | None = "error" if deadly else None
    return context.fault(step, cause, name, summary, evidence, remedies, certainty, severity)


def _without_its_program(context: LoadContext, step: LoadStep, name: str) -> Finding:
    """Return the warning on a lone library whose word size is not that of this machine."""
    its, own = _word_sizes(context)
    summary = f"{name} is {its}-bit, so no {own}-bit program can load it"
    evidence = [Evidence("unchecked", f"what it needs in a {its}-bit program")]
    remedies = [Remedy("name the program that loads it, with `--program` or `--python`")]
    return context.fault(step, _FOREIGN, name, summary, evidence, remedies, severity="warning")


def _word_sizes(context: LoadContext) -> tuple[int, int]:
    """Return the bits of a file of the wrong class, and those of the target."""
    return (64, 32) if context.snapshot.target.platform in ("i386", "arm") else (32, 64)


def _platform_words(context: LoadContext, file: Candidate) -> str:
    library, own = context.snapshot.libraries.get(file.path), context.snapshot.target.platform
    if context.on_windows and file.rejection == "wrong-class":
        its, needed = _word_sizes(context)
        return f"is a {its}-bit DLL, and the program is {needed}-bit"
    platform = library.platform if library and file.rejection == "wrong-machine" else None
    return f"is built for {platform or 'another kind of processor'}, not for {own}"


def passed_over_faults(context: LoadContext) -> Iterator[Finding]:
    """Yield a note on each DLL for another processor that Windows harmlessly passes over."""
    for step in context.steps if context.on_windows else ():
        for found in step.load.resolutions:
            if found.path and found.skipped and found.skipped[0].rejection != "dangling-link":
                file, name = found.skipped[0], base_name(found.skipped[0].path)
                summary = f"a {name} earlier in the search {_platform_words(context, file)}"
                evidence = [
                    context.copy_evidence("skipped", file.path, file.route),
                    context.copy_evidence("loaded", found.path),
                    Evidence("harmless", "the loader passes over it, and takes the next copy"),
                ]
                yield context.fault(step, _FOREIGN, name, summary, evidence, [], severity="note")


def _remedies(context: LoadContext, found: Resolution, file: Candidate) -> list[Remedy]:
    snapshot = context.snapshot
    library = snapshot.libraries.get(file.path)
    if file.rejection == "unreadable":
        on_windows = Run.of("icacls", file.path, "/grant", "*S-1-5-32-545:RX")
        allow = on_windows if context.on_windows else Run.of("chmod", "a+r", file.path)
        return [Remedy.of("have its owner make it readable", allow)]
    if library and library.owners:
        return context.reinstalling(library)
    if file.rejection in _DAMAGE and (package := _unrecorded_package(context, file.path)):
        return reinstall_remedy(snapshot, [package])
    hidden = (snapshot.libraries.get(other.path) for other in found.hidden)
    better = next((other for other in hidden if other and context.suits(other)), None)
    if better and not context.in_environment(file.path):
        return unshadow_remedies(context, file, better)
    if better:
        return [move_away_remedy(file.path)]
    if context.on_windows:
        return _in_place_of_dll(context, found, file)
    return supply_remedies(snapshot, context.system, [found.name]) or [move_away_remedy(file.path)]


def _unrecorded_package(context: LoadContext, path: str) -> Package | None:
    """Return the system's package, if a stopped installer left its files and no record of them."""
    snapshot, system = context.snapshot, context.system
    is_installed = is_inside(snapshot, path, snapshot.target.site_packages)
    if not (is_installed and is_inside(snapshot, path, system.folder)):
        return None
    if not (system.package and system.version) or package_named(snapshot, system.package):
        return None
    return Package(name=system.package, version=system.version)


def _in_place_of_dll(context: LoadContext, found: Resolution, file: Candidate) -> list[Remedy]:
    snapshot, name = context.snapshot, base_name(file.path)
    # Only a DLL that the search passes over, and that nothing opens by its path, can stay.
    is_opened = any(file.path in load.names for load in context.system.loads)
    can_stay = file in found.skipped and not is_opened
    imported = {name_key(it.name) for it in context.system.resolutions if it.chain}
    copies = context.copies_of(name)
    if can_stay and copies:
        return off_path_remedies(context, copies[:1])
    platform = snapshot.target.platform
    kind = "an intact copy" if file.rejection in _DAMAGE else f"the one for {platform}"
    by_hand = Remedy(f"replace {file.path} with {kind}")
    if can_stay and file.route.kind in ("PATH", "system"):  # another program's, which needs it
        asker = found.chain[-1] if found.chain else snapshot.target.executable
        by_hand = Remedy(f"get {kind}, and put it in {context.folder_of(asker)}")
    elif copies:
        by_hand = Remedy(f"replace {file.path} with {kind}, such as {copies[0].path}")
    elif is_opened and name_key(name) not in imported:
        return [move_away_remedy(file.path), by_hand]
    if parse_name(name).family and snapshot.target.kind == "python" and can_stay:
        return [*supply_remedies(snapshot, context.system, [name]), by_hand]
    return [*visual_cpp_remedies(snapshot, name), by_hand]
