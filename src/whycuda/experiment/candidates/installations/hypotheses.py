"""Looks at each package that a failure touches, for the one fault that accounts for its files."""

from collections.abc import Iterator

from whycuda.experiment.candidates.common.clues import lacking_modules
from whycuda.experiment.candidates.installations import (
    bytecode,
    damage,
    leftovers,
    overlaps,
    stale_scripts,
    unrecorded,
    wrong_owners,
)
from whycuda.experiment.candidates.installations.touched import Touched
from whycuda.experiment.inquiry import Hypothesis, Inquiry
from whycuda.model.lists import grouped
from whycuda.observe.installed.records import Distribution


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    if not (process := inquiry.failure.process):
        return
    yield from stale_scripts.hypotheses(inquiry)
    yield from bytecode.hypotheses(inquiry, process)
    touched = Touched(inquiry, process)
    yield from _of_recorded_packages(touched)
    yield from unrecorded.hypotheses(touched)
    bare = {it.module for it in process.imports if it.succeeded and not it.file}
    for site in touched.sites:
        for name in sorted(filter(None, touched.blamed_names)):
            yield from leftovers.of_unlisted_files(touched, site, name)
            yield from wrong_owners.hypotheses(touched, site, name)
        for name in sorted(bare & lacking_modules(inquiry.failure)):
            yield from leftovers.of_bare_folder(touched, site, name)


def _of_recorded_packages(touched: Touched) -> Iterator[Hypothesis]:
    examined: set[Distribution] = set()
    # Debian's and setuptools' own records often stand beside a wheel's, for the same release.
    of_wheels = (it for it in touched.installed if it.path.endswith(".dist-info"))
    for releases in grouped(((it.site, it.name), it) for it in of_wheels).values():
        if len(releases) == 1:
            yield from leftovers.of_empty_record(touched, releases[0])
        elif any(it in touched.packages or touched.has_read_record(it) for it in releases):
            examined.update(releases)
            yield from leftovers.of_two_releases(touched, releases)
    for package in (it for it in touched.packages if it not in examined):
        if rivals := overlaps.rivals_of(touched, package):
            examined.update(rivals)
            yield from overlaps.hypotheses(touched, [package, *rivals])
        else:
            yield from damage.hypotheses(touched, package)
