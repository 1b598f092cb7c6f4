"""Completes a change of some packages with all that has to change along with them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from enum import IntEnum
from itertools import product
from typing import Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from whycuda.experiment.bench import OutOfTime
from whycuda.experiment.candidates.common.contents import (
    has_module,
    is_editable,
    often_unstated_imports,
)
from whycuda.experiment.candidates.common.owners import top_names
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.published import ANY, IN_STEP, Published, version_of
from whycuda.model.requirements import UNSTATED, requirement_name
from whycuda.model.versions import release
from whycuda.observe.installed.records import Distribution
from whycuda.observe.installed.requirements import allows, name_of, requirements_of
from whycuda.repair.packages.dependencies import Packages, is_met, newly_unmet
from whycuda.repair.packages.index import Index

_DEEPEST_DEPENDENCY = 12

_Dependents = Literal["stay", "follow", "are-broken"]
"""What becomes of the packages whose requirements a change would break."""


class Reach(IntEnum):
    """How much a change may disturb."""

    ALONE = 0
    """Every other package's requirements stay met."""
    DEPENDENTS = 1
    """The packages that require it may move too, but no framework."""
    FRAMEWORKS = 2


class Move(NamedTuple):
    versions: dict[str, str]
    """The packages that were asked for come first."""
    index_url: str | None = None
    removed: tuple[str, ...] = ()
    """The packages whose module the first one takes over."""


