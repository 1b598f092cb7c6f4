"""`--download`: judges the real binaries of the packages that the catalogue lacks."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.actions.context import context_of
from whycuda.actions.writer import write_remedies
from whycuda.diagnosis.described import as_described
from whycuda.diagnosis.diagnose import diagnose
from whycuda.experiment.scratch import scratch_beside
from whycuda.features.check.joining import joined
from whycuda.knowledge.catalogue import entries_of
from whycuda.knowledge.causes import OF_THE_BUILD
from whycuda.model.base import WhycudaError
from whycuda.model.description import StatedPackage
from whycuda.model.findings import Evidence, Finding, Report, Unchecked
from whycuda.model.lists import first_few
from whycuda.model.request import Request
from whycuda.model.setups import Setup
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.described.snapshot import ONLY_DESCRIBED
from whycuda.observe.snapshot import take_snapshot
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.packages.scratch_installs import install_wheels, make_environments


def with_real_wheels(
    report: Report, described: Snapshot, setup: Setup, what_if: WhatIf, tell: Tell
) -> Report:
    """Return the report with the word of the real files, for each system that was downloaded."""
    packages = setup.description.packages
    wanted = [it for it in packages if not _is_catalogued(it) and it.manager == "pip"]
    if not wanted:
        tell("the catalogue has every wheel that the file names, so nothing is downloaded")
        return report
    if setup.description.lists_every_package:  # none is installed as another's dependency
        wanted = [it for it in packages if it.manager == "pip"]
    try:
        taken, lacking = _downloaded(setup, wanted, tell)
    except StepError as error:
        raise WhycudaError(f"--download: {error}") from None
    real = _of_the_wheels(diagnose(taken, (), what_if), taken, described, setup)
    judged = {it.system for it in real.systems}
    # Only the description knows the image, and so the libraries and compilers that it has.
    kept = report.with_findings(
        it for it in report.findings if it.system not in judged or it.cause not in OF_THE_BUILD
    )
    faulty = {it.system for it in kept.findings}
    assumed = {it for system in described.systems if system.id in judged for it in system.unchecked}
    unchecked = [it for it in report.unchecked if it not in (*assumed, ONLY_DESCRIBED)]
    unchecked.append(Unchecked("the machine", "only the wheels were read, and none was run"))
    if lacking:
        why = "no wheel was found, and building one would run its code"
        unchecked.insert(0, Unchecked(first_few(lacking, 20), why))
    systems = tuple(it for it in kept.systems if it.system in faulty or it.system not in judged)
    real = replace(real, systems=tuple(it for it in real.systems if it.system not in faulty))
    return joined([replace(kept, systems=systems, unchecked=tuple(unchecked)), real])


def _is_catalogued(package: StatedPackage) -> bool:
    """Whether the catalogue has read this very wheel."""
    read = (it for it in entries_of(package.name) if it.source == "wheel" and not package.source)
    return any(package.version == "+".join(filter(None, (it.version, it.label))) for it in read)


def _downloaded(
    setup: Setup, wanted: list[StatedPackage], tell: Tell
) -> tuple[Snapshot, list[str]]:
    """Return the snapshot of a scratch environment with these, and the names that it lacks."""
    described = setup.description
    with scratch_beside(None) as folder:
        installer, filled = make_environments(folder, described.python)
        request = Request(
            python=installer,
            depth="static",
            project="",
            environ={"PATH": os.environ.get("PATH", os.defpath)},
            working_folder=folder,
        )
        empty = take_snapshot(request)
        if (empty.host.os, empty.target.platform) != (described.os, described.platform):
            raise StepError("it can judge only wheels for this machine's system and processor")
        tell(f"downloading {first_few([it.name for it in wanted])} into a scratch folder")
        lacking = install_wheels(empty.target, setup, wanted, folder, tell)
        return take_snapshot(replace(request, python=filled)), lacking


def _of_the_wheels(report: Report, taken: Snapshot, described: Snapshot, setup: Setup) -> Report:
    """Return what the scratch environment's report says of the wheels, and not of this machine."""
    own = [it for it in report.findings if taken.system(it.system)]
    findings = [_placed(it, taken, described, setup) for it in own if it.cause in OF_THE_BUILD]
    unchecked = [
        Unchecked(f"what {it.system} needs of the machine", f"on this one, {it.summary}")
        for it in own
        if it.cause not in OF_THE_BUILD and it.severity == "error"
    ]
    faulty = {id for it in findings for id in it.systems}
    systems = (
        it
        if it.system in faulty or it.status == "ok"
        else replace(it, status="unchecked", detail="no fault was found in its wheel", tried="")
        for it in report.systems
    )
    gpus = (
        it if it.cause in OF_THE_BUILD else replace(it, status="ok", cause=None, summary="")
        for it in report.gpus
    )
    real = Report(
        findings=tuple(findings),
        unchecked=tuple(unchecked),
        systems=tuple(systems),
        gpus=tuple(gpus),
    )
    return write_remedies(real, context_of(described))


def _placed(finding: Finding, taken: Snapshot, described: Snapshot, setup: Setup) -> Finding:
    """Return a finding with its line in the file, and without the scratch folder in its paths."""
    system, site = taken.system(finding.system), f"{taken.target.site_packages}{os.sep}"
    names = {finding.subject, system.package if system else None}

    def evidence() -> Iterator[Evidence]:
        yield from (replace(it, text=it.text.replace(site, "")) for it in finding.evidence)
        for package in setup.description.packages:
            yield from [Evidence("stated in", str(package.place))] * (package.name in names)

    placed = replace(finding, summary=finding.summary.replace(site, ""), evidence=tuple(evidence()))
    bare = replace(setup.description, packages=())
    return as_described(replace(described, systems=(), libraries={}), bare, placed)
