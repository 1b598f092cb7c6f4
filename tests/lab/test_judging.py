"""The lab's own checks must be able to fail."""

import json
import os
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from lab import bases, installers, repairs, score, trees, trials
from lab.__main__ import main
from lab.bench import Bench
from lab.case import Case
from lab.cases import CASES
from lab.commands import Ran
from lab.runner import Outcome, Settings, run_cases
from lab.workloads import Workload

BROKEN = Case("broken", bases.BARE, "", cause="library-missing", symptom="no libcudnn")
HEALTHY = Case("healthy", bases.BARE, "")


def report(status, *findings):
    fields = [
        {"severity": severity, "cause": cause, "summary": "", "remedies": []}
        for severity, cause in findings
    ]
    return trials.read_report(Ran(status, json.dumps({"findings": fields}), ""))


def test_case_names_are_unique():
    assert len({case.name for case in CASES}) == len(CASES)


def test_only_a_proven_fault_is_repairable():
    assert [case.name for case in CASES if case.repairable and not case.symptom] == []


def test_a_pattern_that_matches_nothing_is_refused():
    result = CliRunner().invoke(main, ["no-such-case"])
    assert result.exit_code == 2
    assert "no case matches 'no-such-case'" in result.output


@pytest.mark.parametrize(
    ("case", "ran", "holds"),
    [
        (BROKEN, Ran(1, "", "no libcudnn"), True),
        (BROKEN, Ran(0, "", "no libcudnn"), False),
        (BROKEN, Ran(1, "", "SyntaxError"), False),
        (HEALTHY, Ran(0, "", ""), True),
        (HEALTHY, Ran(-7, "", ""), False),
    ],
)
def test_a_label_holds_only_if_the_workload_bears_it_out(case, ran, holds):
    assert (trials.label_problem(case, ran) is None) == holds


@pytest.mark.parametrize(
    ("case", "diagnosis", "passes"),
    [
        (BROKEN, report(1, ("error", "library-missing"), ("error", "library-mixed")), True),
        (BROKEN, report(1, ("error", "library-mixed"), ("error", "library-missing")), False),
        (BROKEN, report(0, ("warning", "library-missing")), False),
        (BROKEN, report(0, ("error", "library-missing")), False),
        (BROKEN, report(1, ("note", "library-mixed"), ("error", "library-missing")), False),
        (HEALTHY, report(0, ("warning", "library-missing")), True),
        (HEALTHY, report(1, ("error", "library-missing")), False),
        (HEALTHY, trials.read_report(Ran(0, "", "Traceback")), False),
    ],
)
def test_the_score_needs_the_true_cause_first_and_no_false_error(case, diagnosis, passes):
    assert score.summarise([Outcome(case, diagnoses={"static": diagnosis})])[1] == passes


@pytest.mark.parametrize(("misses", "passes"), [(1, True), (2, False)])
def test_one_miss_in_twenty_passes(misses, passes):
    right = Outcome(BROKEN, diagnoses={"static": report(1, ("error", "library-missing"))})
    wrong = Outcome(BROKEN, diagnoses={"static": report(0)})
    assert score.summarise([wrong] * misses + [right] * (20 - misses))[1] == passes


def test_a_false_label_fails_the_lab():
    assert not score.summarise([Outcome(BROKEN, lab_problem="the workload passes")])[1]


def test_a_clone_has_scripts_of_its_own(tmp_path):
    base, clone = tmp_path / "base", tmp_path / "clone"
    trees.replace_file(base / "bin/pip", f"#!{base}/bin/python\n".encode())
    trees.clone_environment(base, clone)
    assert (clone / "bin/pip").read_text() == f"#!{clone}/bin/python\n"
    assert (base / "bin/pip").read_text() == f"#!{base}/bin/python\n"


CAREFUL_FIX = "grep -q good lib || { mv lib ~/backup; echo good >lib; }"
CAREFUL_UNDO = "mv ~/backup lib"


@pytest.mark.skipif(sys.platform != "linux", reason="the lab runs on Linux")
@pytest.mark.parametrize(
    ("fix", "undo", "problem"),
    [
        (CAREFUL_FIX, CAREFUL_UNDO, None),
        (CAREFUL_FIX, "cp ~/backup new; mv new lib", None),
        ("true", "true", "the repaired workload ends with 1"),
        ("echo good >lib", "true", "fix wrote through a hard link: env/lib"),
        (CAREFUL_FIX + "; echo >>log", CAREFUL_UNDO, "a second fix changed: env/log"),
        (CAREFUL_FIX, "echo BAD >lib", "undo did not restore: env/lib"),
        (CAREFUL_FIX, "cp ~/backup lib; chmod +x lib", "undo did not restore: env/lib"),
        (CAREFUL_FIX, CAREFUL_UNDO + "; mkdir left", "undo did not restore: env/left"),
    ],
)
def test_the_repair_trial_catches_a_careless_tool(tmp_path, fix, undo, problem):
    bench = Bench(tmp_path / "case", "env", {})
    bench.home.mkdir(parents=True)
    trees.replace_file(bench.env / "lib", b"bad\n")
    os.utime(bench.env / "lib", (0, 0))
    tool = tmp_path / "tool"
    tool.write_text(f"#!/bin/sh\ncd '{bench.env}'\ncase $1 in fix) {fix};; undo) {undo};; esac\n")
    tool.chmod(0o755)
    case = Case("case", bases.BARE, "", workload=Workload(("grep", "-q", "good", "{env}/lib")))
    found = repairs.fix_and_undo(case, bench, tool, tmp_path / "twin")
    assert found.startswith(problem) if problem else found is None


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_write_through_a_hard_link_fails_the_lab_and_retires_the_base(
    tmp_path, monkeypatch, jobs
):
    prefix, stamp = tmp_path / "bases/bare", tmp_path / "bases/bare.built"
    trees.replace_file(prefix / "lib", b"good")
    stamp.write_text(str(prefix))
    monkeypatch.setattr(installers, "offer_installers", lambda folder: None)
    careless = (lambda bench: (bench.env / "lib").write_text("spoilt"),)
    settings = Settings(tmp_path, None, workloads=False, keep=True, jobs=jobs)

    sound = [replace(HEALTHY, name=name) for name in "abc"]
    assert list(run_cases(sound, settings)) == [Outcome(case) for case in sound]
    assert stamp.exists()

    (outcome,) = run_cases([replace(HEALTHY, steps=careless)], settings)
    assert outcome.lab_problem.startswith("the base has changed: lib")
    assert not stamp.exists()
