"""Many broken plug-ins in one installation: each is reported, and none stops anything."""

import json
import re
import sys
from types import SimpleNamespace

import pytest

from tests.environments import nvjitlink
from tests.plug_ins.installations import (
    SUPPOSE,
    Installation,
    declaration,
    plug_in_wheel,
    statuses,
    unchecked,
)
from tests.probes.conftest import machine, stand_ins  # noqa: F401
from whycuda.registry.hooks import blaming

EXAMINE = "from whycuda.sdk.records import *\ndef examine(site, system, folder):\n    "
FINDINGS = "from whycuda.sdk.rules import *\ndef findings(snapshot, system):\n    "
FACTS = "from whycuda.sdk.records import Record\nclass Facts(Record, frozen=True):\n    held: "
WITH_FACTS = EXAMINE + "from .facts import Facts; yield replace(system, facts=Facts({}))"
SIGNATURE = """
origin = "a test"
[[signatures]]
messages = ["{}"]
causes = ["{}"]
example = ""
cases = [{{ when = {{ name = "{}" }} }}]
"""
CAUSE = """
[gpu-busy]
headline = ""
meaning = ""
about = ""
confirm = { say = "" }
fix = []
"""


def signatures(message="some long words", cause="gpu-busy", when=".*"):
    return {"signatures.toml": SIGNATURE.format(message, cause, when)}


def rules(body):
    return {"examine.py": EXAMINE + "yield system", "rules.py": FINDINGS + body}


def note(fields):
    finding = f"new_finding(system.id, 'config-invalid', '', '', severity='note', {fields})"
    return rules(f"from whycuda.sdk.remedies import Remedy, RunWhycuda; yield {finding}")


# By name: its files, and a part of what is said about it.
IN_DATA = {
    "badtoml": ({"system.toml": "id = "}, "its system.toml was passed over"),
    "badfield": ({"system.toml": declaration("badfield", "colour = 1")}, "unknown field `colour`"),
    "takenid": ({"system.toml": declaration("pytorch")}, "the id `pytorch` is taken by whycuda"),
    "badoption": (
        {"system.toml": declaration("badoption", 'file_options.json = { file = "a", help = "" }')},
        "the option `json` does not start with `badoption-`",
    ),
    "badprogram": (
        {"system.toml": declaration("badprogram", 'application.program = "("')},
        "`(` is no regular expression",
    ),
    "nopackage": ({}, "its entry point names absent.inner"),
    "badregex": (signatures(when="("), "`(` is no regular expression"),
    "hugeregex": (signatures(when="a{99999999999}"), "too large"),
    "badfact": (signatures(message="it is {colour}"), "takes the fact 'colour'"),
    "nocause": (signatures(cause="gremlins"), "there is no cause `gremlins`"),
    "badterm": ({"system.toml": declaration("badterm", 'terms.package = ["(a)"]')}, "`(a)` is no"),
    "noreason": ({"signatures.toml": 'origin = ""\nreasons.odd = []'}, "there is no reason `odd`"),
    "takencause": ({"causes.toml": CAUSE}, "there is already a cause `gpu-busy`"),
}
IN_CODE = {
    "badinit": ({"__init__.py": "1 / 0", "examine.py": ""}, "ZeroDivisionError"),
    "badimport": ({"examine.py": "import absent"}, "No module named 'absent'"),
    "badsyntax": ({"examine.py": "def"}, "SyntaxError"),
    "raises": ({"examine.py": EXAMINE + "raise KeyError(7)"}, "KeyError(7)"),
    "exits": ({"examine.py": EXAMINE + "import sys; sys.exit(3)"}, "SystemExit(3)"),
    "nolist": ({"examine.py": EXAMINE + "return system"}, "gave a System, and not a list"),
    "nosystem": ({"examine.py": EXAMINE + "yield 7"}, "in place of a System"),
    "badvalue": ({"examine.py": EXAMINE + "yield replace(system, cuda=12)"}, "$.cuda"),
    "otherid": ({"examine.py": EXAMINE + "yield replace(system, id='jax')"}, "with the id 'jax'"),
    "badfacts": ({"facts.py": FACTS + "str", "examine.py": WITH_FACTS.format(7)}, "$.held"),
    "opaque": (
        {"facts.py": FACTS + "bytes", "examine.py": WITH_FACTS.format("b'/home/ann'")},
        "facts cannot hold a bytes",
    ),
    "ruleraises": (rules("raise KeyError(8)"), "KeyError(8)"),
    "ruleexits": (rules("raise SystemExit(4)"), "SystemExit(4)"),
    "nofinding": (rules("yield 'bad'"), "in place of a Finding"),
    "rulecause": (rules("yield new_finding(system.id, 'gremlins', '', '')"), "gremlins"),
    "nocommand": (note("remedies=[Remedy.of('', RunWhycuda(()))]"), "length >= 1"),
}
BROKEN = IN_DATA | IN_CODE
SLOPPY = {
    "prints": {"__init__.py": "print('hello')", **rules("print('again'); return []")},
    "loose": note("evidence=[{'label': 'a', 'text': 'b'}], remedies=[Remedy('wait', ())]"),
}
JOBS = {
    "jobsyntax": ("def", "cannot read its job"),
    "jobexits": ("raise SystemExit(5)", "SystemExit: 5"),
    "jobname": ("JOBS = [('it', False, lambda: absent)]", "NameError"),
    "nojobs": ("", "has no attribute 'JOBS'"),
}
LOG = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("broken")
    jobs = {
        name: {"examine.py": EXAMINE + "yield system", "job.py": JOBS[name][0]} for name in JOBS
    }
    wheels = [
        plug_in_wheel(
            root,
            name,
            {"system.toml": declaration(name, 'facts = "Facts"' * ("facts.py" in files)), **files},
            "absent.inner" if name == "nopackage" else None,
        )
        for name, files in ({name: it[0] for name, it in BROKEN.items()} | SLOPPY | jobs).items()
    ]
    return Installation(root).create().install(*wheels)


