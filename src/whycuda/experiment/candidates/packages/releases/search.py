"""Finds the newest release of one suspect that works, in few downloads and fewer trials."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from packaging.version import Version

from whycuda.experiment.bench import Outcome
from whycuda.experiment.candidates.common.contents import has_word
from whycuda.experiment.candidates.packages.findings import lead_for
from whycuda.experiment.candidates.packages.moves import Mover, Reach
from whycuda.experiment.candidates.packages.needs.need import YOUR_CODE
from whycuda.experiment.candidates.packages.published import version_of
from whycuda.experiment.candidates.packages.releases import steps
from whycuda.experiment.candidates.packages.releases.guesses import Guesses
from whycuda.experiment.candidates.packages.releases.neighbours import (
    Tried,
    tried_with,
    with_older_neighbours,
    without_needless,
)
from whycuda.experiment.candidates.packages.releases.steps import Grade
from whycuda.experiment.candidates.packages.releases.unpublished import unpublished_name
from whycuda.experiment.candidates.packages.suspects.lacks import complaint_of
from whycuda.experiment.candidates.packages.suspects.suspect import Patience, Suspect
from whycuda.experiment.inquiry import Lead
from whycuda.repair.disk.changes import StepError

_DOWNLOAD, _TRIAL, _IF_LARGE = 2, 3, 3
_MOST_REFINEMENTS = 5
_GRADES = {"same": Grade.SAME, "past": Grade.PAST, "passes": Grade.PASSES}


class ReleaseSearch:
    """It remembers what it has learnt, and goes on from there when it is given a wider reach."""

    def __init__(self, mover: Mover, suspect: Suspect) -> None:
        self.suspect, self._mover, self._installed = suspect, mover, mover.installed
        self._have = version_of(self._installed.packages[suspect.name])
        self._price = _IF_LARGE if self._installed.is_large(suspect.name) else 1
        self._patience, self._spent = suspect.patience, 0
        self._guesses = Guesses(mover, suspect, Reach.ALONE)
        self._grades = {self._have: Grade.SAME}
        self._out_of_reach: set[Version] = set()
        self._helpful: dict[Version, Tried] = {}
        self._has_read_ahead = self._has_seen_the_name = False

    def leads(self, reach: Reach, *, thorough: bool) -> Iterator[Lead]:
        """Yield the best release. Unless `thorough`, go on only where a guess changes something."""
        if self._best:
            return
        earlier, self._guesses = self._guesses, Guesses(self._mover, self.suspect, reach)
        has_widened = self._out_of_reach or self._guesses.allowed != earlier.allowed
        if reach > earlier.reach and has_widened:
            self._spent = min(self._spent, self._patience // 2)
            self._grades = {v: it for v, it in self._grades.items() if v not in self._out_of_reach}
            self._out_of_reach.clear()
        for version in self._releases(thorough=thorough and not self._is_in_doubt):
            self._try(self._read_ahead(version))
            if self._best or self._spent >= self._patience:
                break
        self._refine()
        if self._files_tell and (finding := unpublished_name(self._installed, self.suspect)):
            inquiry = self._installed.inquiry
            (inquiry.acquit if self._has_seen_the_name else inquiry.suspect)(finding)
        # One that gets further, and then fails in this package again, may be halfway there.
        if best := self._best or max(self._helpful, default=None):
            asked, move, _ = without_needless(self._mover, self._helpful[best], reach)
            self._helpful.clear()
            name, summary = next(iter(asked)), self._summary(best)
            if name != self.suspect.name:
                title = self._installed.title
                summary = f"{title(name)} is too new for {title(self.suspect.name)}"
            yield lead_for(self._installed, move, [name], summary)

    @property
    def _best(self) -> Version | None:
        grade, version = max((grade, version) for version, grade in self._grades.items())
        return version if grade > Grade.OTHER else None

    @property
    def _is_in_doubt(self) -> bool:
        """Whether the failure may well be a bug, and the files of other releases cannot tell."""
        return self._patience < Patience.FULL and not self._files_tell

    def _releases(self, *, thorough: bool) -> Iterator[Version]:
        """Yield the release to try next, for as long as there is one."""
        suspect, newest = self.suspect, self._guesses.newest
        if self._spent >= self._patience:
            return
        # A package that refuses what it is given may be too old for it. Else programs lag behind.
        is_refusing = suspect.name in self._installed.in_traceback and self._price == 1
        older_first = not (suspect.partner or (is_refusing and not suspect.lack))
        for guess in self._guesses.in_order(older_first=older_first and self._is_in_doubt):
            if guess and guess not in self._grades and not self._is_foregone(guess):
                yield guess
        may_be_narrow = suspect.is_binary or self._files_tell
        while suspect.only != "newer":
            tried = {v: it for v, it in self._grades.items() if v not in self._out_of_reach}
            version = self._older_within_reach() or steps.at_a_change(newest, tried)
            if thorough and not version:
                version = steps.further_back(newest, self._grades)
            if thorough and may_be_narrow and not version:
                version = steps.in_a_gap(newest, self._grades, self._have)
            if not version or version in self._grades:
                return
            yield version

    def _older_within_reach(self) -> Version | None:
        """Return a less old release, if a bug is in doubt and no older one could be installed."""
        older = [it for it in self._grades if it < self._have]
        is_wide = self._is_in_doubt and self._guesses.reach == Reach.DEPENDENTS
        if not (is_wide and older and self._out_of_reach.issuperset(older)):
            return None
        return steps.between(self._guesses.newest, max(older), self._have)

    def _is_foregone(self, version: Version) -> bool:
        """Whether an older one fails alike or a newer is too old, with no patience to make sure."""
        older = ((it, grade) for it, grade in self._grades.items() if it < self._have)
        telling = (grade == (Grade.SAME if it < version else Grade.OTHER) for it, grade in older)
        return self._is_in_doubt and version < self._have and any(telling)

    @cached_property
    def _files_tell(self) -> bool:
        """Whether a release can be ruled out by its files, as the installed one could be."""
        suspect, package = self.suspect, self._installed.packages[self.suspect.name]
        return bool(suspect.provides and suspect.lack and suspect.lack.shows_in(package))

    def _is_ruled_out_by_files(self, version: Version) -> bool:
        name, lack = self.suspect.name, self.suspect.lack
        if not (lack and self._files_tell):
            return False
        if lack.shows_in(self._mover.fetch({name: version})[name]):
            self._grades[version] = Grade.SAME
            return True
        self._patience, self._has_seen_the_name = Patience.FULL, True
        return False

    def _is_worth_a_framework(self, version: Version) -> bool:
        """Whether more than a hunch speaks for it: files, dates, or that it lacks the complaint."""
        suspect = self.suspect
        is_its_own = suspect.lack and suspect.name in self._installed.frameworks
        if not self._is_in_doubt or is_its_own or version in self._guesses.pointed_at:
            return True
        name, complaint = suspect.name, self._complaint
        return bool(complaint) and not has_word(
            self._mover.fetch({name: version})[name], *complaint
        )

    @cached_property
    def _complaint(self) -> tuple[str, ...]:
        return complaint_of(self._installed, self.suspect.name) if self._price == 1 else ()

    def _read_ahead(self, version: Version) -> Version:
        """Return the newest older release whose files have what is missing, if this one's do."""
        if self._has_read_ahead or not self._files_tell or version > self._have:
            return version
        try:
            if not self._is_ruled_out_by_files(version):
                self._has_read_ahead = True
                for _ in range(_MOST_REFINEMENTS // self._price):
                    if newer := self._next_above(version):
                        version = version if self._is_ruled_out_by_files(newer) else newer
        except StepError:
            self._has_read_ahead = True
        return version

    def _refine(self) -> None:
        """Look for a newer release that does as well as the best."""
        for _ in range(_MOST_REFINEMENTS // self._price):
            if not (best := self._best) or best in self._guesses.named:
                return
            moves_large = any(map(self._installed.is_large, self._helpful[best].move.versions))
            if not (moves_large and self._price == 1) and (it := self._next_above(best)):
                self._try(it)

    def _next_above(self, version: Version) -> Version | None:
        """Return a release on the way to the next that was tried, while there is time to spare."""
        bench = self._installed.inquiry.bench
        above = min((it for it in self._grades if it > version), default=None)
        has_time = bench.seconds_left > bench.seconds / 2
        if not (above and has_time):
            return None
        return steps.above_a_good_one(self._guesses.newest, version, above)

    def _try(self, version: Version) -> None:
        mover, reach = self._mover, self._guesses.reach
        self._spent += _DOWNLOAD * self._price
        try:
            if self._is_ruled_out_by_files(version):
                return
            if reach == Reach.FRAMEWORKS and not self._is_worth_a_framework(version):
                self._grades[version] = Grade.SAME
                return
            tried = tried_with(mover, {self.suspect.name: version}, reach)
        except StepError:  # this release, or one that it needs, cannot be fetched or built
            tried = None
        if not tried:
            self._out_of_reach.add(version)
            self._grades[version] = Grade.OTHER
            return
        self._spent += (_TRIAL - _DOWNLOAD) * self._price
        if version < self._have and self._grade_of(tried.outcome) == Grade.OTHER:
            with suppress(StepError):
                tried = with_older_neighbours(mover, tried, reach)
        outcome = tried.outcome
        grade = self._grades[version] = self._grade_of(outcome)
        is_better = grade > Grade.OTHER or (grade == Grade.OTHER and self._may_be_halfway(outcome))
        if is_better or (version < self._have and self._trips_over_another(outcome)):
            self._helpful[version] = tried

    def _may_be_halfway(self, outcome: Outcome) -> bool:
        """Whether it got further. Each release finds its own words for a bug, and its own way."""
        left = outcome.failure
        is_reworded = left and left.looks_like_a_bug and not left.is_a_misfit
        return outcome.helps and not (self._is_in_doubt and is_reworded)

    def _trips_over_another(self, outcome: Outcome) -> bool:
        """Whether a release with what was missing needs something that another package has lost."""
        errors = outcome.failure.errors if outcome.failure and outcome.verdict == "other" else ()
        lacking = (self._installed.providers_of(it.module) for it in errors if it.module)
        return self.suspect.provides and any(it and self.suspect.name not in it for it in lacking)

    def _grade_of(self, outcome: Outcome) -> Grade:
        if outcome.verdict in _GRADES or not outcome.failure:
            return _GRADES.get(outcome.verdict, Grade.OTHER)
        installed, lack, errors = self._installed, self.suspect.lack, outcome.failure.errors
        before, after = installed.failure, outcome.failure
        types = {it.type for it in (*before.errors[:1], *errors[:1])}
        is_reworded = self._is_in_doubt and before.place == after.place and len(types) == 1
        if is_reworded or (lack and any(error.name == lack.word for error in errors)):
            return Grade.SAME
        # Its files differ from one release to the next, so it is known by its top modules.
        tops = (
            installed.listed_path(it.file).partition("/")[0] for it in outcome.failure.frames[-1:]
        )
        modules = (*tops, *(error.module or "" for error in errors))
        is_blamed = any(self.suspect.name in installed.providers_of(it) for it in modules)
        return Grade.FURTHER if self._may_be_halfway(outcome) and not is_blamed else Grade.OTHER

    def _summary(self, version: Version) -> str:
        suspect, title = self.suspect, self._installed.title
        own, partner = title(suspect.name), title(suspect.partner) if suspect.partner else None
        if stamp := suspect.stamp:
            file = os.path.basename(stamp.file)
            return f"{file} was saved by {suspect.name} {stamp.version}, and {own} cannot use it"
        if suspect.lack:
            sides = (partner or YOUR_CODE, own)
            return suspect.lack.describe(*(sides if suspect.provides else sides[::-1]))
        earlier = (it.finding for it in self._installed.inquiry.kept)
        met = (it.subject for it in earlier if suspect.name in it.names - {it.subject})
        partner = partner or next(map(title, met), None)  # this release may make that one needless
        age = "old" if version > self._have else "new"
        return f"{own} is too {age} for {partner or 'this program'}"
