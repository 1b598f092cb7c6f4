"""Tries the failing package's own variables, where one's name shares a word with the error.

No table knows them, so their values are guessed from their use, and their cost is unknown.
"""

import linecache
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from whycuda.experiment.candidates.common.clues import files_in_traceback
from whycuda.experiment.candidates.common.owners import top_name_of
from whycuda.experiment.candidates.switches.declared import all_switches
from whycuda.experiment.candidates.switches.instructions import may_be_set
from whycuda.experiment.candidates.switches.setting import setting
from whycuda.experiment.candidates.switches.values import choices_in, flag_values
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Odds
from whycuda.experiment.ownership import is_compiled_in, is_installed, is_users
from whycuda.host.files import read_or_empty
from whycuda.model.findings import Evidence
from whycuda.model.trace import TracedProcess

_OF_SAFETY = re.compile(
    r"SSL|TLS|CERT|VERIF|SIGNATURE|SIGNED|SECUR|SAFE|TRUST|AUTH|CRYPT|FIPS|SANDBOX|PICKLE|WEIGHTS_ONLY|CHECKSUM"
    r"|HASH|DIGEST|INTEGRITY|PERMISS|RISK|DANGER|ARBITRARY|VULNERAB|MALICIOUS|BOMB|LICEN",
    re.I,
)
_LIFTS_A_CHECK = re.compile(
    r"CHECK(?!POINT)|VALID|STRICT|VERSION|COMPAT|ALLOW|IGNORE|SKIP|SUPPRESS|BYPASS|ASSERT|GUARD"
    r"|LIMIT|MAX|ERROR|RAISE|FAIL|EVAL|EXEC|REMOTE"
)
_AVOIDS_THE_WORK = re.compile(r"CUDA|GPU|CPU|DEVICE|TEST|MOCK|FAKE|DUMMY|DRY|SIMULAT|^NONE$")
_PATH = re.compile(r"\S*[/\\]\S*")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|er|e|s)$")
_SAYS_NOTHING = {"error", "exception", "runtim", "valu", "not", "use", "for", "the", "with", "typ"}
_LIBRARY = re.compile(r"(?:lib)?([a-z][a-z0-9]+)", re.I)
_NO_IN_A_LIBRARY = re.compile(rb"\0(FALSE|false|OFF|off)\0")
_NEARBY = 200
_LARGEST_LIBRARY = 64 << 20
_MOST_VARIABLES, _MOST_VALUES = 3, 3
_LINES_OF_USE = 20


class _Variable(NamedTuple):
    name: str
    values: Sequence[str]
    reader: str
    """The line or the library that asks for it."""
    is_near: bool = False
    """Whether a file of the traceback asks for it."""


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    failure, process = inquiry.failure, inquiry.failure.process
    text = _PATH.sub(" ", failure.text).replace("imed out", "imeout")
    if not process or _OF_SAFETY.search(text):
        return
    packages = _failing(failure, process)
    known = {name for switch, _ in all_switches() for name in switch.set} | {*inquiry.last_environ}
    said, scored = _stems(text) - _stems(" ".join(packages)), {}
    for it in (*_of_python(failure, process, packages), *_of_libraries(process, packages)):
        shared = said & _stems(it.name)
        if shared and it.values and it.name not in known and _is_harmless(it.name):
            scored[it.name] = len(shared) + it.is_near, it
    for score, it in sorted(scored.values(), key=lambda pair: -pair[0])[:_MOST_VARIABLES]:
        summary = f"the program fails unless {it.name} is set"
        cost = f"unknown; look {it.name} up in its package's manual before you rely on it"
        leads = [
            setting({it.name: value}, summary, [Evidence("read by", it.reader)], cost=cost)
            for value in it.values[:_MOST_VALUES]
        ]
        odds = Odds.LIKELY if score > 1 else Odds.POSSIBLE
        yield Hypothesis(f"setting {it.name}", odds, partial(list, leads), has_a_price=True)


def _is_harmless(name: str) -> bool:
    """Whether a name or a value seems neither to lift a check nor to avoid the work."""
    risks = (_OF_SAFETY, _LIFTS_A_CHECK, _AVOIDS_THE_WORK)
    return may_be_set(name.upper()) and not any(it.search(name.upper()) for it in risks)


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word.lower()) for word in _WORD.findall(text)} - _SAYS_NOTHING


def _failing(failure: Failure, process: TracedProcess) -> set[str]:
    """Return the top-level names of the installed code in which it failed."""
    files = filter(None, (*files_in_traceback(failure), process.crashed_in))
    return {
        name
        for file in files
        if is_installed(file, process) and not is_compiled_in(file)
        if (name := top_name_of(file, process.import_path))
    }


def _of_python(failure: Failure, process: TracedProcess, packages: set[str]) -> Iterator[_Variable]:
    near = files_in_traceback(failure)
    for name, place in process.variables_read.items():
        is_own = is_users(place.file, process)
        if not (is_own or top_name_of(place.file, process.import_path) in packages):
            continue
        lines = linecache.getlines(place.file)[place.line - 1 :][:_LINES_OF_USE]
        values = choices_in(name, lines)
        if not is_own:
            values = values or flag_values(name, lines)
        elif failure.looks_like_a_bug:  # a flag of the user's would only hide it
            continue
        others = [it for it in values if it not in failure.text and _is_harmless(it)]
        yield _Variable(name, others, str(place), place.file in near)


def _of_libraries(process: TracedProcess, packages: set[str]) -> Iterator[_Variable]:
    for load in (it for it in process.loads if it.path and it.asked_by and not it.is_dlopen):
        if top_name_of(load.asked_by or "", process.import_path) in packages:
            yield from _named_in(load.path or "")


@cache
def _named_in(library: str) -> list[_Variable]:
    """Return the flags among a library's strings that begin with its own name."""
    own = _LIBRARY.match(os.path.basename(library))
    if not (own and os.path.isfile(library)) or os.path.getsize(library) > _LARGEST_LIBRARY:
        return []
    data, found = read_or_empty(library), []
    # A pattern that began with the NUL would stop at most bytes of a library.
    pattern = rb"%(own)b_(?<=\0%(own)b_)[A-Z0-9_]+(?=\0)" % {b"own": own[1].upper().encode()}
    for match in re.finditer(pattern, data):
        name = match[0].decode()
        # A compiler puts the values that a variable is compared with beside its name.
        no = _NO_IN_A_LIBRARY.search(data, max(match.start() - _NEARBY, 0), match.end() + _NEARBY)
        values = flag_values(name, off=no[1].decode()) if no else flag_values(name)
        found.append(_Variable(name, values, library))
    return found
