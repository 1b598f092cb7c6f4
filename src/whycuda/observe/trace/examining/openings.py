"""A process's calls of `dlopen`, and which of them its failure comes from."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from whycuda.knowledge.libraries import parse_name
from whycuda.model.observed.probes import LoadOutcome
from whycuda.model.trace import Trace, TracedLoad, TracedProcess
from whycuda.observe.trace.statuses import REFUSED_BY_LOADER

_LAST_LINES = 5


class Opening(NamedTuple):
    """One `dlopen`: the search for the file that it named, then those for what that needs."""

    parts: tuple[TracedLoad, ...]

    @property
    def first(self) -> TracedLoad:
        return self.parts[0]

    @property
    def name(self) -> str:
        """The bare name that it asked for, or else the full path."""
        is_path = os.sep in self.first.name
        return (self.first.path or self.first.tried[0]) if is_path else self.first.name

    @property
    def paths(self) -> list[str]:
        return [part.path for part in self.parts if part.path]

    @property
    def lacking(self) -> str | None:
        """The name of the file that it found no usable copy of."""
        return next((os.path.basename(it.name) for it in self.parts if not it.path), None)

    def outcome(self, process: TracedProcess) -> LoadOutcome:
        """Return its result as a probe would have told it."""
        if not self.first.failed:
            late = _fatal_complaint(process, self)
            return LoadOutcome(error=late, mapped=tuple(map(os.path.realpath, self.paths)))
        lacking = self.lacking and f"{self.lacking}: cannot open shared object file"
        # The log does not say why a file that was found cannot be mapped, and the exception does.
        lines = (line for error in process.errors for line in error.message.splitlines())
        names = [self.lacking] if self.lacking else [os.path.basename(it) for it in self.paths]
        said = next((line for line in lines if any(f"{it}: " in line for it in names)), None)
        return LoadOutcome(error=self.first.complaint or said or lacking or f"{self.name}: refused")


def openings_of(process: TracedProcess) -> list[Opening]:
    """Return the process's loads, grouped by the `dlopen` that caused them."""
    groups: list[list[TracedLoad]] = []
    for load in process.loads:
        if load.is_dlopen:
            groups.append([])
        if groups:
            groups[-1].append(load)
    return [Opening(tuple(group)) for group in groups]


def culprit_among(openings: list[Opening], process: TracedProcess, trace: Trace) -> Opening | None:
    """Return the opening that the failure comes from. Healthy programs try many in vain.

    Of variants that were tried in turn, it is the one that came nearest to loading.
    """
    for opening in reversed(openings):
        if process.crashed_in in opening.paths or _fatal_complaint(process, opening):
            return opening
    text = _words_of_failure(process, trace)
    named = [it for it in _failed_for_good(openings) if _is_named(it, text, trace)]
    return max(named, key=lambda it: (not it.lacking, len(it.paths)), default=None)


def may_be_of_libraries(openings: list[Opening], process: TracedProcess, trace: Trace) -> bool:
    """Whether a library can be behind a failure that no opening is the culprit of.

    None is where Python raised an error before the driver was loaded, and NVIDIA's all opened.
    """
    if not process.errors or process.crashed_in or trace.ending.signal or trace.used_gpu:
        return True
    found = {parse_name(path).family for it in openings for path in it.paths}
    failed = {parse_name(it.name).family for it in _failed_for_good(openings)}
    return "cuda" in found or not failed <= {None, "cuda", "nvml"}


def _fatal_complaint(process: TracedProcess, opening: Opening) -> str | None:
    """Return the complaint with which the loader ended the process, at a call in these files."""
    last = process.loader_errors[-1] if process.loader_errors else ""
    names = map(os.path.basename, opening.paths)
    is_its = os.path.basename(last.partition(": ")[0]) in names
    return last if is_its and process.status == REFUSED_BY_LOADER else None


def _failed_for_good(openings: list[Opening]) -> Iterator[Opening]:
    """Yield the openings that failed, but for those that passed later or in another variant."""
    for at, opening in enumerate(openings):
        if opening.first.failed:
            later = (it.name for it in openings[at:] if not it.first.failed)
            if _without_numbers(opening.name) not in map(_without_numbers, later):
                yield opening


def _without_numbers(name: str) -> str:
    return "".join(filter(str.isalpha, os.path.basename(name)))


def _words_of_failure(process: TracedProcess, trace: Trace) -> str:
    if process.errors:
        return "\n".join(error.message for error in process.errors)
    if process.status and process.stack and trace.ending.signal:
        return ""  # a crash has no words, whatever was printed before it
    lines = trace.output.strip().splitlines()
    return "\n".join(lines[-_LAST_LINES:] if trace.ending.status else lines)


def _is_named(opening: Opening, text: str, trace: Trace) -> bool:
    if not (trace.ending.status or any(parse_name(it.name).family for it in opening.parts)):
        return False  # only one of NVIDIA's can have kept a command that ended well from the GPU
    if os.path.basename(opening.name) in text:
        return True
    if complaint := opening.first.complaint:
        return complaint.partition(": ")[2].partition(" (required by")[0] in text
    names = [opening.lacking] if opening.lacking else map(os.path.basename, opening.paths)
    return any(name in text for name in names)
