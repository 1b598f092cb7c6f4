"""Words for a failed call and for a child's death."""

import re

from whycuda.host.ntstatus import describe_status, status_named
from whycuda.model.findings import Evidence
from whycuda.model.observed.probes import Call, Death, Job

_FRAME = re.compile(r"frame #\d+: |Exception raised from |<omitting python frames>")
_PYTHON_FRAME = re.compile(r'File "[^"\n]*", line \d+')


def status_words(call: Call) -> str:
    """Return how a call failed, in words."""
    if call.wrong_result:
        return "a wrong result"
    return f"{call.message} ({call.status})" if call.message else f"status {call.status}"


def call_evidence(call: Call) -> Evidence:
    return Evidence.seen(f"{call.function} gives {status_words(call)}")


def cause_of_death(death: Death) -> str:
    """Return the id of the cause that a child's signal or status suggests."""
    if status := status_named(death.detail):
        return status.cause or "native-crash"
    return "library-corrupt" if death.detail == "SIGBUS" else "native-crash"


def manner_of(death: Death) -> str:
    """Return how a process ended, as a predicate such as `hangs for 20 s`."""
    if death.manner == "timeout":
        return f"hangs for {death.detail}"
    if death.manner == "signal":
        return f"dies of {describe_status(death.detail)}"
    return f"exits with {death.detail}"


def death_evidence(death: Death) -> list[Evidence]:
    place = f", in {death.library}" if death.library else ""
    seen = Evidence.seen(f"the process {manner_of(death)} in {death.step}{place}")
    return [seen, *last_words(death.output)]


def last_words(output: str) -> list[Evidence]:
    """Return the last lines that a process printed, before any dump of its threads or stack."""
    said = re.split("Fatal Python error|Windows fatal exception", output)[0]
    lines = [line for line in map(str.strip, said.splitlines()) if line and not _FRAME.match(line)]
    return [Evidence("said", line[:300]) for line in lines[-2:]]


def as_raised(job: Job) -> str:
    """Return the job's error, with the last function, line and error of each of its tracebacks.

    An `assert` that a GPU is available has no message, and a package may wrap the driver's.
    """
    tracebacks = job.output.split("Traceback (most recent call last):")[1:]
    return "\n".join((job.error, *(_PYTHON_FRAME.split(each)[-1] for each in tracebacks)))
