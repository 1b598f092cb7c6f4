"""The loader finds nothing: the library is missing, off the path, unlinked or of another major."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from whycuda.knowledge.libraries import base_name, cudas_with, parse_name
from whycuda.knowledge.library_path_typos import typo_in
from whycuda.model.actions import Rename
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.observed.libraries import Candidate, LibraryFile, Resolution, Route
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import major
from whycuda.registry.known import known_systems
from whycuda.rules.describing import (
    chain_evidence,
    entries_of,
    folder_of,
    is_of_driver,
    is_path,
    listed,
    name_key,
    searched_evidence,
    titled,
)
from whycuda.rules.hardware import driver_library
from whycuda.rules.installed import package_to_restore
from whycuda.rules.libraries.context import LoadContext, certainty_of_failure
from whycuda.rules.libraries.missing_library_remedies import (
    MissingLibrary,
    missing_library_remedies,
)
from whycuda.rules.libraries.search_order_remedies import why_unseen
from whycuda.rules.libraries.unloadable import unloadable_fault, unloadable_file
from whycuda.rules.libraries.wrong_version import requester_fault
from whycuda.rules.remedies.changes import reinstall_remedy
from whycuda.rules.remedies.nvidia_packages import lost_needs
from whycuda.rules.remedies.operating_system import RUNTIME_STEMS
from whycuda.rules.remedies.visual_cpp import is_visual_cpp

_ALSO_OF_THE_DRIVER = re.compile(
    r"lib(nvcuvid|nvoptix|nvidia-(encode|opticalflow|fbc|ptxjitcompiler|nvvm))\.so\.\d+"
    r"|(nvcuvid|nvencodeapi|nvofapi|nvapi)(64)?\.dll"
)
_SUMMARIES = {
    "library-link-missing": "{system} asks for {names}, which is there under another name",
    "library-off-path": "{system} needs {names}, and does not look where {it_is}",
    "library-wrong-major": "{system} needs {names}, and finds only {others}",
    "library-missing": "{system} needs {names}, and {it_is} not installed",
    "system-runtime-unsuitable": "{system} needs the system's {names}, and {it_is} not installed",
    "package-mismatch": "{system} was built against {names}, which the installed packages lack",
}
_GONE = "{system} needs {names}, and {it_is} gone from the installed packages"


def unresolved_faults(context: LoadContext, explained: Collection[str | None]) -> Iterator[Finding]:
    """Yield the faults of libraries that are not found, but for parts of `explained` families."""
    groups: dict[str, list[MissingLibrary]] = {}
    seen = set()
    for step in context.required_first:
        for found in () if step.refuted else step.load.resolutions:
            name, key, file = base_name(found.name), name_key(found.name), unloadable_file(found)
            is_deadly = file and file.rejection == "truncated" and not context.on_windows
            harmless = step.load.need == "attempt" and not is_deadly
            harmless |= _comes_with_its_host(context, name) or _awaits_driver(context, name)
            harmless |= _awaits_framework(context, name)
            if found.path or is_of_driver(name) or harmless or key in seen:
                continue
            seen.add(key)
            if not file and parse_name(name).family in explained and step.load.stage == "use":
                continue
            needs, certainty = chain_evidence(found), certainty_of_failure(step, name)
            askers = () if context.lost_copies(name) else found.chain
            if file := file or _damaged_elsewhere(context, found):
                yield unloadable_fault(context, step, found, file)
            elif stranger := requester_fault(context, step, askers, needs, certainty):
                yield stranger
            else:
                cause, copy = _classify(context, found)
                groups.setdefault(cause, []).append(MissingLibrary(step, found, copy))
    for cause, gaps in _with_other_cuda_folded(context, groups).items():
        yield _fault(context, cause, gaps)


def _comes_with_its_host(context: LoadContext, name: str) -> bool:
    """Whether the name is Python's DLL, which a lone extension gets from the importing Python."""
    is_extension = context.snapshot.target.executable.lower().endswith(".pyd")
    return is_extension and bool(re.fullmatch(r"python\d+\.dll", name_key(name)))


