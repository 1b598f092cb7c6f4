"""Options for a download that is not in the program's cache, and lies in another of the user's."""

import linecache
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from whycuda.experiment.candidates.common.clues import files_in_traceback, last_words, paths_in
from whycuda.experiment.candidates.prerequisites.options import Option, Prerequisite
from whycuda.experiment.candidates.prerequisites.places import anyone_may_plant, folders_below
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.state.places import ALL_CACHES, MOVES_A_CACHE, Places
from whycuda.experiment.inquiry import Odds
from whycuda.host.files import ancestors
from whycuda.model.findings import Evidence
from whycuda.model.repairs import PinVariables

_MOST_COPIES, _MOST_LEVELS = 2, 3
_WORD = re.compile(r"[\w./-]*\w")
_COST = "what is in the present cache may have to be downloaded again"


def unmet(scene: Scene) -> Iterator[Prerequisite]:
    if scene.failure.lacks_network and (variables := _cache_variables(scene)):
        options = partial(_options, scene, variables)
        yield Prerequisite("the download", Odds.EVIDENT, options, about="your other caches")


def _cache_variables(scene: Scene) -> list[str]:
    """Return those that the failing packages read, the innermost package's and the last first."""
    modules = [scene.module_of(it) for it in reversed(files_in_traceback(scene.failure))]
    readers = {
        name: scene.module_of(place.file)
        for name, place in reversed(scene.process.variables_read.items())
        if name != ALL_CACHES and (MOVES_A_CACHE.fullmatch(name) or name.endswith("_HOME"))
    }
    names = (name for name, module in readers.items() if module and module in modules)
    return sorted(names, key=lambda name: modules.index(readers[name]))


def _options(scene: Scene, variables: list[str], _may_download: bool) -> Iterator[Option]:
    """Yield the folders above each copy, since a variable may name a cache's root."""
    for copy in islice(_copies(scene), _MOST_COPIES):
        summary = f"{scene.owner_of(None)} looks in another cache than the one that holds {copy}"
        for folder in islice(ancestors(copy), _MOST_LEVELS):
            settings = tuple(PinVariables({name: folder}) for name in variables)
            advice, cost = f"have it use the cache in {folder}", Evidence("costs", _COST)
            yield Option("weights-incomplete", copy, summary, advice, (), settings, (cost,))


def _copies(scene: Scene) -> Iterator[str]:
    """Yield what is named like the thing that was sought, in the project or the home folder."""
    failure, places = scene.failure, Places(scene.inquiry, scene.process)
    line = linecache.getline(failure.place.file, failure.place.line) if failure.place else ""
    words = set(_WORD.findall(" ".join((failure.text, line, *scene.process.arguments))))
    named = (*paths_in(last_words(failure)), *scene.process.files_opened[-1:])
    absent = (it for it in named if places.cache_of(it) and not os.path.exists(it))
    files = {os.path.basename(it) for it in absent if os.path.splitext(it)[1]}
    tops = (scene.folder, places.all_caches, places.home)
    for folder in dict.fromkeys(it for top in tops for it in folders_below(scene, [top])):
        for name in sorted(scene.view.listing(folder) or ()):
            # Where a name cannot hold a slash, `lab/tagger` is kept as `models--lab--tagger`.
            if name in files or "/".join(name.split("--")[1:]) in words:
                path = os.path.join(folder, name)
                if not anyone_may_plant(scene, path):
                    yield path
