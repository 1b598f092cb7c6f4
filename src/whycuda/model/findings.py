"""What whycuda concludes. The field names are those of the JSON report."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec.structs import replace

from whycuda.model.actions import Action, ByHand, RunWhycuda, repair_for
from whycuda.model.base import Record
from whycuda.model.differences import LastGood
from whycuda.model.repairs import Repair
from whycuda.model.trees import LoadTree

Severity = Literal["error", "warning", "note"]
Certainty = Literal["proven", "predicted", "possible"]
Verdict = Literal["ok", "warning", "error", "unchecked"]
Shell = Literal["cmd", "powershell"]

Stage = Literal[
    "launch", "start", "device", "driver", "context", "setup", "use", "kernel", "compile", "work"
]
"""Where a program meets a fault, in the order in which it gets there.

launch:  its process is given limits and rights, and Python finds its modules
start:   its imports, and the libraries that they load
device:  it looks for a GPU, and for a driver that serves it
driver:  the driver starts
context: it takes a GPU
setup:   a framework sets itself up for the GPU
use:     the libraries that are loaded at their first use
kernel:  its first kernel
compile: the code that it compiles as it runs
work:    any time after that
"""

Trait = Literal[
    "aborts",
    "dormant",
    "from-load",
    "has-fallback",
    "hides-files",
    "stops-driver",
    "undecided",
    "wrong-package",
]
"""What a rule knows about the reach of a fault.

aborts:        it ends the process as the system's libraries load
dormant:       the installed system never reads what is wrong, so no probe fails on it
from-load:     it was found among the libraries that the system loads
has-fallback:  a call that it makes fail is tried again in another way
hides-files:   it makes the systems' files look as if they were gone
stops-driver:  it keeps the driver from starting, whatever the driver's state
undecided:     only some programs meet it, and files cannot tell which
wrong-package: the system's own package must be replaced, so what it loads says nothing
"""

EvidenceRole = Literal[
    "fact", "seen", "quote", "meaning", "cost", "spare", "origin", "decision", "trial"
]
"""What a line of evidence does for its finding.

seen:     how a probe or the command failed, in its own words
quote:    a log's own words
meaning:  what such a failure usually means
cost:     what is lost while the fault is only a warning
spare:    a copy of the library that the loader does not take
origin:   the line of a project's file, and the requirements, that brought a package
decision: the step that would make a possible finding sure
trial:    the experiment that proved the finding, and tested its first remedy
"""

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
CERTAINTIES: tuple[Certainty, ...] = ("proven", "predicted", "possible")
STAGES: tuple[Stage, ...] = get_args(Stage)

MACHINE = "machine"
"""The `system` of a finding that belongs to no one framework."""
ONLY_BY_RUNNING = "faults that show only when code runs"
"""What is `Unchecked` where only files were read."""


class Evidence(Record, frozen=True, omit_defaults=True):
    label: str
    """A word or two: `needs`, `loaded`, `hidden`, `line 41`."""
    text: str
    role: EvidenceRole = "fact"
    names: tuple[str, ...] = ()
    """The libraries and variables that the text is about."""
    action: RunWhycuda | None = None
    """For a deciding step that needs the place of its target, what the text is written from."""

    @classmethod
    def seen(cls, text: str) -> "Evidence":
        """Return a line of evidence on what was really observed."""
        return cls("seen", text, role="seen")

    @classmethod
    def cost(cls, text: str) -> "Evidence":
        """Return a line of evidence on what the fault costs the user."""
        return cls("costs", text, role="cost")


class FileLines(Record, frozen=True):
    """Lines to put in a project's file, in place of any that it has for the same packages."""

    file: str
    lines: tuple[str, ...]


class Remedy(Record, frozen=True):
    """One way to mend a fault. A rule gives its sentence and actions, and the writer the rest.

    With a sentence alone, it is a step that a person takes.
    """

    summary: str
    actions: tuple[Action, ...] = (ByHand(),)
    """What is to be done, in order."""
    commands: tuple[str, ...] = ()
    """Lines to paste, in order, already quoted for the user's shell."""
    needs_root: bool = False
    repair: Repair | None = None
    """The same remedy as data, where `whycuda fix` can carry it out."""
    by_shell: dict[Shell, tuple[str, ...]] = {}
    """On Windows, the commands for each shell, where they differ."""
    shell: Shell | None = None
    """Which of those `commands` is. None where the user's shell is not known: they are cmd's."""
    stated: str = ""
    """The sentence as the rule gave it, without what the writer has added to `summary`."""
    os: Literal["linux", "windows"] | None = None
    """The only operating system that a log's advice suits, which a snapshot's need not be."""
    file_lines: tuple[FileLines, ...] = ()
    """What to write before the commands are run."""

    @classmethod
    def of(cls, summary: str, *actions: Action) -> "Remedy":
        """Return a remedy that `whycuda fix` leaves to the user."""
        return cls(summary, actions) if actions else cls(summary)

    @classmethod
    def fixable(cls, summary: str, *actions: Action) -> "Remedy":
        """Return a remedy that `whycuda fix` may make: by the last action that it can take."""
        *_, repair = filter(None, map(repair_for, actions))
        return cls(summary, actions, repair=repair)

    @classmethod
    def for_root(cls, summary: str) -> "Remedy":
        """Return a step that only an administrator can take, and that has no command."""
        return cls.of(summary, ByHand(as_root=True))


