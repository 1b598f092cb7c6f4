"""What follows from what, which fault explains a failed job, and what comes first."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.snapshots import needing, snapshot_of, system
from whycuda.diagnosis import diagnose as step
from whycuda.diagnosis import rule_table
from whycuda.diagnosis.diagnose import diagnose
from whycuda.diagnosis.symptoms import probes
from whycuda.diagnosis.symptoms.probes import with_failed_probes
from whycuda.features.check.presenting import without_causes
from whycuda.model.findings import STAGES
from whycuda.model.observed.machine import Machine
from whycuda.model.observed.probes import Job, Probes
from whycuda.registry.declarations import SystemDeclaration
from whycuda.registry.known import known_systems
from whycuda.rules.findings import new_finding

IMPORTS = Job(name="`import alpha`", outcome="passed")
FAILED_IMPORT = replace(IMPORTS, outcome="failed", error="ValueError")


def after_jobs(*jobs, **facts):
    return snapshot_of(
        system("alpha"), system("beta"), probes=Probes(jobs={"alpha": jobs}), **facts
    )


def test_severity_and_stage_rank_findings_in_whatever_order_rules_give_them(monkeypatch):
    found = [
        new_finding("alpha", "config-invalid", stage + severity, "", severity=severity, stage=stage)
        for severity in ("error", "warning")
        for stage in STAGES
        if stage != "device"  # the driver's faults would follow from that error
    ]
    monkeypatch.setattr(step, "run_rules", lambda *_: found[::-1])
    assert list(diagnose(snapshot_of(system("alpha"))).findings) == found


def test_a_consequence_names_its_cause_and_has_no_remedy():
    companion = needing("beta", "numpy<2", framework="alpha")
    report = diagnose(snapshot_of(system("alpha", gpu_build=False), companion))
    (cause,), (effect,) = report.findings, report.consequences
    assert (cause.cause, cause.caused_by) == ("cpu-only-build", None)
    assert (effect.system, effect.caused_by, effect.remedies) == ("beta", cause.key, ())
    assert without_causes(report, ["cpu-only-build"]).consequences == ()


def test_a_companions_loads_follow_from_the_wrong_package_that_its_framework_loads(monkeypatch):
    found = [
        new_finding(id, "package-conflict", "libnccl.so.2", "", stage="start", traits=["from-load"])
        for id in ("alpha", "beta")
    ]
    monkeypatch.setattr(step, "run_rules", lambda *_: found)
    report = diagnose(snapshot_of(system("alpha"), system("beta", framework="alpha")))
    assert (report.findings[0].also_affects, report.consequences[0].system) == ((), "beta")


def test_a_failed_import_comes_before_a_gpu_that_it_never_asked_for():
    report = diagnose(after_jobs(FAILED_IMPORT, machine=Machine(bus_readable=True)))
    assert [it.cause for it in report.errors] == ["unknown-error", "gpu-absent"]


def test_a_warning_that_the_error_does_not_name_hides_no_failed_import():
    setting = new_finding("alpha", "config-invalid", "SPEED", "", severity="warning")
    warning, failure = with_failed_probes(after_jobs(FAILED_IMPORT), [setting])
    assert (warning, failure.severity, failure.caused_by) == (setting, "error", None)


@pytest.mark.parametrize(("job", "is_explained"), [("a kernel", True), ("a product", False)])
@pytest.mark.parametrize("at_fault", ["alpha", "beta"])
def test_a_compilers_fault_explains_only_a_job_that_compiles(
    monkeypatch, job, is_explained, at_fault
):
    declared = SystemDeclaration(id="alpha", title="Alpha", compiling_jobs={"a kernel": ("beta",)})
    monkeypatch.setattr(probes, "known_system", lambda _: declared)
    snapshot = after_jobs(IMPORTS, Job(name=job, outcome="failed", error="RuntimeError"))
    fault = new_finding(at_fault, "host-compiler-missing", "cc", "")
    failure = with_failed_probes(snapshot, [fault])[1]
    assert (failure.caused_by == fault.key) == is_explained


@pytest.mark.parametrize("known", known_systems(), ids=lambda known: known.id)
def test_each_declared_compiling_job_is_in_the_systems_script(known):
    for name in known.compiling_jobs:
        with open(known.job, encoding="utf-8") as script:
            assert f'("{name}",' in script.read()


def test_a_systems_finding_with_an_unknown_cause_is_listed_and_stops_nothing(monkeypatch):
    known = known_systems()[0]
    monkeypatch.delenv("WHYCUDA_DEBUG")
    monkeypatch.setattr(rule_table, "known_system", lambda _: known)
    monkeypatch.setattr(rule_table, "_OWN_RULES", lambda id, *_: [new_finding(id, "typo", "", "")])
    report = diagnose(snapshot_of(needing("alpha", "numpy<2")))
    assert [finding.cause for finding in report.findings] == ["package-mismatch"]
    assert "no causes.toml has the cause `typo`" in report.unchecked[-1].why
