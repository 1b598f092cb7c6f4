"""The import probe: imports modules in a child, as the user's program would.

`check` goes on in the same child with `import_in`. `try_imports` is for those who want only the
verdict, with the user's variables and nothing else set up.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from whycuda.host.environ import home_folder
from whycuda.host.files import is_root_in_users_folder
from whycuda.host.processes.starting import Processes, Unavailable
from whycuda.model.observed.probes import Job
from whycuda.model.observed.target import Target
from whycuda.model.pins.manifest import Pin
from whycuda.observe.probes.caches import cache_variables, scratch_for
from whycuda.observe.probes.children import Child, Died, ScriptCall, describe_death

_PATIENT_SECONDS = 300
"""A first import of a framework from a network disk, with no bytecode, takes minutes."""
_AT_ONCE = 4


class Imported(NamedTuple):
    """The verdict on one import."""

    error: str | None = None
    died: bool = False
    untried: bool = False
    """Whether the error only says why no answer came, and so nothing about the import."""
    unpinned: tuple[str, ...] = ()
    """Pinned files that the import did not load."""


def try_imports(
    target: Target,
    environ: Mapping[str, str],
    chains: Sequence[Sequence[str]],
    pins: Sequence[Pin] = (),
) -> list[Imported]:
    """Import each chain of modules, in order, in a child of its own."""
    processes = Processes(environ, target.working_folder)
    with ThreadPoolExecutor(min(_AT_ONCE, os.cpu_count() or 1)) as pool, closing(processes):
        # Root must not leave its files in the caches of the user whose home this is.
        scratch = scratch_for(processes) if is_root_in_users_folder(home_folder(environ)) else None
        variables = cache_variables(environ, target.working_folder, scratch) if scratch else {}
        return list(pool.map(partial(_try_import, processes, target, variables, pins), chains))


def _try_import(
    processes: Processes,
    target: Target,
    variables: Mapping[str, str],
    pins: Sequence[Pin],
    modules: Sequence[str],
) -> Imported:
    try:
        with Child(processes, target, "jobs", variables, _PATIENT_SECONDS) as child:
            job = import_in(child, modules)
            if job.death:
                raise Died(replace(job.death, output=job.output))
            if job.outcome != "passed":
                return Imported(child.ask("jobs.last_error"))
            unpinned = child.ask("pins.unloaded", pins=msgspec.to_builtins(pins)) if pins else ()
            return Imported(unpinned=tuple(unpinned))
    except Unavailable as reason:
        return Imported(str(reason), untried=True)
    except Died as died:
        if died.death.manner == "timeout":
            return Imported(f"the import did not end in {died.death.detail}", untried=True)
        printed = died.death.output.partition("Fatal Python error")[0].strip()  # less the stack
        words = [f"Python {describe_death(died.death)}", *printed.splitlines()[-1:]]
        return Imported(": ".join(words), died=True)


def import_in(child: Child, modules: Sequence[str], first_call: str | None = None) -> Job:
    """Import the modules in order, and call the last one's function `first_call`."""
    name = f"`import {modules[-1]}`"
    request = ("jobs.start", {"name": name, "modules": modules, "first_call": first_call})
    return run_job(child, request, name)[0]


def run_job(child: Child, request: ScriptCall, name: str, *, optional: bool = False) -> list[Job]:
    """Return the job's outcome, or nothing where the script has no such job."""
    try:
        job = msgspec.convert(child.ask(request[0], **request[1]), Job | None)
    except Died as died:
        output, death = died.death.output, replace(died.death, output="")
        return [Job(name=name, outcome="died", optional=optional, output=output, death=death)]
    if job is None:
        return []
    return [replace(job, optional=optional, output=child.output * (job.outcome != "passed"))]
