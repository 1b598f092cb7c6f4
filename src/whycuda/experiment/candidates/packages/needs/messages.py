"""The requirements that a failure states in its own words, or in a warning before it."""

import re
from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement

from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.needs.need import THE_COMMAND, YOUR_CODE, Need
from whycuda.experiment.inquiry import Odds
from whycuda.model.requirements import normalised
from whycuda.model.versions import dotted, numbers
from whycuda.observe.installed.requirements import name_of, parse_requirement
from whycuda.repair.packages.dependencies import is_met

_NAME = r"[A-Za-z][\w.-]*\w"
_VERSION = r"v?(\d{1,9}(?:\.(?:\d{1,9}|[x*]))*(?:(?:rc|a|b)\d+)?)"
_BOUND = re.compile(
    rf"(?:([<>]=?|[=!~]=) *|(at least) (?:version )?){_VERSION}"
    rf"|{_VERSION} (?:or|and) (?:(lower|less|earlier|older|below)|higher|greater|later|newer|above)"
)
_FILLER = r"(?:[ `'\"(]|\b(?:versions?|package|library|to|is|be|must|should|of)\b)*"
_BOUNDED = re.compile(rf"\b({_NAME}){_FILLER}((?:(?:{_BOUND.pattern})(?:,| |and)*)+)")
_INSTALL_LINE = re.compile(r"(?:pip3?|conda) install ((?:[-\w.,=<>\[\]'\" ](?<!\. ))+)")
_WITH_EXTRAS = re.compile(rf"(?<![\w-])({_NAME})(?:\[([\w, -]+)\])?")
_AND = r"[`'\"]?(?:,? and |, )[`'\"]?"
_SAID_TO_LACK = re.compile(
    r"\b(?:install|requires?|needs?|dependency|found for|name)(?: the| both)? [`'\"]?"
    rf"({_NAME}(?:{_AND}(?!(?:install|require|need)){_NAME})*)"
    rf"|({_NAME})[`'\"]? (?:library|package|distribution|is not|is required|must be|not inst)",
    re.I,
)


def bounds_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each word that is followed by bounds on a version, with those as a specifier."""
    for match in _BOUNDED.finditer(text):
        yield match[1], ",".join(_specifier(*it.groups()) for it in _BOUND.finditer(match[2]))


def _specifier(sign: str, at_least: str, version: str, before_words: str, or_less: str) -> str:
    if sign in ("==", "!="):
        return sign + version.replace("x", "*")
    least = (version or before_words).rstrip(".x*")
    if not or_less:
        return f"{sign or '>='}{least}"
    *series, last = numbers(least)
    return f"<{dotted((*series, last + 1))}"


def told_needs(installed: Installed, vouched: Mapping[str, Requirement]) -> Iterator[Need]:
    """Yield what the text asks for. It can name no package but the installed and the `vouched`."""
    failure, packages = installed.failure, installed.packages

    asker = THE_COMMAND if failure.is_in_install else YOUR_CODE

    def need(requirement: Requirement, odds: Odds, group: str | None = None) -> Need:
        others = (it for it in installed.in_traceback if it != name_of(requirement))
        return Need(requirement, next(map(installed.title, others), asker), odds, group=group)

    for text, odds in ((failure.text, Odds.EVIDENT), (failure.trace.output, Odds.LIKELY)):
        for word, versions in bounds_in(text):
            name = installed.called(word) or normalised(word)
            is_known = name in packages or (name in vouched and odds == Odds.EVIDENT)
            requirement = parse_requirement(name + versions)
            is_known &= name != "pip" or failure.is_in_install
            if requirement and is_known and not is_met(requirement, packages):
                is_aside = odds > Odds.EVIDENT and name not in installed.involved
                yield need(requirement, Odds(odds + is_aside))
    lists = [
        *_INSTALL_LINE.findall(failure.text),
        *map("".join, _SAID_TO_LACK.findall(failure.text)),
    ]
    for words, word, extras in ((it, *one) for it in lists for one in _WITH_EXTRAS.findall(it)):
        name = installed.called(word) or normalised(word)
        if name in packages:
            added = (adds for it, adds in installed.extras(name) if it in re.split(", ?", extras))
            lacking = (it for adds in added for it in adds if not is_met(it, packages))
            yield from (need(it, Odds.LIKELY, f"{name}[{extras}]") for it in lacking)
        elif name in vouched and failure.errors and installed.in_traceback:
            yield need(vouched[name], Odds.EVIDENT, None if " or " in words else words)