def _awaits_driver(context: LoadContext, name: str) -> bool:
    """Whether the library comes with the driver, and no real driver is here."""
    if not _ALSO_OF_THE_DRIVER.fullmatch(name_key(name)):
        return False
    driver = driver_library(context.snapshot)
    return context.snapshot.machine.supposed or not driver or driver.stub


def _is_of_framework(name: str) -> bool:
    """Whether the library is a framework's own, or Python's."""
    starts = "|".join((r"python\d", *(it for known in known_systems() for it in known.libraries)))
    pattern = rf"lib({starts})[\w.]*\.so.*|({starts})\w*\.dll"
    return bool(re.fullmatch(pattern, name_key(name)))


def _awaits_framework(context: LoadContext, name: str) -> bool:
    """Whether the library is the framework's, whose import stops earlier at another file."""
    framework = context.framework
    if not framework or not _is_of_framework(name):
        return False
    starts = (it for it in framework.loads if (it.need, it.stage) == ("required", "start"))
    lacking = (found.name for load in starts for found in load.resolutions if not found.path)
    return any(not parse_name(it).family and name_key(it) != name_key(name) for it in lacking)


def _damaged_elsewhere(context: LoadContext, found: Resolution) -> Candidate | None:
    """Return the environment's only copy, if that is damaged and out of the search's reach."""
    damaged = (
        Candidate(path, Route("path"), library.problem)
        for path, library in context.snapshot.libraries.items()
        if library.problem and library.owners and name_key(path) == name_key(found.name)
    )
    return None if context.copies_of(found.name) else next(damaged, None)


def _classify(context: LoadContext, found: Resolution) -> tuple[str, LibraryFile | None]:
    name = base_name(found.name)
    if context.lost_copies(name) and (is_path(found.name) or not parse_name(name).family):
        return "library-missing", None
    if _is_of_framework(name) and context.system.role != "framework":
        return "package-mismatch", None
    if is_visual_cpp(name):  # the copies that other programs brought are theirs
        return "system-runtime-unsuitable", None
    copies = context.copies_of(name)
    if context.lost_copies(name):  # what another package bundles for itself is no substitute
        copies = [copy for copy in copies if not _is_bundled(copy)]
    searched = {route.folder for route in found.searched if not context.on_windows}
    for copy in copies:
        if context.folder_of(copy.path) in searched:
            return "library-link-missing", copy
    if copies:
        return "library-off-path", copies[0]
    if _is_of_another_cuda(context, name):
        return "package-mismatch", None
    if parse_name(name).stem in RUNTIME_STEMS:
        return "system-runtime-unsuitable", None
    if not context.lost_copies(name):
        # A system that brings its own wheels has lost one, whatever toolkit the machine has.
        brings_own = context.declares(name)
        near = {route.folder for route in found.searched if route.kind not in ("default", "system")}
        for other in context.other_majors(name):
            is_own = context.in_environment(other.path)
            if is_own or context.folder_of(other.path) in near or not brings_own:
                return "library-wrong-major", other
    return "library-missing", None


def _is_bundled(copy: LibraryFile) -> bool:
    return any(it.manager == "pip" and not it.name.startswith("nvidia-") for it in copy.owners)


