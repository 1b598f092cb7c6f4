"""Turns a log's faults into findings."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whycuda.knowledge.causes import UNKNOWN, causes
from whycuda.logs.advice import deciding_step, remedies
from whycuda.logs.messages.counting import MOST_PLACES, CountedMessage, LogPlace
from whycuda.logs.messages.facts import facts_of_text
from whycuda.logs.messages.unknown_errors import ErrorLine
from whycuda.logs.ranking import CONSEQUENCES, LogFault
from whycuda.logs.templates import Facts, fill_prose
from whycuda.model.findings import MACHINE, Evidence, Finding, Stage

THE_MACHINE = "the machine"
_GUESS = "this error is unknown to whycuda; its words suggest: "
_MOST_ALTERNATIVES = 3
_MOST_QUOTES = 3
_MOST_LISTED = 8
_STAGE_OF_LAYER: dict[str, Stage] = {
    **dict.fromkeys(("library", "package"), "start"),
    **dict.fromkeys(("device", "driver"), "driver"),
    "architecture": "kernel",
    "toolchain": "compile",
}


def finding(fault: LogFault, files: Sequence[str]) -> Finding:
    """Return the finding for a fault in a log, with its quotes and remedies."""
    meaning, facts = fault.meaning, fault.lead.message.facts
    cause, harmless = meaning.causes[0], meaning.severity == "note"
    evidence = list(_evidence(fault, files))
    if not fault.proven:
        evidence.append(deciding_step(cause, facts, meaning.deciding_entries))
    first_file = fault.lead.first.file
    found = Finding(
        cause=cause,
        severity="error" if fault.fatal else meaning.severity,
        certainty="proven" if fault.proven else "possible",
        system=facts.get("system", MACHINE),
        subject=fill_prose(meaning.subject, facts) or _subject(facts),
        summary=_summary(fault),
        evidence=tuple(evidence),
        remedies=() if harmless and not meaning.fix else remedies(cause, facts, meaning.fix),
        lines=tuple(place.line for place in _places(fault) if place.file == first_file),
    )
    return _with_cause(found, cause)


def _with_cause(found: Finding, cause: str) -> Finding:
    """Return the finding with this cause, and the stage that goes with it."""
    stage = _STAGE_OF_LAYER.get(causes()[cause].layer, "work")
    return replace(found, cause=cause, stage=stage)


def _summary(fault: LogFault) -> str:
    """Return a fault's summary, with "probably" where it names a cause that is not proven."""
    meaning = fault.meaning
    own = fill_prose(meaning.summary, fault.lead.message.facts)
    summary = own or causes()[meaning.causes[0]].headline
    sole = len(meaning.causes) == 1 and meaning.rank not in CONSEQUENCES
    names_cause = not own or (sole and meaning.severity != "note")
    return f"probably: {summary}" if names_cause and not fault.proven else summary


def alternatives(lead: Finding, others: Sequence[str], facts: Facts) -> tuple[Finding, ...]:
    """Return the other causes that the text allows, as warnings: one fault makes one error."""
    return tuple(
        replace(
            _with_cause(lead, cause),
            severity="warning",
            certainty="possible",
            summary=f"or instead: {causes()[cause].headline}",
            evidence=(),
            remedies=remedies(cause, facts)[:1],
        )
        for cause in (others[:_MOST_ALTERNATIVES] if lead.severity == "error" else ())
    )


def recast(
    lead: Finding, cause: str, facts: Facts, more: Sequence[Evidence], *, is_guess: bool = False
) -> Finding:
    """Return the finding with the cause that a machine's facts have chosen for it."""
    if cause == lead.cause and "settled" not in facts:
        return replace(lead, evidence=(*quotes(lead), *more, *lead.evidence_as("decision")))
    if "settled" not in facts:
        more = (*more, deciding_step(cause, facts))
    headline = _GUESS * is_guess + causes()[cause].headline
    return replace(
        _with_cause(lead, cause),
        summary=f"{headline}: `{facts['library']}`" if "library" in facts else headline,
        evidence=(*quotes(lead), *more),
        remedies=remedies(cause, facts),
    )


def quotes(found: Finding) -> tuple[Evidence, ...]:
    """Return the log's own words in a finding, without what was guessed from them."""
    return found.evidence_as("quote")


def unknown_error(errors: Sequence[tuple[LogPlace, ErrorLine]], files: Sequence[str]) -> Finding:
    """Return the warning that quotes the errors which no signature knows."""
    facts = facts_of_text(errors[0][1].lead_up, errors[0][1].sequel)
    quoted = (Evidence(label(place, files), it.quote, role="quote") for place, it in errors)
    return Finding(
        cause=UNKNOWN,
        severity="warning",
        certainty="possible",
        system=MACHINE,
        subject="log",
        summary=causes()[UNKNOWN].headline,
        evidence=(*quoted, deciding_step(UNKNOWN, facts)),
        remedies=remedies(UNKNOWN, facts),
        lines=tuple(sorted({place.line for place, _ in errors})),
    )


def guessed(unknown: Finding, line: ErrorLine) -> Finding:
    """Return an unknown error's warning with the cause that its words suggest."""
    cause, facts = line.hint[0], facts_of_text(line.lead_up, line.sequel)
    others = [Evidence("or", causes()[other].headline, role="meaning") for other in line.hint[1:]]
    return replace(
        _with_cause(unknown, cause),
        summary=_GUESS + causes()[cause].headline,
        evidence=(*quotes(unknown), *others, deciding_step(cause, facts)),
        remedies=remedies(cause, facts),
    )


def label(place: LogPlace, files: Sequence[str]) -> str:
    return f"{files[place.file]}:{place.line}" if len(files) > 1 else f"line {place.line}"


def _subject(facts: Facts) -> str:
    named = ("library", "file", "target", "name", "package", "system")
    return next((facts[fact] for fact in named if fact in facts), "GPU")


def _places(fault: LogFault) -> list[LogPlace]:
    return sorted(fault.lead.places.union(*(other.places for other in fault.alike)))[:MOST_PLACES]


def _evidence(fault: LogFault, files: Sequence[str]) -> Iterator[Evidence]:
    quoted = _distinct([fault.lead, *fault.alike], set())
    shown = {counted.first for counted in quoted}
    for counted in quoted:
        yield Evidence(label(counted.first, files), counted.quote, role="quote")
    if repeats := [place for place in _places(fault) if place not in shown]:
        listed = _listed(repeats, files, capped=len(_places(fault)) == MOST_PLACES)
        yield Evidence("again", listed, role="quote")
    if means := fill_prose(fault.meaning.means, fault.lead.message.facts):
        yield Evidence("means", means, role="meaning")
    for counted in sorted(_distinct(fault.consequences, shown), key=lambda it: it.first):
        yield Evidence("leads to", f"{label(counted.first, files)}: {counted.quote}", role="quote")


def _distinct(messages: list[CountedMessage], shown: set[LogPlace]) -> list[CountedMessage]:
    by_place: dict[LogPlace, CountedMessage] = {}
    for counted in messages:
        if counted.first not in shown:
            by_place.setdefault(counted.first, counted)
    return list(by_place.values())[:_MOST_QUOTES]


def _listed(places: list[LogPlace], files: Sequence[str], *, capped: bool) -> str:
    listed = ", ".join(label(place, files).removeprefix("line ") for place in places[:_MOST_LISTED])
    if len(files) == 1:
        listed = f"line{'s' * (len(places) > 1)} {listed}"
    more = len(places) - _MOST_LISTED
    return f"{listed} and {'at least ' * capped}{more} more" if more > 0 else listed
