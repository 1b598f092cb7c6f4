"""Console scripts that name a Python which is gone, as after their environment was moved."""

import os
from collections.abc import Iterator

from whycuda.experiment.candidates.common.owners import packages_in
from whycuda.experiment.candidates.installations.reinstalling import reinstalling
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Odds
from whycuda.experiment.intended_environment import stale_scripts
from whycuda.model.findings import Evidence, Remedy
from whycuda.observe.trace.blame import has_not_started_a_program
from whycuda.rules.findings import machine_finding


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    trace, site = inquiry.failure.trace, inquiry.stager.snapshot.target.site_packages
    if not has_not_started_a_program(trace):
        return
    for script, interpreter in stale_scripts(inquiry.command, trace):
        if interpreter.endswith("\r"):  # its line ends are at fault
            continue
        name = os.path.basename(script)
        summary = f"`{name}` is made for {interpreter}, which is gone or was moved"
        remedy = Remedy.of("reinstall its package, or correct its first line")
        evidence = [Evidence("script", script)]
        finding = machine_finding("config-invalid", name, summary, evidence, [remedy])
        inquiry.suspect(finding)
        for package in packages_in(site) if site else ():
            is_owner = script in package.files_with(f"/{name},")
            if is_owner and (lead := reinstalling(inquiry, finding, package)):
                about = f"reinstalling {package.name}"
                yield Hypothesis(about, Odds.EVIDENT, [lead].copy, downloads=True)