def _fault(context: LoadContext, cause: str, gaps: Sequence[MissingLibrary]) -> Finding:
    snapshot, first = context.snapshot, gaps[0]
    names = [base_name(gap.found.name) for gap in gaps]
    copies = list({gap.copy.path: gap.copy for gap in gaps if gap.copy}.values())
    lost = [path for gap in gaps for path in context.lost_copies(gap.found.name)]
    needs = chain_evidence(first.found, first.step.load.caller)
    evidence = [
        replace(needs, names=(*needs.names, *names[1:])),
        *([Evidence("also", ", ".join(names[1:]))] if len(names) > 4 else []),
        *(context.copy_evidence("found", copy.path, role="spare") for copy in copies),
        *(Evidence("gone", f"{it}  (listed by {snapshot.lost_files[it]})") for it in lost[:3]),
        *searched_evidence(snapshot, [first.found]),
    ]
    if context.on_windows and cause == "library-off-path":
        evidence += why_unseen(context, first.found, copies[0].path)
    elif cause == "library-off-path":
        evidence += _typo_evidence(snapshot, copies[0].path)
    lost += lost_needs(snapshot, context.system, lost)
    packages = (package_to_restore(snapshot, context.system, path) for path in lost)
    owners = list(filter(None, packages))
    reinstall = reinstall_remedy(snapshot, owners)
    if link := next(filter(None, (owner.broken_link for owner in owners)), None):
        evidence.insert(1, Evidence("link", f"{link} leads to a folder that is gone"))
        reinstall = _behind_broken_link(link, reinstall)
    all_lost = all(context.lost_copies(gap.found.name) for gap in gaps)
    remedies = missing_library_remedies(context, cause, gaps, reinstall)
    words = _GONE if all_lost and cause == "library-missing" else _SUMMARIES[cause]
    it_is = "they are" if names[1:] else "it is"
    others = listed([copy.soname or base_name(copy.path) for copy in copies])
    summary = words.format(system=context.name, names=listed(names), it_is=it_is, others=others)
    if cause == "package-mismatch" and _is_of_another_cuda(context, names[0]):
        summary = _other_cuda_summary(context, names[0])
    certainty = certainty_of_failure(first.step, *names)
    purposes = list(dict.fromkeys(filter(None, (gap.step.load.purpose for gap in gaps))))
    step = first.step._replace(load=replace(first.step.load, purpose=listed(purposes)))
    return context.fault(step, cause, names[0], summary, evidence, remedies, certainty=certainty)


def _behind_broken_link(link: str, reinstall: list[Remedy]) -> list[Remedy]:
    """Return the ways past a broken link, through which an installer cannot write."""
    away = Rename(link, f"{link}.broken")
    return [
        *(replace(remedy, actions=(away, *remedy.actions)) for remedy in reinstall),
        Remedy("bring back the folder that the link leads to, as by mounting its disk"),
    ]


def _typo_evidence(snapshot: Snapshot, copy: str) -> list[Evidence]:
    """Return why glibc does not take a copy whose folder its user has put on LD_LIBRARY_PATH."""
    folder = folder_of(snapshot, copy)
    for entry in entries_of(snapshot, "LD_LIBRARY_PATH"):
        typo = typo_in(entry, snapshot.host.home)
        if typo and typo.meant == folder:
            return [Evidence("why", f"LD_LIBRARY_PATH names {typo.what}")]
        if entry and entry.rstrip("/") == folder_of(snapshot, folder):
            why = "LD_LIBRARY_PATH names the folder above it, and subfolders are not searched"
            return [Evidence("why", why)]
    return []


def _is_of_another_cuda(context: LoadContext, name: str) -> bool:
    """Whether a companion asks for a CUDA other than its framework's, with no wheels of its own."""
    framework, cudas = context.framework, cudas_with(parse_name(name))
    if not (cudas and framework and framework.cuda) or major(framework.cuda) in cudas:
        return False
    return not (any(it.name == name for it in framework.resolutions) or context.declares(name))


def _with_other_cuda_folded(
    context: LoadContext, groups: dict[str, list[MissingLibrary]]
) -> dict[str, list[MissingLibrary]]:
    """Return the groups, with a build for another CUDA blamed for all missing NVIDIA libraries."""
    misbuilt = groups.get("package-mismatch", [])
    foreign = [gap for gap in misbuilt if _is_of_another_cuda(context, gap.found.name)]
    if not any(gap.step.load.need == "required" for gap in foreign):
        return groups
    folded = {"package-mismatch": [*foreign, *(gap for gap in misbuilt if gap not in foreign)]}
    for cause, gaps in groups.items():
        for gap in gaps if gaps is not misbuilt else ():
            if parse_name(gap.found.name).family:
                folded["package-mismatch"].append(gap._replace(copy=None))
            else:
                folded.setdefault(cause, []).append(gap)
    return folded


def _other_cuda_summary(context: LoadContext, name: str) -> str:
    framework = context.framework or context.system
    cudas = " or ".join(map(str, cudas_with(parse_name(name))))
    return f"{context.name} is for CUDA {cudas}, and {titled(framework)} for CUDA {framework.cuda}"
