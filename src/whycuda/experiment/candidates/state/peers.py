"""Names a distributed job with too few processes, or with more than there are GPUs."""

import re

from whycuda.experiment.inquiry import Inquiry
from whycuda.model.findings import Evidence, Remedy
from whycuda.model.trace import TracedProcess
from whycuda.observe.trace.shell_scripts import statements_in_scripts
from whycuda.rules.findings import machine_finding
from whycuda.rules.hardware import gpu_states, gpus

_SIZE = "WORLD_SIZE"
_MEETS_THE_OTHERS = re.compile(r"rendezvous|init_process")
_GAVE_UP = re.compile(r"time(?:d )?out", re.I)
_SIZES_HERE = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")
_LACKS_A_GPU = re.compile(r"Duplicate GPU|invalid device ordinal|device < num_gpus")


def suspect(inquiry: Inquiry, process: TracedProcess) -> None:
    """No trial is made, since a job of fewer processes would be another job."""
    _suspect_too_few(inquiry, process)
    _suspect_too_many(inquiry)


def _suspect_too_many(inquiry: Inquiry) -> None:
    snapshot, environ = inquiry.stager.snapshot, inquiry.environ
    size = next((int(environ[it]) for it in _SIZES_HERE if environ.get(it, "").isdecimal()), 0)
    usable = len(gpus(snapshot))
    if not (0 < usable < size and _LACKS_A_GPU.search(inquiry.failure.text)):
        return
    only = "only 1 GPU" if usable == 1 else f"only {usable} GPUs"
    summary = f"the job starts {size} processes here, one for each GPU, and has {only}"
    script = statements_in_scripts(inquiry.command, inquiry.failure.trace)
    starts = ((at, it) for at, it in script if it.words)
    places = [at for at, it in starts if re.search(rf"[ =]{size}\b", " ".join(it.words))]
    evidence = [
        Evidence.seen(inquiry.failure.words),
        *(Evidence("set in", it) for it in places[-1:]),
    ]
    remedy = Remedy.of(f"have the launcher start {usable}, as with `--nproc-per-node {usable}`")
    finding = machine_finding("config-invalid", "the launcher", summary, evidence, [remedy])
    may_be_hidden = len(gpu_states(snapshot) or snapshot.machine.gpus) >= size
    (inquiry.suspect if may_be_hidden else inquiry.settle)(finding)


def _suspect_too_few(inquiry: Inquiry, process: TracedProcess) -> None:
    failure, size = inquiry.failure, inquiry.last_environ.get(_SIZE, "")
    has_waited = failure.kind == "hang" or _GAVE_UP.search(failure.text)
    is_meeting = any(_MEETS_THE_OTHERS.search(it.file + it.function) for it in failure.frames)
    started = sum(_SIZE in it.variables_read for it in failure.trace.processes)
    if not (has_waited and is_meeting and size.isdecimal() and 0 < started < int(size)):
        return
    summary = f"{_SIZE}={size} makes the job wait for {size} processes, and only {started} started"
    evidence = [Evidence("set in", str(it.place)) for it in process.settings if it.name == _SIZE]
    advice = f"start the others, on this machine or another, or else set {_SIZE}={started}"
    inquiry.suspect(
        machine_finding("config-invalid", _SIZE, summary, evidence[-1:], [Remedy.of(advice)])
    )
