"""One remedy, written for each installer, target and machine, and advice as TOML gives it."""

import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from whycuda.actions.commands import write_commands
from whycuda.actions.context import WritingContext
from whycuda.actions.writer import write_remedy
from whycuda.knowledge.causes import causes
from whycuda.knowledge.steps import Step
from whycuda.logs.advice import remedies
from whycuda.logs.signatures import Advice, advice, signatures
from whycuda.model.actions import (
    Action,
    Fix,
    Install,
    InstallSystemPackage,
    Rename,
    Run,
    RunWhycuda,
)
from whycuda.model.findings import Remedy
from whycuda.model.observed.target import Package, Target
from whycuda.model.repairs import PinLibraries, ReplacePackages

PYTHON = Target(kind="python", executable="/e/python", prefix="/e", flavour="venv")
PIP = (Package(name="pip", version="25"),)
AGAIN = Install(("a==1",), remove=("b",), reinstall=("a",), with_dependencies=False)
PIN = Remedy.fixable("pin it", Fix(PinLibraries(("m",), ("/lib.so",)), ("--for", "m")))


def context(packages=PIP, **target):
    return WritingContext("linux", target=replace(PYTHON, **target), packages=packages)


def lines(action, where):
    return list(write_commands([action], where).commands)


def test_a_word_that_powershell_hands_to_cmd_stays_one_word():
    calls = [Run.of("call", path) for path in (r"C:\R&D\a.bat", r"C:\R & D\a.bat")]
    assert write_commands(calls, WritingContext("windows", "powershell")).commands == (
        r"""cmd /k call '"C:\R&D\a.bat"'""",
        r"cmd /k call 'C:\R & D\a.bat'",
    )


def test_one_action_is_written_for_each_installer():
    assert lines(AGAIN, WritingContext("linux")) == [
        "python -m pip uninstall -y b",
        "python -m pip install --force-reinstall --no-deps a==1",
    ]
    assert lines(AGAIN, context(installer="uv")) == [
        "uv pip uninstall --python /e/python b",
        "uv pip install --python /e/python --reinstall-package a --no-deps a==1",
    ]
    assert lines(replace(AGAIN, conda=True), context(flavour="conda", conda_tool="mamba")) == [
        "mamba remove -y -p /e --force b",
        "mamba install -y -p /e --force-reinstall a==1",
    ]


@pytest.mark.parametrize("flavour", ["venv", "conda"])
def test_pip_is_installed_first_only_where_it_is_missing(flavour):
    bare = context(packages=(), flavour=flavour)
    assert lines(AGAIN, bare)[0].startswith("/e/python -m ensurepip && ")
    assert "ensurepip" not in lines(AGAIN, context(flavour=flavour))[0]


def test_a_system_package_has_a_command_only_on_a_known_distribution():
    action = InstallSystemPackage("g++", "gcc-c++")
    found = [lines(action, replace(context(), distribution=it)) for it in ("ubuntu", "rhel", "nix")]
    assert found == [["sudo apt install g++"], ["sudo dnf install gcc-c++"], []]


def test_only_a_fixable_remedy_has_a_repair():
    assert Remedy.of("", AGAIN).repair is None
    assert Remedy.fixable("", Rename("a", "b"), AGAIN).repair == ReplacePackages(("a==1",), ("b",))


def test_fix_is_named_only_where_it_will_act():
    named = write_remedy(PIN, replace(context(), given={"A": "b c"}))
    assert named.commands == ("A='b c' whycuda fix --python /e/python --for m",)
    assert write_remedy(PIN, context(pid=7)).commands == ("whycuda fix --pid 7 --for m",)
    refused = write_remedy(named, context(writable=False))
    assert refused.summary == "pin it (whycuda cannot, since you may not change this Python)"
    assert refused.commands == ()


def test_a_remedy_can_be_written_again():
    in_image = replace(context(), is_image=True)
    once = write_remedy(PIN, in_image)
    assert once.summary == "inside the image: pin it; `whycuda undo` takes it back"
    assert write_remedy(once, in_image) == once


def test_a_command_of_whycudas_names_the_target_where_a_bare_one_would_miss_it():
    deep, own = RunWhycuda(("check", "--deep")), RunWhycuda(("probe",), target="program")
    named = replace(context(), names_target=True)
    assert lines(deep, context()) + lines(deep, named) == [
        "whycuda check --deep",
        "whycuda check --deep --python /e/python",
    ]
    assert lines(own, named) + lines(own, context(kind="program")) == [
        "whycuda probe --program",
        "whycuda probe --program /e/python",
    ]


def test_a_machine_that_was_checked_is_not_sent_to_check():
    asking = remedies("library-corrupt", {})[0]
    answered = write_remedy(asking, context())
    assert (asking.commands, answered.commands) == (("whycuda check",), ())
    assert asking.summary.startswith(f"{answered.summary}; on the machine where it failed")


def test_a_logs_word_is_quoted_or_else_left_out():
    def first(folder):
        return remedies("library-off-path", {"folder": folder})[0].commands[0]

    assert first("/a b").startswith("export LD_LIBRARY_PATH='/a b'")
    assert first("$(id)") == first("--option") == "whycuda check"


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ('"dmesg | tail"', "not only a program"),
        ('"pip install x"', "one shell or installer"),
        ('"unset X"', "one shell or installer"),
        ('"{file} --version"', "choose the program"),
        ('"whycuda"', "command is missing"),
        ('{ kind = "script", bash = "ls {path}" }', "cannot take facts"),
        ('{ kind = "install", packages = ["{name}"] }', "its own name"),
        ('{ kind = "install", packages = ["lib-{name}"] }', "its own name"),
        ('{ kind = "install", packages = ["a"], index_url = "{file}" }', "comes from"),
        ('{ kind = "install", package = "a" }', "unknown field"),
        ('{ kind = "add-to-list", name = "A", folders = [], below = "$(id)" }', "`below`"),
        ('{ kind = "fix", repair = { kind = "renew-pins" } }', "Invalid value"),
    ],
)
def test_malformed_advice_is_refused(entry, problem):
    with pytest.raises(msgspec.ValidationError, match=problem):
        msgspec.toml.decode(f'say = "do it"\nrun = [{entry}]', type=Step)


def test_no_advice_gives_powershell_a_line_of_cmds():
    steps = [step for it in signatures() for verdict in (it, *it.cases) for step in verdict.fix]
    steps += [step for each in advice().values() for step in each]
    steps += [step for cause in causes().values() for step in (cause.confirm, *cause.fix)]
    actions = [
        action for step in steps if step.suits("windows") for action in step.actions_on("windows")
    ]
    written = write_commands(actions, WritingContext("windows", "powershell")).commands
    assert [line for line in written if re.search(r"%|^set | &&? ", line)] == []


def test_the_manual_has_every_kind_with_its_fields_and_an_example_that_works():
    page = (Path(__file__).parents[2] / "docs/actions.md").read_text("utf-8")
    for action in get_args(Action):
        (row,) = re.findall(rf"(?m)^\| `{action.__struct_config__.tag}` \| (`[^|]*)", page)
        assert set(re.findall(r"\w+", row)) == set(action.__struct_fields__)
    example = page.partition("[[signatures.fix]]")[2].partition("```")[0]
    step = msgspec.toml.decode(example, type=Advice)
    assert remedies("library-missing", {"cuda": "12"}, (step,))[0].commands == (
        "python -m pip install 'cuda-python==12.*'",
        "unset CUDA_MODULE_LOADING",
        "whycuda which cudart",
    )