class Mover:
    """Chooses releases. Its methods download, and raise `StepError` or `OutOfTime`."""

    def __init__(self, installed: Installed) -> None:
        self.installed, self._stager = installed, installed.inquiry.stager
        self.published = Published(installed)

    def newest_fitting(
        self, name: str, versions: SpecifierSet, reach: Reach, keeping: Collection[str] = ()
    ) -> Version | None:
        """Return the newest of these releases whose own requirements can be met within reach."""
        newest = self.published.newest(name, versions)
        if not newest or self.published.is_from_source(name):
            return newest
        extras = ",".join(self._extras_in_use(name))
        limits = self._pins({*self._fixed([name], reach), *keeping})
        limits += self._stated_limits({name}) if reach == Reach.ALONE else ()
        chosen = self.published.index([name]).resolve([f"{name}[{extras}]{versions}"], limits)
        if chosen and name in chosen:
            return Version(chosen[name])
        return None if keeping else newest  # the conflict may be one that is there already

    def allowed(self, name: str, reach: Reach) -> SpecifierSet:
        """Return the releases of a package that those which must stay accept, as they do now."""
        installed, versions = self.installed, ANY
        staying = installed.packages if reach == Reach.ALONE else self._fixed([name], reach)
        for holder in staying:
            for it in installed.requirements(holder):
                is_limit = name not in installed.packages or is_met(it, installed.packages)
                versions &= it.specifier if name_of(it) == name and is_limit else ANY
        return versions

    def suiting_each_other(self, latest: Mapping[str, Version]) -> dict[str, object]:
        """Return these releases, each lowered as far as the requirements of the others ask."""
        of_wheels = [name for name in latest if not self.published.is_from_source(name)]
        wanted = [Requirement(f"{name}<={latest[name].public}") for name in of_wheels]
        limits = self._pins(self._fixed(latest, Reach.DEPENDENTS))
        chosen = self._resolved(self.published.index(()), wanted, limits, None) if wanted else {}
        return {**latest, **{name: chosen[name] for name in of_wheels if name in chosen}}

    def fetch(self, versions: Mapping[str, object], index_url: str | None = None) -> Packages:
        if self.installed.inquiry.bench.seconds_left <= 0:
            raise OutOfTime
        pins = [f"{name}=={version}" for name, version in versions.items()]
        fetched = self._stager.fetch(pins, index_url or self.published.index(versions).url)
        return {package.name: package for package in fetched}

    def move(
        self, versions: Mapping[str, object], reach: Reach, removed: Sequence[str] = ()
    ) -> Move | None:
        """Return these releases with what must come along, or None if that is out of reach."""
        ways: Sequence[_Dependents] = ("stay", "follow", "are-broken") if reach else ("stay",)
        for dependents in ways:
            if moved := self._completed(self.fetch(versions), reach, dependents):
                return Move(
                    {it.name: it.version for it in moved.values()},
                    self.published.index(versions).url,
                    tuple(removed),
                )
        return None

    def adding(self, wanted: Sequence[Requirement], index_url: str | None) -> Move | None:
        """Return the move that brings new packages and breaks no requirement, if there is one."""
        limits = [*self._pins(self._fixed((), Reach.ALONE)), *self._stated_limits(())]
        chosen = self._resolved(Index(self._stager.downloads, index_url), wanted, limits, None)
        now = {name: it.version for name, it in self.installed.packages.items()}
        names = (it for it in (*map(name_of, wanted), *chosen) if chosen.get(it) != now.get(it))
        return Move({it: chosen[it] for it in names}, index_url) if chosen else None

    def _completed(self, asked: Packages, reach: Reach, dependents: _Dependents) -> Packages | None:
        """Add, a level at a time, what is needed. The installer's resolver says which releases.

        Its whole answer would also mend whatever else is amiss, which is not ours to change.
        """
        before, index, moved = self.installed.packages, self.published.index(asked), dict(asked)
        fixed = self._fixed(asked, reach)
        wanted: list[Requirement] = []
        chosen: dict[str, str] = {}
        for _ in range(_DEEPEST_DEPENDENCY):
            after = {**before, **moved}
            lacking = [it for name in moved for it in self._lacking(name, after)]
            names = set(map(name_of, lacking))
            strained = list(newly_unmet(before, after, self.installed.python))
            strained = [(holder, it) for holder, it in strained if holder.name not in names]
            if strained and (dependents == "stay" or any(it.name in fixed for it, _ in strained)):
                return None
            if dependents == "follow":
                lacking += (self._following(holder, after[name_of(it)]) for holder, it in strained)
            if not lacking:
                return moved
            names = set(map(name_of, lacking))
            if names & {*fixed, *asked}:
                return None
            if not _are_chosen(lacking, chosen):
                wanted += lacking
                limits = [
                    *self._pins(fixed),
                    *(f"{it.name}=={it.version}" for it in asked.values()),
                ]
                limits += self._stated_limits({*moved, *names}) if dependents == "stay" else ()
                chosen = self._resolved(index, wanted, limits, self._time_of(asked))
            if not _are_chosen(lacking, chosen):
                return None
            moved |= self.fetch({name: chosen[name] for name in sorted(names)}, index.url)
        return None

    def _resolved(
        self, index: Index, wanted: Sequence[Requirement], limits: Sequence[str], by: date | None
    ) -> dict[str, str]:
        """Return every package's release after the installer has met the requirements, or none."""
        real, packages = self.installed.originals, self.installed.packages
        lines = sorted({f"{it.name}[{','.join(sorted(it.extras))}]{it.specifier}" for it in wanted})
        # The installer sees the real environment, without the changes that are kept.
        kept = {it for it in packages if it not in real or real[it].version != packages[it].version}
        limits = [*limits, *self._pins(kept - set(map(name_of, wanted)))]
        # It would rather move what is there than pass over the newest release of what is added.
        pinned = {requirement_name(it) for it in limits if "==" in it}
        untouched = packages.keys() - pinned - set(map(name_of, wanted))
        ways = product(dict.fromkeys((by, None)), ([*limits, *self._pins(untouched)], limits))
        answers = (index.resolve(lines, within, by=day) for day, within in ways)
        chosen = next((it for it in answers if it is not None), None)
        if chosen is None:
            new = (it for it in wanted if name_of(it) not in packages)
            if sources := {it.name for it in new if not index.newest(it.name, it.specifier)}:
                chosen = index.resolve(lines, limits, sources)
        return {} if chosen is None else {name: it.version for name, it in real.items()} | chosen

    def _time_of(self, asked: Packages) -> date | None:
        """Return the last day of the releases that these were made for. Metadata seldom says."""
        days = [self.published.release_date(it.name, it.version) for it in asked.values()]
        known = list(filter(None, days))
        return max(known) + IN_STEP if known == days else None

    def _lacking(self, name: str, after: Packages) -> Iterator[Requirement]:
        """Yield a new release's unmet requirements, but none that the old one did without."""
        installed, package = self.installed, after[name]
        earlier = installed.requirements(name) if name in installed.packages else []
        done_without = [it for it in earlier if not is_met(it, installed.packages)]
        absent = {name_of(it) for it in done_without} - after.keys()
        always = list(requirements_of(package, installed.python))
        for it in requirements_of(package, installed.python, self._extras_in_use(name)):
            is_needed = it in always or name_of(it) in after
            is_new = it not in done_without and name_of(it) not in absent
            if is_needed and is_new and not is_met(it, after):
                yield it
            elif it in always and is_new and it.extras:
                added = requirements_of(after[name_of(it)], installed.python, sorted(it.extras))
                yield from (one for one in added if not is_met(one, after))
        yield from self._unstated(package, after)

    def _unstated(self, package: Distribution, after: Packages) -> Iterator[Requirement]:
        """Yield what an old release imports unasked, since every environment once had it."""
        old, modules = self.installed.packages.get(package.name), frozenset[str]()
        if old and version_of(package) < version_of(old):
            modules = often_unstated_imports(package) - often_unstated_imports(old)
        elif not old and self._takes_over_a_module(package):
            modules = often_unstated_imports(package)
        for module in sorted(modules):
            needed = Requirement(UNSTATED[module])
            is_built_in = module == "distutils" and release(self.installed.python) < (3, 12)
            is_there = is_built_in or any(has_module(it, module) for it in after.values())
            if not (is_there or is_met(needed, after)):
                yield needed

    def _takes_over_a_module(self, package: Distribution) -> bool:
        return any(map(self.installed.providers_of, top_names(package)))

    def _following(self, holder: Distribution, new: Distribution) -> Requirement:
        """Return the requirement that moves a package the way that its dependency has gone."""
        goes_up = version_of(new) > version_of(self.installed.packages[new.name])
        return Requirement(f"{holder.name}{'>' if goes_up else '<'}{version_of(holder).public}")

    def _extras_in_use(self, name: str) -> list[str]:
        """Return the extras that are installed whole. Plug-ins of one release are tied by those."""
        packages = self.installed.packages
        extras = self.installed.extras(name) if name in packages else ()
        return [it for it, adds in extras if adds and all(is_met(one, packages) for one in adds)]

    def _fixed(self, moving: Collection[str], reach: Reach) -> set[str]:
        """Return the packages that must stay. Another index would give a local build no equal."""
        packages, has_own_index = self.installed.packages, self.published.index(moving).url
        fixed = {name for name, it in packages.items() if is_editable(it)}
        fixed |= {name for name, it in packages.items() if "+" in it.version and not has_own_index}
        fixed |= self.installed.frameworks if reach < Reach.FRAMEWORKS else set()
        return fixed - set(moving)

    def _pins(self, names: Collection[str]) -> list[str]:
        packages = (self.installed.packages[name] for name in sorted(names))
        return [f"{it.name}=={it.version}" for it in packages if version_of(it) > Version("0")]

    def _stated_limits(self, leaving: Collection[str]) -> list[str]:
        """Return the requirements that are met now, of the packages that stay."""
        installed = self.installed
        staying = (name for name in installed.packages if name not in leaving)
        stated = (it for name in staying for it in installed.requirements(name) if it.specifier)
        return sorted(
            {f"{it.name}{it.specifier}" for it in stated if is_met(it, installed.packages)}
        )


def _are_chosen(requirements: Sequence[Requirement], chosen: Mapping[str, str]) -> bool:
    return all(name_of(it) in chosen and allows(it, chosen[name_of(it)]) for it in requirements)
