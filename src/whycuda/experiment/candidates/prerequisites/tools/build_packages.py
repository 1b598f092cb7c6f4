"""Options for a package that CMake or pkg-config did not find."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from whycuda.experiment.candidates.prerequisites.options import Option, Prerequisite, on_list
from whycuda.experiment.candidates.prerequisites.places import copies_of, copies_under
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.supplying import fetched, not_installed
from whycuda.experiment.inquiry import Odds
from whycuda.knowledge.supplies import Supply

_NAME = r"([\w.+-]*[\w+])"
_BY_CMAKE = re.compile(rf'configuration\s+file\s+provided\s+by\s+"{_NAME}"|Could NOT find {_NAME}')
_BY_PKG_CONFIG = re.compile(
    rf"Package '{_NAME}',? .*not found|No package '{_NAME}' found"
    rf"|Package {_NAME} was not found in the pkg-config|(?:Dependency|lookup for) \"?{_NAME}\"? "
    r"(?:not found|with method)"
)
_CAUSE = "header-not-found"
_MOST_COPIES, _MOST_PACKAGES = 2, 2


def unmet(scene: Scene) -> Iterator[Prerequisite]:
    """Yield the last packages that were missed. A build also looks for optional ones."""
    for tool, pattern in (("CMake", _BY_CMAKE), ("pkg-config", _BY_PKG_CONFIG)):
        names = dict.fromkeys(map("".join, reversed(pattern.findall(scene.said))))
        for rank, name in enumerate(islice(names, _MOST_PACKAGES)):
            supplies = scene.supplies_of("build_names", name.lower())
            suspicion = not_installed(_CAUSE, supplies, f"{tool} needs it", to_build=True)
            options = partial(_options, scene, tool, name, supplies)
            odds = Odds.POSSIBLE if rank or scene.failure.looks_like_a_bug else Odds.LIKELY
            yield Prerequisite(name, odds, options, supplies, suspicion)


def _options(
    scene: Scene, tool: str, name: str, supplies: list[Supply], may_download: bool
) -> Iterator[Option]:
    is_cmake = tool == "CMake"
    variable = "CMAKE_PREFIX_PATH" if is_cmake else "PKG_CONFIG_PATH"
    files = (f"{name}Config.cmake", f"{name.lower()}-config.cmake") if is_cmake else (f"{name}.pc",)

    def option(*folders: str) -> Option:
        summary = f"{tool} needs {name}, which is in {folders[0]}, where it does not look"
        advice = f"put that folder on {variable}"
        return Option(_CAUSE, name, summary, advice, (on_list(variable, *folders),))

    def find(folder: str) -> list[str]:
        found = [it for file in files for it in copies_under(scene, [folder], "build_names", file)]
        return found or [folder] * is_cmake  # CMake's own modules look for headers and libraries

    copies = (it for file in files for it in copies_of(scene, "build_names", file))
    yield from (option(os.path.dirname(it)) for it in islice(copies, _MOST_COPIES))
    for aside in fetched(scene, supplies if may_download else (), find):
        folders = scene.view.find_all([aside.folder], "lib/pkgconfig", "share/pkgconfig")
        if not aside.repair.conda:
            folders = [os.path.dirname(aside.path)]
        elif is_cmake:
            folders = [aside.folder]
        yield aside.completing(option(*folders), f"{tool} needs it")
