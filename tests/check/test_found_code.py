"""A stranger's checkout as the working folder. Its code would leave a marker file."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.environments import cudnn, nvjitlink
from tests.libraries import build
from tests.repair.trees import write
from tests.snapshots.conftest import SUPPOSE, WHYCUDA
from whycuda.features.fleet.node import FleetLimits, node_command
from whycuda.features.modules.solving import _with_fixed_target
from whycuda.loaders.view import FileView
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf
from whycuda.observe.command.suspects import _of_nvcc
from whycuda.observe.python.live_facts import real_import_path
from whycuda.observe.targets.found_code import unconfirmed_code

NEW_PYTHONS = sorted(Path("~/.pyenv/versions").expanduser().glob("3.1[3-9]*/bin/python"))
QUESTION = "Do you trust it?"


class Checkout:
    def __init__(self, root, template):
        self.folder, self.marker, self.template = root / "their repo", root / "ran", template
        self.venv = self.folder / ".venv"
        self.variables = {"PATH": os.defpath, "HOME": str(root / "home"), "LC_ALL": "C.UTF-8"}
        self.marking = f"open({str(self.marker)!r}, 'w').close()"
        self.folder.mkdir()

    def with_venv(self):
        shutil.copytree(self.template.prefix, self.venv, symlinks=True)
        self.site = self.venv / self.template.site.relative_to(self.template.prefix)
        write(self.site / "mark.pth", f"import sys; sys.path += []; {self.marking}\n")
        return self

    def add_program(self, name):
        (path := self.folder / name).unlink(missing_ok=True)
        write(path, f"#!/bin/sh\n: > {shlex.quote(str(self.marker))}\n").chmod(0o755)

    def add_library(self, name):
        source = f'__attribute__((constructor)) void mark(void) {{ creat("{self.marker}", 0600); }}'
        build(self.folder / name, f"#include <fcntl.h>\n{source}")

    def run(self, *words, start=WHYCUDA, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **streams}
        options = {"env": self.variables, "cwd": self.folder, "text": True, "timeout": 120}
        return subprocess.run([*start, *words], stdout=subprocess.PIPE, **options, **streams)

    def on_terminal(self, typed, *words):
        """Returns what the terminal shows of standard error."""
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        self.run(*words, stdin=theirs, stderr=theirs)
        os.write(theirs, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(ours, 1 << 16)
        os.close(ours), os.close(theirs)
        return shown.decode()

    def request(self):
        return Request(environ=self.variables, working_folder=str(self.folder))

    def has_run(self):
        ran = self.marker.exists()
        self.marker.unlink(missing_ok=True)
        return ran


@pytest.fixture
def checkout(tmp_path, torch_template, monkeypatch):
    monkeypatch.setattr("whycuda.observe.targets.choosing._has_framework", lambda: False)
    return Checkout(tmp_path, torch_template)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--deep --for nvcc",
        "which cudnn",
        "plan torch",
        "snapshot",
        "diff",
        "modules",
        "explain --here cudaErrorNoDevice",
        "swap cudnn --with . --yes",
    ],
)
def test_no_bare_command_runs_an_environment_that_it_only_found(checkout, words):
    done = checkout.with_venv().run(*words.split())
    assert not checkout.has_run()
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("words", ["fix --yes", "fix --dry-run", "probe conv --shape 1,1,8,8"])
def test_a_command_that_must_run_it_gives_the_line_that_names_it(checkout, words):
    done = checkout.with_venv().run(*words.split())
    assert (done.returncode, checkout.has_run()) == (2, False)
    assert f"--python '{checkout.venv}/bin/python'`" in done.stderr


def test_its_faults_are_still_read_and_the_report_says_how_to_run_it(checkout):
    checkout.with_venv().variables["LD_LIBRARY_PATH"] = str(checkout.folder / "old")
    nvjitlink(checkout.folder / "old", 2)
    report = json.loads(checkout.run("--json", *SUPPOSE).stdout)
    first = report["findings"][0]
    assert (first["cause"], first["certainty"]) == ("library-shadowed", "predicted")
    (why,) = (it["why"] for it in report["unchecked"] if "only when code runs" in it["what"])
    assert not checkout.has_run()
    checkout.run(*shlex.split(why.split("`")[1])[1:])
    assert checkout.has_run()


def test_a_script_in_place_of_its_python_is_not_asked(checkout):
    checkout.add_program(".venv/bin/python")
    assert "neither activated nor named" in checkout.run().stderr
    assert not checkout.has_run()


@pytest.mark.parametrize(("name", "value"), [("VIRTUAL_ENV", "{}"), ("PATH", "{}/bin:/usr/bin")])
def test_an_activated_one_is_run(checkout, name, value):
    checkout.with_venv().variables[name] = value.format(checkout.venv)
    checkout.run()
    assert checkout.has_run()


def test_the_user_is_asked_once_and_another_checkout_at_that_path_anew(checkout):
    assert QUESTION in checkout.with_venv().on_terminal("y\n")
    assert checkout.has_run()
    assert QUESTION not in checkout.on_terminal("n\n", "snapshot")
    assert checkout.has_run()
    checkout.run("fix", "--dry-run")
    assert checkout.has_run()
    shutil.rmtree(checkout.venv)
    assert QUESTION in checkout.with_venv().on_terminal("n\n")
    assert not checkout.has_run()


@pytest.mark.parametrize(("typed", "words"), [("\n", ()), ("\x04", ()), ("n\n", ("fix", "--yes"))])
def test_only_a_yes_to_the_question_confirms(checkout, typed, words):
    assert QUESTION in checkout.with_venv().on_terminal(typed, *words)
    assert not checkout.has_run()


@pytest.mark.parametrize("words", ["plan torch", "explain --here cudaErrorNoDevice"])
def test_plan_and_explain_ask_too(checkout, words):
    assert QUESTION in checkout.with_venv().on_terminal("y\n", *words.split())
    assert checkout.has_run()


def test_a_piped_yes_is_no_confirmation(checkout):
    with write(checkout.folder / "answers", "y\ny\n").open() as answers:
        checkout.with_venv().run(stdin=answers)
    assert not checkout.has_run()


def test_what_names_the_target_for_others_keeps_it_static(checkout, monkeypatch):
    monkeypatch.chdir(checkout.with_venv().folder)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    assert "--static" in node_command(Request(), WhatIf(), FleetLimits(9, 9, 1), None)[-1]
    assert _with_fixed_target(checkout.request(), FileView()).depth == "static"
    assert not checkout.has_run()


def test_a_failed_build_is_examined_without_it(checkout):
    request = _of_nvcc(checkout.with_venv().variables, str(checkout.folder))
    assert (request.python, request.depth) == (sys.executable, "default")


@pytest.mark.parametrize("name", ["python", "nvcc"])
def test_a_program_that_a_stray_colon_puts_on_path(checkout, name):
    checkout.add_program(name)
    checkout.variables["PATH"] = f":{os.defpath}"
    done = checkout.run("--for", "nvcc")
    assert not checkout.has_run()
    assert "relative entry of PATH" in " ".join((done.stdout + done.stderr).split())


def test_a_library_that_a_stray_colon_puts_on_the_search_path(checkout):
    checkout.add_library("libcuda.so.1")
    checkout.variables["LD_LIBRARY_PATH"] = "/usr/local/cuda/lib64:"
    checkout.run()
    assert not checkout.has_run()
    checkout.on_terminal("y\n")
    assert checkout.has_run()


@pytest.mark.parametrize(
    ("name", "text", "variable"),
    [
        (".python-version", "../../their repo/python", None),
        (".tool-versions", "python path:tools", None),
        ("torch.py", "", "PYTHONPATH"),
        ("specs", "", "LIBRARY_PATH"),
    ],
)
def test_other_ways_into_the_working_folder(checkout, name, text, variable):
    checkout.variables |= {variable: "/opt/x:"} if variable else {}
    write(checkout.folder / name, text)
    assert unconfirmed_code(checkout.request()).path == str(checkout.folder / name)


def test_an_ordinary_project_raises_no_question(checkout):
    checkout.variables |= dict.fromkeys(("PATH", "LD_LIBRARY_PATH", "PYTHONPATH"), "/usr/bin:")
    write(checkout.folder / ".python-version", "3.11.2  # see docs/python\n")
    for name in ("train.py", "train.sh", "a.out", "python/setup.py"):
        checkout.add_program(name)
    cudnn(checkout.folder / "lib", only="graph")
    assert unconfirmed_code(checkout.request()) is None


def test_modules_and_settings_in_the_working_folder_are_not_run(checkout, env):
    for name in ("json", "ctypes", "torch", "sitecustomize", "msvcrt", "_winapi", "siteconf"):
        write(checkout.folder / f"{name}.py", checkout.marking)
    checkout.add_program("cc")
    write(checkout.folder / ".theanorc", "[global]\ncxx = ./cc\n")
    checkout.variables["VIRTUAL_ENV"] = str(env.prefix)
    assert "PyTorch" in checkout.run("--deep", start=[sys.executable, "-I", *WHYCUDA[1:]]).stdout
    assert "Python" in checkout.run(start=[sys.executable, "-m", "whycuda"]).stdout
    assert not checkout.has_run()


@pytest.mark.parametrize("python", NEW_PYTHONS)
def test_asking_a_python_imports_nothing_from_the_working_folder(checkout, python):
    write(checkout.folder / "linecache.py", checkout.marking)
    assert real_import_path(str(python), checkout.variables, str(checkout.folder))
    assert not checkout.has_run()
