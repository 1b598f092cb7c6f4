"""Rewrites a snapshot as if its target were on the machine that `--gpu` and `--driver` describe."""

import re
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from whycuda.model.findings import Unchecked
from whycuda.model.observed.machine import Driver, Gpu, Machine
from whycuda.model.observed.probes import Job, Probes, SystemProbe
from whycuda.model.requirements import normalised
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.what_if import WhatIf
from whycuda.rules.failures import as_raised
from whycuda.rules.hardware import UNNAMED, driver_version, gpus

_LOADERS_REFUSAL = r"([^\s:]+): (?:cannot open shared object|undefined symbol|version `)"
_NO_FILE = "No module named"
_OF_THE_DRIVER = r"libcuda\.so|libnvidia-|libnvcuvid|libnvoptix"
_OF_THE_MACHINE = r"(?i)cuda|cuinit|gpu|nvidia|nvml|libnv|driver|device|DLL load"


def suppose(snapshot: Snapshot, what_if: WhatIf) -> Snapshot:
    """Return the snapshot on the supposed machine, with only the probes that would go alike there.

    What the options leave open stays as it is here.
    """
    if what_if == WhatIf():
        return snapshot
    supposed = [
        Gpu(name=name or UNNAMED, capability=each, named=True) for name, each in what_if.gpus
    ]
    version = what_if.driver or driver_version(snapshot)
    machine = Machine(
        gpus=tuple(supposed or gpus(snapshot)),
        driver=Driver(kernel_version=version, library=snapshot.machine.driver.library),
        supposed=True,
    )
    loads, jobs = {}, {}
    for system in snapshot.systems:
        if probe := snapshot.probes.systems.get(system.id):
            death = probe.death if len(probe.loads) < len(system.loads) else None
            loads[system.id] = SystemProbe(loads=probe.loads, death=death)
        if kept := _portable_jobs(system, snapshot.probes.jobs.get(system.id, ())):
            jobs[system.id] = kept
    probes = Probes(systems=loads, folders=snapshot.probes.folders, jobs=jobs)
    listed = {item.what for item in snapshot.unchecked}
    untried = (
        Unchecked(what, "what it does with this machine's GPU says nothing of the assumed one")
        for system in snapshot.systems
        if jobs.get(system.id) != snapshot.probes.jobs.get(system.id)
        and (what := f"{system.title} at work") not in listed
    )
    unchecked = (*snapshot.unchecked, *untried)
    if snapshot.described and what_if.driver:
        snapshot = replace(snapshot, described=replace(snapshot.described, driver_cuda=None))
    return replace(snapshot, machine=machine, probes=probes, unchecked=unchecked)


def _portable_jobs(system: System, jobs: tuple[Job, ...]) -> tuple[Job, ...]:
    """Return a system's import and those of its jobs that would end alike on any machine."""
    portable = (*jobs[:1], *(job for job in jobs[1:] if job.without_gpu))
    return tuple(takewhile(partial(_ends_alike_anywhere, system), portable))


def _ends_alike_anywhere(system: System, job: Job) -> bool:
    if job.outcome != "failed":
        return job.outcome == "passed"
    if job.lacks:  # a package may define a name of its own only where it sees a GPU
        return job.packages != (job.provider,) or _NO_FILE in job.error
    if refused := re.findall(_LOADERS_REFUSAL, f"{job.error}\n{job.output}"):
        return not any(re.search(_OF_THE_DRIVER, it) for it in refused)
    if any(it.only_stated and job.points_at(normalised(it.other)) for it in system.mismatches):
        return True
    return not re.search(_OF_THE_MACHINE, as_raised(job))
