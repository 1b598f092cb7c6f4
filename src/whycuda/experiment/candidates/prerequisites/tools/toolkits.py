"""Options for a CUDA toolkit that is missing, or of another release than the command needs."""

import os
import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from whycuda.experiment.candidates.prerequisites.options import Option, Prerequisite, on_list
from whycuda.experiment.candidates.prerequisites.places import copies_of, copies_under
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.supplying import fetched, not_installed
from whycuda.experiment.candidates.prerequisites.tools.sought import missing_programs, programs_run
from whycuda.experiment.inquiry import Odds
from whycuda.host.environ import program_names, which
from whycuda.knowledge.architectures import architecture, capability_of_target
from whycuda.knowledge.supplies import toolkit_supplies
from whycuda.model.observed.toolchain import Toolkit
from whycuda.model.repairs import PinVariables
from whycuda.model.versions import dotted, major, release
from whycuda.observe.toolchain.programs import behind_wrappers, distinct
from whycuda.observe.toolchain.toolkits import installed_toolkits, read_toolkit
from whycuda.registry.known import variables_for

NVCC = re.compile(r"nvcc(\.exe)?", re.I)

_NAMES_THE_ROOT = re.compile(r"\bCUDA_?(?:TOOLKIT_)?(?:HOME|PATH|ROOT|DIR|ROOT_DIR|INSTALL_PATH)\b")
_NAMES_THE_COMPILER = ("CUDACXX", "NVCC", "CUDA_NVCC_EXECUTABLE")
_ASKS_FOR_ONE = re.compile(
    r"nvcc|cuda (toolkit|compiler|install|root|path)|CUDA_COMPILER|libdevice|libnvvm", re.I
)
_REFUSED_TARGET = re.compile(r"(?:Unsupported gpu architecture|Value) '((?:compute|sm)_\w+)'")
_OF_VERSIONS = re.compile(r"match|incompatib|requir|support|at least|or (later|newer|above)", re.I)
_IS_ABSENT = re.compile(r"not found|No such file")
_RELEASE = re.compile(r"(?<![\d.])((?:9|1\d)\.\d)(?!\d)")
_MOST_TOOLKITS = 3


def unmet(scene: Scene) -> Iterator[Prerequisite]:
    used = toolkit_in_use(scene)
    is_unsuitable = True
    odds, wanted = _unsuitable(scene, used) if used else (None, None)
    if odds is None and (not used or _ASKS_FOR_ONE.search(scene.failure.words)):
        is_unsuitable, odds = False, _odds_of_absence(scene)  # only some steps may find it
    if odds is None:
        return
    wanted = wanted or scene.cuda
    supplies = toolkit_supplies(wanted)
    cause = "toolkit-mismatch" if used and not used.link_to else "toolkit-not-found"
    why, suspicion = _why(scene, used, wanted, is_unsuitable), None
    is_lacking = not used or (is_unsuitable and not used.link_to)
    if is_lacking and (finding := not_installed(cause, supplies, why)):
        suspicion = replace(finding, summary=why)  # one may be installed, and only not be used
    unsuitable = used if is_unsuitable else None
    options = partial(_options, scene, unsuitable, wanted, cause, why)
    exact = partial(options, is_exact=True)
    yield Prerequisite("the CUDA toolkit", odds, exact, supplies, suspicion)
    # It may only be asked for its version, or for files that every one has.
    if wanted and not unsuitable:
        others = partial(options, is_exact=False)
        yield Prerequisite("the CUDA toolkit", Odds(min(odds + 1, Odds.REMOTE)), others)


def toolkit_in_use(scene: Scene) -> Toolkit | None:
    """Return the toolkit whose nvcc the command ran."""
    nvcc = next(iter(programs_run(scene, NVCC)), None)
    if not nvcc:
        return None
    return read_toolkit(scene.site, behind_wrappers(scene.site, _as_started(scene, nvcc))[0])


def _as_started(scene: Scene, program: str) -> str:
    """Return the path by which a program was started. The trace has it with links followed."""
    runs = (it for it in scene.failure.trace.processes if it.executable == program and it.arguments)
    paths = (which(scene.view, it.arguments[0], scene.environ, scene.folder) for it in runs)
    return next((it for it in paths if it and scene.view.real_path(it) == program), program)


def _odds_of_absence(scene: Scene) -> Odds | None:
    failure, read = scene.failure, scene.process.variables_read
    if _NAMES_THE_ROOT.search(failure.text) or missing_programs(scene).get("nvcc") == Odds.EVIDENT:
        return Odds.EVIDENT
    failing_files = {frame.file for frame in failure.frames[-2:]}
    readers = [place.file for name, place in read.items() if _NAMES_THE_ROOT.fullmatch(name)]
    if _ASKS_FOR_ONE.search(failure.text) or failing_files.intersection(readers):
        return Odds.LIKELY if _ASKS_FOR_ONE.search(failure.text) else Odds.POSSIBLE
    if "nvcc" in missing_programs(scene) or _ASKS_FOR_ONE.search(scene.said):
        return Odds.POSSIBLE
    return Odds.REMOTE if readers else None


