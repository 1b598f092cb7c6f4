"""Options for a program that is missing, off PATH or too old."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from whycuda.experiment.candidates.prerequisites.options import (
    Option,
    Prerequisite,
    on_list,
    with_links,
)
from whycuda.experiment.candidates.prerequisites.places import copies_of, copies_under
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.supplying import (
    fetched,
    not_installed,
    with_systems_package,
)
from whycuda.experiment.candidates.prerequisites.tools.compilers import COMPILER
from whycuda.experiment.candidates.prerequisites.tools.sought import missing_programs
from whycuda.experiment.candidates.prerequisites.tools.toolkits import NVCC
from whycuda.experiment.inquiry import Odds
from whycuda.host.environ import listed_folders, program_names
from whycuda.host.files import read_or_empty
from whycuda.host.shell.python_words import is_python
from whycuda.knowledge.supplies import Supply, all_supplies
from whycuda.model.repairs import LinkLibrary

_BUILD_TOOLS = ("cmake", "ninja")
_MOST_COPIES = 2
_TOO_OLD = r"\b{}\b.*(or (higher|later|newer|above)|at least|too old)"
_LACKS_A_FEATURE = re.compile(r"(unknown|unrecognized|invalid) (option|encoder|decoder)", re.I)


def unmet(scene: Scene) -> Iterator[Prerequisite]:
    wanted = dict.fromkeys(_too_old(scene), Odds.LIKELY) | missing_programs(scene)
    for name, odds in wanted.items():
        if not (NVCC.fullmatch(name) or COMPILER.fullmatch(name)):
            supplies = scene.supplies_of("programs", name)
            why = f"{_asker(scene, name)} needs the program `{name}`"
            suspicion = None if scene.which(name) else not_installed(_cause(name), supplies, why)
            supplies = with_systems_package("programs", name, supplies, odds)
            yield Prerequisite(
                name, odds, partial(_options, scene, name, supplies), supplies, suspicion
            )


def _asker(scene: Scene, name: str) -> str:
    """Return who sought the program. The failure may have come later, in another package."""
    place = scene.process.programs_missed.get(name)
    return scene.module_of(place.file if place else None) or scene.owner_of(None)


def _cause(name: str) -> str:
    return "build-tool-unsuitable" if name in _BUILD_TOOLS else "program-missing"


def _too_old(scene: Scene) -> Iterator[str]:
    """Yield the known programs that are said to be too old, or that ran and lacked a feature."""
    started = {it.words[0] for it in scene.process.started[-1:] if it.words}
    lacking = started if _LACKS_A_FEATURE.search(scene.said) else ()
    for name in (it.programs[0] for it in all_supplies() if it.mentioned_as):
        is_blamed = name in lacking or re.search(_TOO_OLD.format(name), scene.said, re.I)
        if is_blamed and scene.which(name):
            yield name


def _options(
    scene: Scene, name: str, supplies: list[Supply], may_download: bool
) -> Iterator[Option]:
    files, taken = program_names(name, scene.environ), scene.which(name)

    def runnable(paths: Iterable[str]) -> Iterator[str]:
        # An unpacked package's links may lead nowhere, and then `samefile` raises.
        present = (it for it in paths if os.path.isfile(it) and os.access(it, os.X_OK))
        return (it for it in present if not (taken and os.path.samefile(it, taken)))

    def find(folder: str) -> Iterator[str]:
        return runnable(
            it for file in files for it in copies_under(scene, [folder], "programs", file)
        )

    copies = runnable(it for file in files for it in copies_of(scene, "programs", file))
    for path in islice((it for it in copies if not _is_foreign(scene, it)), _MOST_COPIES):
        yield from _ways(scene, name, path)
    for aside in fetched(scene, supplies if may_download else (), find):
        why = None if taken else f"{_asker(scene, name)} needs the program `{name}`"
        ways = _ways(scene, name, aside.path, aside.supply.programs)
        yield from (aside.completing(option, why) for option in ways)


def _is_foreign(scene: Scene, path: str) -> bool:
    """Whether it is another Python's console script, which would work on that one's packages."""
    is_own = os.path.dirname(path) == os.path.dirname(scene.target.executable)
    is_script = re.match(rb"#!(.*python|/bin/sh\n'''exec)", read_or_empty(path, 256))
    has_own_python = scene.target.site_packages
    return bool(is_script and has_own_python) and not (is_own or scene.process.is_python)


def _ways(scene: Scene, name: str, path: str, kin: Sequence[str] = ()) -> Iterator[Option]:
    """Yield the ways to get a program on PATH, with those of its `kin` that lie beside it."""
    folder, asker = os.path.dirname(path), _asker(scene, name)
    is_changeable = scene.target.site_packages and scene.target.flavour != "system"
    own = os.path.dirname(scene.target.executable) if is_changeable else None
    is_own = folder == own
    why = "the environment is not activated" if is_own else f"{folder} is not on PATH"
    summary = f"{asker} does not find the program `{name}`, because {why}"
    if taken := scene.which(name):
        summary = f"{taken} is not a release that {asker} can use"
    beside = scene.view.names(folder)
    links = {it: os.path.join(folder, it) for it in (name, *kin) if it in beside}
    # A virtual environment's Python forgets its packages when it is started through a link.
    may_link = os.name != "nt" and not (is_own or is_python(name))
    is_active = own in listed_folders(scene.environ.get("PATH", ""))
    if own and may_link and is_active and not (taken or scene.process.is_python):  # no pin acts
        free = {it: to for it, to in links.items() if not os.path.lexists(os.path.join(own, it))}
        made = tuple(LinkLibrary(os.path.join(own, it), to) for it, to in free.items())
        yield Option(_cause(name), name, summary, "link it into the environment", made)
    # The folder's other programs, a Python perhaps among them, must not hide those in use.
    if may_link and any(scene.which(it) for it in beside if it not in links):
        repairs = with_links(scene.inquiry, "PATH", links)
        yield Option(_cause(name), name, summary, "link it into a folder on PATH", repairs)
    yield Option(_cause(name), name, summary, "put its folder on PATH", (on_list("PATH", folder),))