class FindingKey(Record, frozen=True):
    """Findings with the same key are about one fault."""

    cause: str
    subject: str


class Finding(Record, frozen=True, kw_only=True):
    cause: str
    severity: Severity
    certainty: Certainty
    system: str
    stage: Stage = "work"
    subject: str
    summary: str
    evidence: tuple[Evidence, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    also_affects: tuple[str, ...] = ()
    """Other systems that this same fault breaks."""
    lines: tuple[int, ...] = ()
    """Where a log shows the fault."""
    traits: tuple[Trait, ...] = ()
    caused_by: FindingKey | None = None
    """The finding of which this one is only a consequence."""

    @property
    def key(self) -> FindingKey:
        return FindingKey(self.cause, self.subject)

    @property
    def systems(self) -> set[str]:
        return {self.system, *self.also_affects}

    @property
    def names(self) -> set[str]:
        """The subject, and each other library and variable that has a part in the fault."""
        return {self.subject, *(name for it in self.evidence for name in it.names)}

    def evidence_as(self, *roles: EvidenceRole) -> tuple[Evidence, ...]:
        """Return the lines of evidence that have one of these roles."""
        return tuple(it for it in self.evidence if it.role in roles)


class Unchecked(Record, frozen=True):
    what: str
    why: str


class SystemSummary(Record, frozen=True, kw_only=True):
    system: str
    title: str
    version: str | None
    status: Verdict
    detail: str
    tried: str = ""
    """What stands behind a tick: `its libraries load` is not `ran on the GPU`."""
    evidence: tuple[Evidence, ...] = ()
    """For a system that compiles: the compilers that are installed, and those that it takes."""

    @property
    def words(self) -> str:
        return "; ".join(filter(None, (self.detail, self.tried)))


class GpuVerdict(Record, frozen=True, kw_only=True):
    """How the target would do on one of several supposed GPUs."""

    name: str | None
    capability: str
    status: Verdict
    cause: str | None = None
    summary: str = ""
    """Of the first finding. In a plan without one, the builds for this GPU alone."""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.capability})" if self.name else self.capability

    @property
    def words(self) -> str:
        caveat = "" if self.status == "ok" else " in what could be checked"
        return self.summary or f"no fault was found{caveat}"


class PinSummary(Record, frozen=True, kw_only=True):
    state: Literal["active", "lapsed"]
    what: str
    """What it does while it is active."""
    why: str
    """How long it stays active, or why it has lapsed."""
    file: str
    """The manifest that holds it."""


class Report(Record, frozen=True, kw_only=True):
    format: int = 1
    target: str = ""
    """What was examined: an interpreter, a program or a log."""
    machine: tuple[str, ...] = ()
    """The GPUs and the driver, in words."""
    findings: tuple[Finding, ...] = ()
    """The root cause comes first."""
    consequences: tuple[Finding, ...] = ()
    """What is wrong only because of another fault. They have no remedies of their own."""
    unchecked: tuple[Unchecked, ...] = ()
    systems: tuple[SystemSummary, ...] = ()
    gpus: tuple[GpuVerdict, ...] = ()
    """Only where `--gpu` names several."""
    pins: tuple[PinSummary, ...] = ()
    """What earlier repairs change at each start of the target."""
    last_good: LastGood | None = None
    trees: tuple[LoadTree, ...] = ()
    """Only where the full evidence is asked for."""

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    def with_findings(self, findings: Iterable[Finding]) -> "Report":
        """Return the report with these findings, and with only their own consequences."""
        kept = tuple(findings)
        keys = {finding.key for finding in kept}
        consequences = tuple(it for it in self.consequences if it.caused_by in keys)
        return replace(self, findings=kept, consequences=consequences)
