"""Reads a log piece by piece, and says at any time what it shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from whycuda.knowledge.causes import UNKNOWN
from whycuda.logs import wording
from whycuda.logs.excerpts import Excerpt, Excerpts
from whycuda.logs.messages.counting import LogPlace, MessageCounts
from whycuda.logs.messages.library_facts import blamed_libraries
from whycuda.logs.messages.unknown_errors import ErrorLine
from whycuda.logs.ranking import CONSEQUENCES, LogFault, faults
from whycuda.logs.sieve.passages import Sieve
from whycuda.logs.signatures import Meaning
from whycuda.logs.templates import Facts
from whycuda.model.base import WhycudaError
from whycuda.model.findings import MACHINE, Finding, Report, Unchecked
from whycuda.registry.known import problems

ScanOutcome = Literal["explained", "unknown", "ordinary", "quiet", "empty"]
"""A known error; an unknown one about the GPU; one that is not about it; no error; no text."""


class Suspicion(NamedTuple):
    """One fault in a log, with what a machine's facts need to settle it."""

    finding: Finding
    alternatives: tuple[Finding, ...] = ()
    causes: tuple[str, ...] = ()
    """Every cause that the text allows, the likeliest first."""
    facts: Facts = {}
    vague: bool = False
    """Whether the text shows only a consequence."""
    whole_lines: tuple[str, ...] = ()
    """The lines of its messages, of which the finding quotes only a part. Never to be shown."""
    meaning: Meaning | None = None
    """What its signature says, from which its advice can be written again with more facts."""

    @property
    def is_guess(self) -> bool:
        """Whether only the words of an unknown error suggest its causes."""
        return not (self.meaning or self.vague)

    @property
    def libraries(self) -> set[str]:
        return blamed_libraries(self.facts, self.finding.subject)


class Explanation(NamedTuple):
    """What the scanned logs show."""

    outcome: ScanOutcome
    files: tuple[str, ...]
    suspicions: tuple[Suspicion, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()
    """The text in which the environment may be described."""

    @property
    def systems(self) -> tuple[str, ...]:
        """The systems that fail in the log, which a check should count in full."""
        failing = (it.finding.system for it in self.suspicions if it.finding.severity == "error")
        return tuple(dict.fromkeys(system for system in failing if system != MACHINE))

    @property
    def report(self) -> Report:
        findings = (it for each in self.suspicions for it in (each.finding, *each.alternatives))
        names = self.files if len(self.files) <= 3 else (f"{len(self.files)} logs",)
        return Report(target=", ".join(names), findings=tuple(findings), unchecked=self.unchecked)


class Scanner:
    """Scans logs in UTF-8 or a code page, in chunks of any size and in flat memory."""

    def __init__(self, name: str | None = "the log") -> None:
        """Start on a log. Without a name, `next_file` must come before the first chunk."""
        self._files = [] if name is None else [name]
        self._unread: list[Unchecked] = []
        self._sieve = Sieve()
        self._counts = MessageCounts()
        self._excerpts = Excerpts()

    def feed(self, chunk: bytes) -> None:
        self._excerpts.feed(chunk)
        for passage in self._sieve.feed(chunk):
            self._excerpts.offer(len(self._files) - 1, passage)
            self._counts.read(passage, len(self._files) - 1)

    def next_file(self, name: str) -> None:
        """Start on another log of the same failure, such as another rank's."""
        self._counts = self._up_to_now()
        self._excerpts.close_file(len(self._files) - 1, self._sieve.rest())
        self._files.append(name)
        self._sieve = Sieve()

    def pass_over(self, name: str, why: str) -> None:
        """Note that one of the logs in a folder or an archive cannot be read."""
        self._unread.append(Unchecked(name, why.replace(name, "it", 1)))

    @contextmanager
    def collection(self, name: str) -> Iterator[None]:
        """Surround the reading of a folder or an archive, and refuse one that gave no log."""
        files, unread = len(self._files), len(self._unread)
        yield
        if len(self._files) == files:
            why = "".join(f" ({it.what}: {it.why})" for it in self._unread[unread : unread + 1])
            raise WhycudaError(f"{name} holds no log that can be read{why}: name the file itself")

    def explanation(self) -> Explanation:
        """Return what the text so far shows. More may be fed afterwards."""
        shown = self._explanation()
        return shown._replace(
            unchecked=(*shown.unchecked, *self._unread, *problems()),
            excerpts=self._excerpts.up_to(len(self._files) - 1, self._sieve.rest()),
        )

    def _explanation(self) -> Explanation:
        seen, files = self._up_to_now(), tuple(self._files)
        suspicions = tuple(_suspicion(fault, files) for fault in faults(seen.known.values()))
        if any(each.finding.severity == "error" for each in suspicions):
            return Explanation("explained", files, suspicions)
        if about_gpu := [item for item in seen.unknown if item[1].about_gpu]:
            if not suspicions or about_gpu[0][1].raised:
                ranked = sorted((*suspicions, _unknown(about_gpu, files)), key=_weakness)
                return Explanation("unknown", files, tuple(ranked))
        elif seen.unknown:
            place, error = seen.unknown[0]
            what = f"{wording.label(place, files)} ({error.quote})"
            why = "its cause is unknown to whycuda, and it does not look like a CUDA error"
            return Explanation("ordinary", files, suspicions, (Unchecked(what, why),))
        why = "the text shows no CUDA error; `whycuda check` examines the machine itself"
        unchecked = (Unchecked(wording.THE_MACHINE, why),)
        return Explanation("quiet" if seen.has_text else "empty", files, suspicions, unchecked)

    def _up_to_now(self) -> MessageCounts:
        seen = self._counts.copy()
        seen.read(self._sieve.rest(), len(self._files) - 1)
        return seen


def _unknown(errors: list[tuple[LogPlace, ErrorLine]], files: tuple[str, ...]) -> Suspicion:
    finding = wording.unknown_error(errors, files)
    lines = tuple(line.whole for _, line in errors)
    if line := next((line for _, line in errors if line.hint), None):
        return Suspicion(wording.guessed(finding, line), causes=line.hint, whole_lines=lines)
    return Suspicion(finding, whole_lines=lines)


def _weakness(suspicion: Suspicion) -> tuple[bool, ...]:
    finding = suspicion.finding
    return finding.severity == "note", finding.cause == UNKNOWN, suspicion.vague


def _suspicion(fault: LogFault, files: tuple[str, ...]) -> Suspicion:
    finding = wording.finding(fault, files)
    causes, facts = fault.causes, fault.lead.message.facts
    others = wording.alternatives(finding, causes[1:], facts)
    lines = tuple(counted.line for counted in (fault.lead, *fault.alike))
    is_vague = fault.meaning.rank in CONSEQUENCES
    return Suspicion(finding, others, causes, facts, is_vague, lines, fault.meaning)