def _unsuitable(scene: Scene, used: Toolkit) -> tuple[Odds | None, str | None]:
    """Return the odds that the toolkit is at fault, and the release that the failure asks for."""
    if used.link_to and _IS_ABSENT.search(scene.said):
        return Odds.EVIDENT, dotted(release(used.version)) or None
    have = release(used.version)
    for target in _REFUSED_TARGET.findall(scene.said):
        if known := architecture(dotted(capability_of_target(target))):
            first, last = release(known.first_cuda), release(known.last_cuda)
            suits = first <= release(scene.cuda) <= (last or (99,))
            return Odds.LIKELY, scene.cuda if suits else dotted(first if have < first else last)
    lines = (it for it in scene.failure.text.splitlines() if re.search("cuda|nvcc", it, re.I))
    named = [it for line in filter(_OF_VERSIONS.search, lines) for it in _RELEASE.findall(line)]
    if named and scene.cuda in _RELEASE.findall(scene.failure.text):  # perhaps on the next line
        named.append(scene.cuda)
    others = [it for it in named if release(it) != have]
    if others and not re.search(r"g\+\+|gcc|clang", scene.failure.text.rpartition("\n")[2]):
        odds = Odds.EVIDENT if len(others) < len(named) else Odds.LIKELY
        return odds, scene.cuda if scene.cuda in others else others[0]
    if used.lacks or used.link_to or _NAMES_THE_ROOT.search(scene.failure.text):
        return Odds.LIKELY, None
    return Odds.POSSIBLE if scene.cuda and major(scene.cuda) != major(used.version) else None, None


def _why(scene: Scene, used: Toolkit | None, wanted: str | None, is_unsuitable: bool) -> str:
    asker = scene.owner_of(None)
    toolkit = f"a CUDA {wanted} toolkit" if wanted else "a CUDA toolkit"
    if not used:
        return f"{asker} needs {toolkit}, and finds none"
    if used.link_to:
        return (
            f"nvcc is started through the link {used.nvcc}, and so misses its files in {used.root}"
        )
    if used.lacks:
        return f"{asker} needs {toolkit}, and the one in {used.root} is incomplete"
    have = dotted(release(used.version))
    if is_unsuitable and wanted and have and wanted != have:
        return f"{asker} needs {toolkit}, and the one in {used.root} is {have}"
    nvcc = f"nvcc {have}" if have else "nvcc"
    return f"{asker} runs the {nvcc} in {used.root}, and fails with it as it is set up"


def _options(
    scene: Scene,
    used: Toolkit | None,
    wanted: str | None,
    cause: str,
    why: str,
    may_download: bool,
    *,
    is_exact: bool,
) -> Iterator[Option]:
    """Yield the toolkits of the wanted major, the nearest release first, or else all the others."""
    names = program_names("nvcc", scene.environ)

    def option(nvcc: str, root: str) -> Option:
        advice = f"have it use the toolkit in {root}"
        settings = tuple(_settings(scene, nvcc, root))
        return Option(cause, "nvcc", why, advice, (), settings)

    def find(folder: str) -> list[str]:
        return [it for name in names for it in copies_under(scene, [folder], "programs", name)]

    def is_in_use(toolkit: Toolkit) -> bool:
        return bool(used and not used.link_to and os.path.samefile(toolkit.nvcc, used.nvcc))

    def distance(toolkit: Toolkit) -> tuple[bool, int]:
        minors = [(*release(it), 0, 0)[1] for it in (toolkit.version, wanted or toolkit.version)]
        return minors[0] < minors[1], abs(minors[0] - minors[1])

    found = [used.link_to] if used and used.link_to else []
    found += (it.nvcc for it in installed_toolkits(scene.site))
    found += (
        behind_wrappers(scene.site, it)[0]
        for name in names
        for it in copies_of(scene, "programs", name)
    )
    toolkits = (read_toolkit(scene.site, it) for it in distinct(scene.site, found))
    whole = (it for it in toolkits if not (it.lacks or it.link_to or is_in_use(it)))
    fitting = [it for it in whole if is_exact == (major(wanted) in (None, major(it.version)))]
    yield from (option(it.nvcc, it.root) for it in sorted(fitting, key=distance)[:_MOST_TOOLKITS])
    supplies = toolkit_supplies(wanted) if may_download and is_exact else []
    for aside in fetched(scene, supplies, find):
        root = os.path.dirname(os.path.dirname(aside.path))
        yield aside.completing(option(aside.path, root)._replace(advice="have it use that"))


def _settings(scene: Scene, nvcc: str, root: str) -> Iterator[PinVariables]:
    """Yield each way in which the command may be told of a toolkit, the likeliest first."""
    read = [name for process in scene.failure.trace.processes for name in process.variables_read]
    named = _NAMES_THE_ROOT.findall(scene.failure.text)
    known = dict.fromkeys((*named, *read, *scene.environ))
    for name in filter(_NAMES_THE_ROOT.fullmatch, known):
        yield PinVariables({name: root})
    yield on_list("PATH", os.path.dirname(nvcc))
    for name in (it for it in (*_NAMES_THE_COMPILER, *variables_for("nvcc")) if it in known):
        yield PinVariables({name: nvcc})
    if "CUDA_HOME" not in known:  # a shell script or a Makefile reads it unseen
        yield PinVariables({"CUDA_HOME": root})
