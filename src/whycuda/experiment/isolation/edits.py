"""What a list of changes comes to in the end, as the repair engine would make them."""

import math
import os
import shutil
import sys
from collections.abc import Sequence

from whycuda.model.observed.target import Target
from whycuda.repair.disk.changes import FileChange, MakeLink, PlaceFile, WriteFile
from whycuda.repair.disk.files import link_or_copy
from whycuda.repair.engine.expansion import NewEntry, expand
from whycuda.repair.engine.moves import link_without_privilege
from whycuda.repair.engine.storage.journal import ANYTHING, FOLDER
from whycuda.repair.places import root_of

Edits = dict[str, NewEntry | None]
"""For each path, with no link in it, what takes the place of all that is there.

None is nothing, and `FOLDER` an empty folder. A folder comes before what is put into it.
"""


def net_edits(changes: Sequence[FileChange], target: Target | None) -> Edits:
    """Return the last edit of each path, without those that the edit of a folder implies."""
    own = filter(None, (root_of(target), target.site_packages)) if target else ()
    edits = expand(changes, tuple(map(os.path.realpath, own)))
    last = {edit.path: None if edit.new == ANYTHING else edit.new for edit in edits}
    return {
        path: new
        for path, new in sorted(last.items(), key=_turn)
        if new is not None or (os.path.dirname(path) not in last and os.path.lexists(path))
    }


def _turn(edit: tuple[str, NewEntry | None]) -> float:
    """Return an edit's place in the order. Links come last: Windows needs what they lead to."""
    path, new = edit
    return math.inf if isinstance(new, MakeLink) else len(path)


def make_entry(new: NewEntry, path: str) -> None:
    """Make the entry at a free path. A placed file may be a hard link: never write to it."""
    match new:
        case PlaceFile(source=source) if os.path.islink(source):
            shutil.copy2(source, path, follow_symlinks=False)
        case PlaceFile(source=source):
            link_or_copy(source, path)
        case WriteFile():
            with open(path, "xb") as file:
                file.write(new.content)
            if os.path.isfile(new.path):
                shutil.copymode(new.path, path)
        case MakeLink(points_to=points_to) if sys.platform == "win32":
            link_without_privilege(os.path.join(os.path.dirname(path), points_to), path)
        case MakeLink(points_to=points_to):
            os.symlink(points_to, path)
        case _:
            assert new == FOLDER
            os.mkdir(path)
