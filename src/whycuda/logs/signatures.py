"""Known messages and what each means, read from one data file a system."""

import os
import re
from functools import cache
from itertools import chain
from typing import Literal, TypeVar

import msgspec

from whycuda.knowledge.causes import causes
from whycuda.knowledge.steps import ActionEntry, Step, check_entries
from whycuda.knowledge.tables import read_table
from whycuda.logs.templates import check_message
from whycuda.model.base import Record
from whycuda.model.findings import Severity
from whycuda.registry.known import KnownSystem, known_systems
from whycuda.registry.terms import with_terms

Table = TypeVar("Table")

Rank = Literal["root", "cause", "symptom", "fallout"]
RANKS: tuple[Rank, ...] = ("root", "cause", "symptom", "fallout")
"""A root outranks causes printed before it. The last two count only where no cause is named."""

DATA = os.path.join(os.path.dirname(__file__), "data")


class Advice(Step, frozen=True, kw_only=True):
    """A step that is offered where every fact that it mentions is known."""

    when: dict[str, str] = {}
    last: bool = False
    """Whether a system's step follows the shared ones."""


class Meaning(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a message means. The texts are templates, filled with facts from the log."""

    causes: tuple[str, ...] = ()
    """The likeliest first."""
    summary: str = ""
    severity: Severity = "error"
    rank: Rank = "cause"
    generic: bool = False
    """Whether any program can print it, so that it is an error only in a log about the GPU."""
    loose: bool = False
    """Whether it is ordinary wording, which counts only where no exact message stands, and is an
    error only on a line that reports one."""
    subject: str = ""
    means: str = ""
    """The step from the message to the cause, where it is not plain."""
    decide: str | tuple[ActionEntry, ...] = ""
    """What tells the causes apart, where the first one's page has no better."""
    fix: tuple[Advice, ...] = ()
    """Remedies for the first cause, ahead of those that the cause always has."""

    def __post_init__(self) -> None:
        check_entries(self.deciding_entries)

    @property
    def deciding_entries(self) -> tuple[ActionEntry, ...]:
        return self.decide if isinstance(self.decide, tuple) else (self.decide,) * bool(self.decide)


class SignatureCase(Meaning, frozen=True, kw_only=True):
    """Replaces a signature's verdict where its conditions hold. The first that fits is taken."""

    when: dict[str, str] = {}
    """Facts, and the regular expression that each must match."""
    near: tuple[str, ...] = ()
    """If given, one of these must be near the message."""
    proves: bool = False
    """Whether the message and these conditions together leave no other cause."""
    first: bool = False
    """Whether, in a shared table, it is tried even ahead of the systems' own cases."""
    example: str = ""


class Hint(Record, frozen=True, forbid_unknown_fields=True):
    """What an unknown error may mean, going by its words."""

    terms: tuple[str, ...]
    """All must be on the line. Each is a list's name in `hints.toml`, or a regular expression."""
    causes: tuple[str, ...]
    example: str
    nearby: bool = False
    """Whether it is enough that another line names the GPU."""


class Signature(Meaning, frozen=True, kw_only=True, eq=False):
    """Messages that mean the same. With no causes of its own, it counts only where a case fits."""

    messages: tuple[str, ...] = ()
    """These make the causes possible. Once the data is read, it includes `proving`."""
    proving: tuple[str, ...] = ()
    """Messages that nothing but the first cause prints: no limit, setting or other fault."""
    example: str
    near: tuple[str, ...] = ()
    """If given, one of these must be near the message."""
    unless: tuple[str, ...] = ()
    """Signs, after the message, that the program went on. They make it a warning."""
    takes: tuple[str, ...] = ()
    """Phrases beside the message that add facts."""
    cases: tuple[SignatureCase, ...] = ()
    reason: str = ""
    """The name of further cases, which are in `data/reasons` and in systems' `reasons`."""
    codes: tuple[int, ...] = ()
    """The numbers under which its library reports the same error."""
    numbered: bool = False
    """Whether it only gives a `{code}`, and means what the signature with that number does."""
    quotes: bool = False
    """Whether it goes on to quote an error that it has already dealt with."""
    wraps: bool = False
    """Whether it only says that a load failed, so that the loader's words beside it say more."""
    clears: bool = False
    """Whether it shows the GPU at work, so that earlier warnings of having none are harmless."""
    file: str = ""


class _Tables(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What any file of signatures may hold. All but `signatures` add to the shared tables."""

    signatures: tuple[Signature, ...] = ()
    reasons: dict[str, tuple[SignatureCase, ...]] = {}
    advice: dict[str, tuple[Advice, ...]] = {}
    hints: tuple[Hint, ...] = ()


class SignatureFile(_Tables, frozen=True, kw_only=True):
    title: str = ""
    """For a registered system, only where its messages call for another than the declared one."""
    origin: str
    """What prints these messages."""
    marks: tuple[str, ...] = ()
    """Lower-case words that show a log to come from this system. A shared layer has none."""
    usual_words: tuple[str, ...] = ()
    """Lower-case wordings that suggest this system, where the text names none."""
    program: bool = False
    """Whether it is a program that people run. Its marks then give the fact `program`, and leave
    `system` to the framework that failed inside it."""
    package: str = ""


def _names_in(folder: str) -> list[str]:
    files = sorted(os.listdir(os.path.join(DATA, folder)))
    return [file.removesuffix(".toml") for file in files if file.endswith(".toml")]


@cache
def systems() -> dict[str, SignatureFile]:
    """Return the signatures of the shared layers and of the registered systems, sorted by name.

    A long `NAME.toml` goes on in files named `NAME.SUBJECT.toml`, which have no heading.
    """
    found: dict[str, SignatureFile] = {}
    for file in sorted(_names_in("signatures")):
        name, _, subject = file.partition(".")
        if subject:
            found[name] = _extended(found[name], read_table(f"signatures/{file}", _Tables, DATA))
        else:
            found[name] = read_table(f"signatures/{file}", SignatureFile, DATA)
    for known in known_systems():
        if own := _read_own(known):
            found[known.id] = own
    return dict(sorted(found.items()))


def check_tables(known: KnownSystem) -> None:
    """Read a system's causes and signatures, so that their faults are among the `problems`."""
    if known.files("causes.toml"):
        causes()
    _read_own(known)


def _read_own(known: KnownSystem) -> SignatureFile | None:
    def check(table: SignatureFile) -> None:
        if known.id in _names_in("signatures"):
            raise ValueError(f"the id `{known.id}` is taken by whycuda")
        for key, words in (("marks", table.marks), ("usual_words", table.usual_words)):
            if not all(word.strip() and word == word.lower() for word in words):
                raise ValueError(f"`{key}` are words in lower case")
        check_signatures(table)

    if not known.files("signatures*.toml"):
        return None
    own = known.read("signatures.toml", SignatureFile, check)
    for file in known.files("signatures.*.toml"):
        if own and (sequel := known.read(file, _Tables, check_signatures)):
            own = _extended(own, sequel)
    return own and msgspec.structs.replace(own, title=own.title or known.title)


def _extended(system: SignatureFile, sequel: _Tables) -> SignatureFile:
    return msgspec.structs.replace(
        system,
        signatures=system.signatures + sequel.signatures,
        reasons=_joined(system.reasons, sequel.reasons),
        advice=_joined(system.advice, sequel.advice),
        hints=system.hints + sequel.hints,
    )


def _joined(*tables: dict[str, tuple[Table, ...]]) -> dict[str, tuple[Table, ...]]:
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: tuple(it for table in tables for it in table.get(name, ())) for name in names}


def check_signatures(table: _Tables) -> None:
    """Raise ValueError for a table on which the reading of a log would fail."""
    cases = list(chain(*table.reasons.values(), *(it.cases for it in table.signatures)))
    for it in table.signatures:
        for message in (*it.messages, *it.proving, *it.unless, *it.takes, *it.near):
            check_message(message, is_searched=message in (*it.messages, *it.proving))
        if it.numbered and not all("{code}" in each for each in (*it.messages, *it.proving)):
            raise ValueError("each message of a `numbered` signature has a `{code}`")
    for message in chain(*(case.near for case in cases)):
        check_message(message, is_searched=False)
    named = [it.causes for it in (*table.signatures, *cases)] + [it.causes for it in table.hints]
    for cause in {*chain(*named), *table.advice} - causes().keys():
        raise ValueError(f"there is no cause `{cause}`")
    taken = {it.reason for it in table.signatures if it.reason}
    for reason in (taken ^ table.reasons.keys()) - _shared_reasons().keys():
        raise ValueError(f"there is no reason `{reason}`")
    conditions = [case.when.values() for case in cases]
    steps = chain(*table.advice.values(), *(it.fix for it in (*table.signatures, *cases)))
    conditions += [step.when.values() for step in steps]
    for expression in chain(*conditions, *(hint.terms for hint in table.hints)):
        try:
            re.compile(f"(?:{with_terms(expression)})")
        except re.error as error:
            raise ValueError(f"`{expression}` is no regular expression: {error}") from None


@cache
def _shared_reasons() -> dict[str, tuple[SignatureCase, ...]]:
    shape = dict[str, tuple[SignatureCase, ...]]
    return _joined(*(read_table(f"reasons/{name}", shape, DATA) for name in _names_in("reasons")))


def additions() -> list[SignatureFile]:
    """Return the registered systems' tables. An extension's come ahead of its framework's."""
    return [systems()[it.id] for it in reversed(known_systems()) if it.id in systems()]


@cache
def reasons() -> dict[str, tuple[SignatureCase, ...]]:
    """Return the cases of each reason, in the order in which they are tried."""
    joined = _joined(*(it.reasons for it in additions()), _shared_reasons())
    return {name: tuple(sorted(joined[name], key=lambda it: not it.first)) for name in joined}


@cache
def advice() -> dict[str, tuple[Advice, ...]]:
    """Return the steps that use a log's facts, by cause."""
    shape = dict[str, tuple[Advice, ...]]
    shared = (read_table(f"advice/{name}", shape, DATA) for name in _names_in("advice"))
    joined = _joined(*(it.advice for it in additions()), *shared)
    return {cause: tuple(sorted(joined[cause], key=lambda it: it.last)) for cause in joined}


@cache
def signatures() -> tuple[Signature, ...]:
    return tuple(
        msgspec.structs.replace(
            signature,
            file=name,
            messages=signature.proving + signature.messages,
            cases=signature.cases + reasons().get(signature.reason, ()),
        )
        for name, system in systems().items()
        for signature in system.signatures
    )


@cache
def numbered(file: str) -> dict[int, Signature]:
    return {code: each for each in signatures() if each.file == file for code in each.codes}
