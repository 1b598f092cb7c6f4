"""What the files of `plan -r` ask for."""

from collections.abc import Sequence
from itertools import filterfalse

from whycuda.features.plan.others import Others
from whycuda.features.plan.requested_packages import Wanted, parse_wanted, plannable, planned_name
from whycuda.knowledge.catalogue import is_brought_by, system_of
from whycuda.knowledge.install_tables import is_frameworks_index
from whycuda.model.base import WhycudaError
from whycuda.model.description import StatedPackage
from whycuda.model.findings import Unchecked
from whycuda.model.lists import first_few
from whycuda.model.setups import Choices, Indexes
from whycuda.model.snapshot import Snapshot
from whycuda.observe.described.files.entries import as_requirement, own_indexes
from whycuda.observe.described.files.formats import REQUIREMENTS
from whycuda.observe.described.files.reading import format_of, read_setups


def with_files(
    words: Sequence[str],
    others: Others,
    files: Sequence[str],
    snapshot: Snapshot,
    python: str | None,
) -> tuple[Wanted, Others]:
    """Return what the words and the files ask for. Which build to take stays the plan's choice."""
    target = snapshot.target
    choices = Choices(
        os=snapshot.host.os,
        platform=target.platform or snapshot.host.platform,
        python=python or target.python_version,
    )
    setups = [
        it for path in files for it in read_setups(path, format_of(path) or REQUIREMENTS, choices)
    ]
    stated = [it for setup in setups for it in setup.description.packages if it.name != "python"]
    planned = [it for it in stated if planned_name(it.name)]
    if not (planned or words):
        raise WhycudaError(f"{' and '.join(files)} names none of {', '.join(plannable())}")
    wanted = parse_wanted([*words, *(it.name + _versions(it) for it in planned)])
    rest = [it for it in stated if it not in planned]
    theirs = [it.name for it in rest if _comes_with(it.name, wanted)]
    lines = [(it, as_requirement(it, from_source=True)) for it in rest if it.name not in theirs]
    unchecked = [it for setup in setups for it in setup.unchecked]
    if theirs:
        unchecked.append(Unchecked(first_few(theirs), "left out, for the planned builds to bring"))
    if lacking := [it.name for it, line in lines if not line]:
        unchecked.append(Unchecked(first_few(lacking), "left out, as not from pip's indexes"))
    return wanted, Others(
        (*others.requirements, *(line for _, line in lines if line)),
        tuple(_index_options([it.indexes for it in setups], own_indexes(rest))),
        tuple(unchecked),
    )


def _versions(package: StatedPackage) -> str:
    return f"=={package.version.partition('+')[0]}" if package.version else package.specifier


def _comes_with(name: str, wanted: Wanted) -> bool:
    """Whether the planned builds decide a package's release, as that of a frozen NVIDIA wheel."""
    known = system_of(name)
    return any(is_brought_by(name, it) or (known and known is system_of(it)) for it in wanted)


def _index_options(files: Sequence[Indexes], further: Sequence[str]) -> list[str]:
    """Return the options for the files' indexes, but for those that would choose a build."""
    options = dict.fromkeys(further, "--extra-index-url")
    for indexes in files:
        options |= dict.fromkeys(indexes.others, "--extra-index-url")
        options |= dict.fromkeys(indexes.find_links, "--find-links")
        options |= dict.fromkeys(filter(None, [indexes.default]), "--index-url")
    kept = filterfalse(is_frameworks_index, options)
    return [word for url in kept for word in (options[url], url)]
