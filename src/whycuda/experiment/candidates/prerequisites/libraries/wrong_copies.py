"""Options for a library that was found, and lacks a symbol or a version: a copy that has it."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice

from whycuda.experiment.candidates.prerequisites.import_order import importing_first
from whycuda.experiment.candidates.prerequisites.libraries.copies import library_copies, usable
from whycuda.experiment.candidates.prerequisites.libraries.failed_loads import lacked_by, openings
from whycuda.experiment.candidates.prerequisites.libraries.gaps import Gap, gaps_in
from whycuda.experiment.candidates.prerequisites.libraries.pinning import pinned_first
from whycuda.experiment.candidates.prerequisites.options import Option, Prerequisite, on_list
from whycuda.experiment.candidates.prerequisites.places import copies_under
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.supplying import Fetched, fetched, not_installed
from whycuda.knowledge.libraries import parse_name
from whycuda.knowledge.supplies import Supply
from whycuda.model.findings import Evidence
from whycuda.model.repairs import Repair
from whycuda.rules.describing import is_of_driver

_MOST_COPIES = 3
_RUNTIMES = ("libstdc++.so", "libgcc_s.so", "libgomp.so")


def unmet(scene: Scene) -> Iterator[Prerequisite]:
    seen = set()
    for gap in gaps_in(scene):
        gap = gap._replace(providers=tuple(it for it in gap.providers if not is_of_driver(it)))
        if gap.providers and gap.providers not in seen:
            seen.add(gap.providers)
            yield _need(scene, gap)


def _need(scene: Scene, gap: Gap) -> Prerequisite:
    lacked, name = gap.version or gap.symbol, gap.providers[0]
    is_sure = len(gap.providers) == 1
    supplies = scene.supplies_of("libraries", name) if is_sure and lacked else []
    why = f"{scene.owner_of(gap.requester)} needs a {name} that has {lacked}"
    newer = [Supply(title=f"a newer release of {it.title}", conda=it.conda) for it in supplies[:1]]
    suspicion = (
        not_installed(_cause_if_old(name), newer, why) if name.startswith(_RUNTIMES) else None
    )
    what = name if is_sure else f"the libraries of {os.path.basename(gap.requester or '')}"
    return Prerequisite(
        what, gap.odds, partial(_options, scene, gap, supplies), supplies, suspicion
    )


def _cause_if_old(name: str) -> str:
    return "system-runtime-unsuitable" if name.startswith(_RUNTIMES) else "library-too-old"


def _options(
    scene: Scene, gap: Gap, supplies: list[Supply], may_download: bool
) -> Iterator[Option]:
    def is_better(path: str) -> bool:
        taken, _ = _taken(scene, os.path.basename(path))
        is_other = not taken or scene.view.native(taken) is not scene.view.native(path)
        return (is_other or bool(gap.symbol)) and gap.is_filled_by(scene, path)

    def find(folder: str) -> Iterator[str]:
        return filter(
            is_better, usable(scene, copies_under(scene, [folder], "libraries", gap.providers[0]))
        )

    copies = (it for name in gap.providers for it in library_copies(scene, name, gap.requester))
    if not (gap.symbol or gap.version):
        copies = (it for it in copies if scene.module_of(it))
    for path in islice(filter(is_better, copies), _MOST_COPIES):
        yield from _ways(scene, gap, path)
    for aside in fetched(scene, supplies if may_download else (), find):
        yield from _ways(scene, gap, aside.path, aside)


def _taken(scene: Scene, name: str) -> tuple[str | None, str | None]:
    """Return the copy that the loader took, and the file whose opening brought that in."""
    groups = sorted(openings(scene.process), key=lambda group: group[0].failed)
    for group in groups:
        for load in group:
            if load.path and os.path.basename(load.name).lower() == name.lower():
                return load.path, group[0].path
    return None, None


def _ways(scene: Scene, gap: Gap, path: str, aside: Fetched | None = None) -> Iterator[Option]:
    name, asker = os.path.basename(path), scene.owner_of(gap.requester)
    taken, opener = _taken(scene, name)
    lacked = gap.version or gap.symbol
    cause, summary = "library-off-path", f"{asker} needs {lacked} from {name}, and does not get it"
    if aside:
        cause, summary = _cause_if_old(name), f"{name} is too old for {asker}, which needs {lacked}"
    elif taken and scene.view.native(taken) is not scene.view.native(path):
        cause = "library-shadowed"
        summary = f"another copy of {name} hides the one that {asker} needs"
    evidence: tuple[Evidence, ...] = (Evidence("has it" if lacked else "hidden", path),)
    if taken:
        loaded = f"{taken}, which lacks {lacked}" if lacked else taken
        evidence = (Evidence("loaded", loaded), *evidence)

    def option(advice: str, repair: Repair) -> Option:
        made = Option(cause, name, summary, advice, (repair,), evidence=evidence)
        return aside.completing(made) if aside else made

    early, late = scene.module_of(opener), scene.module_of(gap.requester)
    # Importing the folder of NVIDIA's wheels loads none of their libraries.
    are_modules = not any(parse_name(it or "").family for it in (opener, gap.requester))
    if early and late and early != late and are_modules and scene.module_of(path):
        yield importing_first(scene, late, early, f"{early} loads {taken}, which lacks {lacked}")
    folder = os.path.dirname(path)
    own_needs = scene.view.find_all([folder], *lacked_by(scene, path))
    # A pin comes too late for a library that Python, or a module that we cannot name, has loaded.
    pin = pinned_first(scene, [*own_needs, path], opener, gap.requester)
    if pin and (early or not taken):
        yield option(*pin)
    if os.name == "nt":
        yield option("put its folder first on PATH", on_list("PATH", folder))
        return
    if " " not in path:  # which would part the list
        yield option("have that copy loaded first", on_list("LD_PRELOAD", *own_needs, path))
    yield option("put its folder first on LD_LIBRARY_PATH", on_list("LD_LIBRARY_PATH", folder))
