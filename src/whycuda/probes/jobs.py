"""`--deep`: imports each framework in a child of its own, and has it do small jobs on the GPU."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec.structs import replace

from whycuda.model.findings import Unchecked
from whycuda.model.naming import is_named
from whycuda.model.probes import Job
from whycuda.model.systems import System
from whycuda.model.target import Target
from whycuda.model.theano import is_locked
from whycuda.model.toolchain import NVCC
from whycuda.probes.caches import cache_variables, scratch_for
from whycuda.probes.children import Child, Died, Request
from whycuda.probes.gpus import Bench
from whycuda.probes.groups import SCRIPTS
from whycuda.probes.processes import Processes, Unavailable

JOB_SECONDS = 120.0
_MOST_AT_ONCE = 8

# These yield to the user's own settings, which are a part of what is being tried.
_DEFAULTS = {
    "NCCL_SOCKET_IFNAME": "lo",  # NCCL listens on a port even in a world of one
    "NCCL_DEBUG": "WARN",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}
_SMALL_APPETITE = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


class Jobs:
    def __init__(
        self, processes: Processes, target: Target, bench: Bench | None, named: Sequence[str]
    ) -> None:
        self._processes, self._target, self._bench, self._named = processes, target, bench, named
        self._variables = {**_DEFAULTS, **processes.environ, **_SMALL_APPETITE}
        self.unchecked: list[Unchecked] = []

    def run(self, systems: Sequence[System]) -> dict[str, tuple[Job, ...]]:
        chosen = [system for system in systems if system.id != NVCC and self._may_import(system)]
        if not chosen:
            return {}
        if scratch := scratch_for(self._processes):
            self._variables |= cache_variables(
                self._processes.environ, self._target.working_folder, scratch
            )
        if not self._bench:
            self._variables["WHYCUDA_NO_GPU"] = "1"  # for the jobs that run all the same
        elif self._bench.number:
            shown = self._processes.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            index = self._bench.number
            self._variables["CUDA_VISIBLE_DEVICES"] = shown[index] if shown[index:] else str(index)
        with ThreadPoolExecutor(min(_MOST_AT_ONCE, _seats())) as pool:
            try:
                done = list(pool.map(lambda system: self._examine(system, systems), chosen))
            except BaseException:
                self._processes.close()  # or the pool would wait for every job
                raise
        return {system.id: jobs for system, jobs in zip(chosen, done, strict=True) if jobs}

    def _may_import(self, system: System) -> bool:
        why = None
        if not system.modules:
            why = "whycuda never runs a program by itself; `whycuda run` does"
        elif system.role == "unknown" and not is_named(system, self._named):
            why = "a package that whycuda does not know is imported only when --for names it"
        if why:
            self.unchecked.append(Unchecked(f"{system.title} at work", why))
        return not why

    def _examine(self, system: System, systems: Sequence[System]) -> tuple[Job, ...]:
        jobs: list[Job] = []
        seat = self._bench.seats if self._bench else contextlib.nullcontext()
        try:
            if is_locked(system.facts):
                raise Unavailable("another process holds its compile lock")
            if self._target.kind == "julia":
                from whycuda.probes.julia import Julia

                julia = Julia(self._processes, self._target, system)
                with seat:
                    jobs += julia.jobs(self._variables if self._bench else None)
                return tuple(jobs)
            with (
                seat,
                Child(self._processes, self._target, "jobs", self._variables, JOB_SECONDS) as child,
            ):
                name = f"`import {system.modules[0]}`"
                start = {"modules": _modules(system, systems), "first_call": system.first_call}
                request = ("jobs.start", {"name": name, **start})
                jobs.append(_attempt(child, name, False, request))
                if jobs[0].outcome == "passed" and _is_for_gpu(system, systems):
                    jobs += self._work(child, system)
        except Unavailable as reason:
            self.unchecked.append(Unchecked(f"{system.title} at work", str(reason)))
        return tuple(jobs)

    def _work(self, child: Child, system: System) -> Iterator[Job]:
        script = "use_" + system.id.replace("-", "_")
        path = os.path.join(SCRIPTS, f"{script}.py")
        if not self._bench and _needs_gpu(path):
            raise Unavailable("there is no usable GPU, so only the import was tried")
        if not os.path.exists(path):
            raise Unavailable("whycuda has no job for it, so only the import was tried")
        first = _attempt(child, "loading its parts", False, ("jobs.prepare", {"script": script}))
        if first.outcome != "passed":
            yield first
            return
        stopped = False
        for index, (name, optional) in enumerate(child.ask("jobs.listing", script=script)):
            try:
                if stopped:
                    raise Unavailable("an earlier job had failed")
                request = ("jobs.do", {"script": script, "index": index})
                yield (job := _attempt(child, name, optional, request))
                stopped = job.outcome == "died" or (job.outcome != "passed" and not optional)
            except Unavailable as reason:
                self.unchecked.append(Unchecked(f"{name} in {system.title}", str(reason)))


def _needs_gpu(script: str) -> bool:
    """Read as text: importing a script would import its framework."""
    with contextlib.suppress(OSError), open(script, encoding="utf-8") as file:
        return not re.search(r"^NEEDS_GPU = False", file.read(), re.M)
    return True


def _seats() -> int:
    """Windows charges each import's gigabytes to the paging file, used or not."""
    if sys.platform == "win32":
        return 2
    return len(os.sched_getaffinity(0))


def _attempt(child: Child, name: str, optional: bool, request: Request) -> Job:
    try:
        job = msgspec.convert(child.ask(request[0], **request[1]), Job)
    except Died as died:
        death = replace(died.death, output="")
        return Job(
            name=name, outcome="died", optional=optional, output=died.death.output, death=death
        )
    output = child.output if job.outcome != "passed" else ""
    return replace(job, name=name, optional=optional, output=output)


def _modules(system: System, systems: Sequence[System]) -> list[str]:
    """A system whose every load is optional is one that finds its libraries after PyTorch."""
    after_torch = all(load.need != "required" for load in system.loads) and any(
        load.need == "optional" for load in system.loads
    )
    first = system.framework or ("pytorch" if after_torch else None)
    chain = [other for other in systems if other.id == first] + [system]
    return [each.modules[0] for each in chain]


def _is_for_gpu(system: System, systems: Sequence[System]) -> bool:
    """A build for the CPU is known from its files, and has no job to fail."""
    return all(each.gpu_build for each in systems if each.id in (system.id, system.framework))
