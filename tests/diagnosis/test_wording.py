"""Rules of wording, held for the report on every cause's snapshot."""

import json
import re

import click
import pytest

from tests.diagnosis.cause_fixtures import loading
from tests.diagnosis.test_causes import FIXTURES, TARGET
from whycuda.cli.solve_hint import has_sure_answer
from whycuda.diagnosis.diagnose import diagnose
from whycuda.model.actions import Install
from whycuda.model.findings import Evidence, Report
from whycuda.model.requirements import requirement_name
from whycuda.report.terminal import render_report
from whycuda.rules.findings import machine_finding
from whycuda.rules.remedies.change_words import change_words
from whycuda.snapshots.files import decode

OWN_JARGON = re.compile(r"suppos|in sight|fatbin|soname|\b(simply|target|shortfall|mend)\b", re.I)


def snapshot_of(**facts):
    return decode(json.dumps({"target": TARGET, **facts}).encode(), "fixture")


def text_of(report, width=100):
    return click.unstyle(render_report(report, width=width))


@pytest.fixture(scope="module")
def cases():
    snapshots = (snapshot_of(**facts) for _, facts in FIXTURES)
    return [(snapshot, diagnose(snapshot)) for snapshot in snapshots]


@pytest.fixture(scope="module")
def findings(cases):
    return [finding for _, report in cases for finding in report.findings]


def test_a_headline_is_one_short_statement(findings):
    odd = re.compile(r"^(A|An|The|This|No) |[.:]$|\n|.{121}")
    assert [it.summary for it in findings if odd.search(it.summary)] == []


def test_a_compute_capability_cannot_be_taken_for_a_version_of_cuda(cases):
    told = [it for _, r in cases for it in (*r.machine[:1], *(f.summary for f in r.findings))]
    assert [it for it in told if re.search(r"GPUs? \(\d+\.\d\)", it)] == []


def test_no_report_uses_whycudas_own_terms(cases):
    assert [word for _, report in cases for word in OWN_JARGON.findall(text_of(report))] == []


def test_an_error_has_a_remedy_or_hands_over_to_solve(cases):
    sure = (report.errors[0] for _, report in cases if has_sure_answer(report))
    assert [it.cause for it in sure if not it.remedies] == []


def test_a_finding_says_nothing_twice(findings):
    for finding in findings:
        text = text_of(Report(findings=(finding,)), 1000)
        assert text.count(finding.summary) == 1
        assert len(set(text.splitlines())) == len(text.splitlines())


def test_what_a_log_and_a_probe_both_said_is_shown_once():
    evidence = Evidence("line 7", "no symbol x", "quote"), Evidence.seen("ImportError: no symbol x")
    finding = machine_finding("library-too-old", "x", "it is too old", evidence)
    assert text_of(Report(findings=(finding,))).count("no symbol x") == 1


def test_a_python_without_a_framework_is_not_sent_to_options_that_need_one(cases):
    assumed = snapshot_of(machine={"supposed": True})
    bare = [report for snapshot, report in cases if not snapshot.systems] + [diagnose(assumed)]
    assert "gpu-absent" in {it.cause for report in bare for it in report.findings}
    assert [it for r in bare for it in re.findall("--gpu|--driver|--deep", text_of(r))] == []


def test_nothing_that_is_there_is_said_to_be_installed(cases):
    for snapshot, report in cases:
        present = {it.name for it in snapshot.packages}
        for remedy in (it for finding in report.findings for it in finding.remedies):
            changed = (it.packages for it in remedy.actions if isinstance(it, Install))
            if any(requirement_name(it) in present for each in changed for it in each):
                assert not remedy.summary.startswith("install")
            if snapshot.machine.driver.kernel_version:
                assert not re.match(r"install [\w ']*driver\b", remedy.summary)


def test_prose_fits_a_narrow_terminal(cases):
    for _, report in cases:
        commands = {it for f in report.findings for remedy in f.remedies for it in remedy.commands}
        prose = (it for it in text_of(report, 40).splitlines() if it.strip() not in commands)
        assert [it for it in prose if len(it) > 40 and "/" not in it and "\\" not in it] == []


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ("a==1.10.0", "upgrade a from 1.9.2+cu1 to 1.10.0"),
        ("a==1.9.1", "downgrade a from 1.9.2+cu1 to 1.9.1"),
        ("a==1.9", "downgrade a from 1.9.2+cu1 to 1.9"),
        ("a==1.9.2", "reinstall a 1.9.2"),
        ("a==1.9.2+cu2", "replace a 1.9.2+cu1 with 1.9.2+cu2"),
        ("a==1.*", "reinstall a"),
        ("a", "reinstall a"),
        ("a<1.9", "downgrade a from 1.9.2+cu1 to a release below 1.9"),
        ("a<1.9.2,!=1.8.0", "downgrade a from 1.9.2+cu1 to a release below 1.9.2"),
        ("a>1.9.2", "upgrade a from 1.9.2+cu1 to a release above 1.9.2"),
        ("a>=1.9.5,==1.*", "upgrade a from 1.9.2+cu1 to 1.9.5 or a later 1.x"),
        ("A[gpu]>=2,<3;python_version<'4'", "upgrade A[gpu] from 1.9.2+cu1 to 2 or later, below 3"),
        ("conda-forge::a=2 cuda-version=12", "upgrade a from 1.9.2+cu1 to 2"),
        ("b==9.* c a==2", "install b 9.x and c, and upgrade a from 1.9.2+cu1 to 2"),
        ("b<81", "install b below 81"),
    ],
)
def test_a_change_of_packages_has_its_direction_and_versions(wanted, words):
    snapshot = snapshot_of(packages=[{"name": "a", "version": "1.9.2+cu1"}])
    assert change_words(snapshot, wanted.split()) == words


@pytest.mark.parametrize(
    ("library", "cuda", "folder"),
    [
        ("libcudart.so.12", "12.4", "nvidia/cuda_runtime/lib"),
        ("libcublas.so.13", "13.0", "nvidia/cu13/lib"),
        ("libcutensor.so.2", "12.4", "cutensor/lib"),
    ],
)
def test_a_remedy_names_the_folder_that_its_wheel_fills(library, cuda, folder):
    facts = loading(library) | {"target": {**TARGET, "site_packages": "/site"}}
    facts["systems"][0]["cuda"] = cuda
    remedy = diagnose(snapshot_of(**facts)).findings[0].remedies[0]
    assert remedy.actions[-1].folders == (f"/site/{folder}",)