@pytest.fixture(scope="module")
def reports(installed, torch_template, tmp_path_factory):
    """By command, its report on a PyTorch with a real fault, beside every plug-in's package."""
    target = torch_template.clone(tmp_path_factory.mktemp("target") / "it")
    for name in (*BROKEN, *SLOPPY):
        target.write(f"{name}/__init__.py")
    old = {"LD_LIBRARY_PATH": nvjitlink(target.home / "old", 2).parent}
    saved, ran, other = (target.home / f"{name}.json" for name in ("saved", "ran", "other"))
    whycuda = ("-m", "whycuda")
    installed.run(*whycuda, "snapshot", "--python", target.python, *SUPPOSE, "-o", saved, **old)
    program = f"try: import torch, {', '.join(BROKEN)}\nexcept OSError as error: exit(str(error))"
    installed.run(*whycuda, "run", "--report", ran, "--", target.python, "-c", program, **old)
    installed.run(*whycuda, "run", "--report", other, "--", "sh", "-c", "echo error; exit 1")
    return {
        "check": installed.check(target, **old),
        "check --from": installed.report("--from", saved),
        "run": json.loads(ran.read_text()),
        "run, of no GPU program": json.loads(other.read_text()),
        "explain": installed.report("explain", "-", text=LOG),
    }


def test_the_real_fault_is_still_found(reports):
    first = [it["cause"] for report in reports.values() for it in report["findings"][:1]]
    assert first == [*["library-shadowed"] * 3, "arch-not-built"]


@pytest.mark.parametrize("name", BROKEN)
def test_each_command_names_the_plug_in_and_its_fault_once(reports, name):
    for command, report in reports.items():
        said = [line for line in unchecked(report) if re.search(rf"plug-in whycuda-{name}\b", line)]
        is_unused = name in IN_CODE and not report["systems"]  # a log alone runs no system's code
        assert [BROKEN[name][1] in line for line in said] == [True] * (not is_unused), command
    assert [bool(report["systems"]) for report in reports.values()] == [True] * 3 + [False] * 2


def test_a_plug_in_that_prints_or_is_loose_with_types_still_works(reports):
    assert statuses(reports["check"])["prints"] == "ok"
    (finding,) = (it for it in reports["check"]["findings"] if it["system"] == "loose")
    assert (finding["evidence"][0]["text"], finding["remedies"][0]["summary"]) == ("b", "wait")


def test_the_list_of_causes_says_which_pages_it_lacks(installed):
    both = "import sys; sys.stderr = sys.stdout; from whycuda.cli import main; main(['causes'])"
    assert "whycuda-takencause: its causes.toml was passed over" in installed.run("-c", both)


def test_no_system_with_broken_code_gets_a_tick(reports):
    assert {statuses(reports["check"]).get(name) for name in IN_CODE} == {None, "unchecked"}


def test_standard_output_is_given_back_in_whichever_order_hooks_end():
    before, plug_in = sys.stdout, SimpleNamespace(plug_in="whycuda-it")
    first, second = blaming(plug_in), blaming(plug_in)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert sys.stdout is sys.stderr
    second.__exit__(None, None, None)
    assert sys.stdout is before


def test_a_broken_job_is_no_fault_of_the_machine(installed, machine):  # noqa: F811
    (machine.site / "torch").rename(machine.site / "other")
    for name in JOBS:
        (machine.site / name).mkdir()
        (machine.site / name / "__init__.py").touch()
    driver = {name: machine.environ[name] for name in ("LD_LIBRARY_PATH", "CALLS")}
    report = installed.report("--python", machine.python, "--deep", **driver)
    assert report["findings"] == []
    for name, (_, why) in JOBS.items():
        assert any(name in line and why in line for line in unchecked(report)), name
