import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.libraries import build, needs_compiler, truncate
from tests.repair.trees import contents, write
from whycuda.model.changes import StepError
from whycuda.model.repairs import SetVariables
from whycuda.repair import pins
from whycuda.repair.engine.transaction import open_transaction
from whycuda.repair.ordering import in_load_order
from whycuda.repair.undo import undo

pytestmark = needs_compiler

STORED = Path(__file__).with_name("stored")
"""As releases wrote them. Add a folder for each new format, and change none."""

FRAMEWORK = "import ctypes; version = ctypes.CDLL('libthing.so.1').version()"
MAPPED = "print('libthing' in open('/proc/self/maps').read())"


def thing(folder, version, name="libthing.so.1", **options):
    return build(folder / name, f"int version(void) {{ return {version}; }}", **options)


def apply(env, changes):
    with open_transaction(str(env.root), "fix") as transaction:
        transaction.apply("pin", changes)


def pin(env, modules, *paths):
    apply(env, pins.pin_libraries(str(env.site), modules, list(map(str, paths))))


@pytest.fixture
def shadowed(env, tmp_path, monkeypatch):
    """A framework that finds version 1, while version 2 lies off the path."""
    write(env.site / "framework/__init__.py", FRAMEWORK)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(thing(tmp_path / "old", 1).parent))
    return thing(env.site / "nvidia/lib", 2)


def version_in(env):
    return env.output("import framework; print(framework.version)")


def test_a_pin_beats_the_search_without_whycuda_and_undo_leaves_no_trace(env, shadowed):
    before = contents(env.root)
    assert version_in(env) == "1"
    pin(env, ["framework"], shadowed)
    assert "No module named" in env.run("import whycuda").stderr
    assert version_in(env) == "2"
    undo(None, print)
    assert contents(env.root) == before


def test_a_pin_follows_its_environment_to_any_name(env, shadowed):
    pin(env, ["framework"], shadowed)
    moved = env.root.rename(env.root.with_name(os.fsdecode(b"caf\xe9 'a'\n\"b\"")))
    code = "import framework; print(framework.version)"
    assert subprocess.check_output([moved / "bin/python", "-Bc", code]) == b"2\n"
    site = moved / env.site.relative_to(env.root)
    assert pins.read_manifest(str(site)).pins[0].paths == (f"{site}/nvidia/lib/libthing.so.1",)


@pytest.mark.parametrize("sample", sorted(STORED.glob("pins-*")), ids=lambda path: path.name)
def test_stored_pins_are_obeyed_read_and_added_to(env, shadowed, sample):
    for file in sample.iterdir():
        escaped = json.dumps(str(env.site)).strip('"')
        write(env.site / file.stem, file.read_text().replace("@SITE@", escaped))
    given = {"GONE": "1", "FLAGS": "wrong", "LIB": "/theirs"}
    wanted = {"FLAGS": "right", "LIB": "/first:/theirs", "TEMP": "/é"}
    code = (
        "import os, framework; "
        f"print(framework.version, [os.getenv(name) for name in {[*wanted, 'GONE']}])"
    )
    for _ in ("as stored", "as rewritten"):
        read = pins.read_manifest(str(env.site))
        assert [(it.modules[0], it.paths) for it in read.pins] == [("framework", (str(shadowed),))]
        assert read.applied_to(given, "linux") == wanted
        assert env.output(code, **given) == f"2 {[*wanted.values(), None]}"
        pin(env, ["another"], shadowed)


@pytest.mark.parametrize(
    "code, loads",
    [
        ("import json", False),
        ("import importlib.util as u; assert u.find_spec('framework')", False),
        ("import importlib; importlib.import_module('framework')", True),
        ("from framework import version", True),
        ("import importlib.util as u; u.module_from_spec(u.find_spec('framework'))", True),
    ],
)
def test_only_a_real_import_loads_it(env, shadowed, code, loads):
    pin(env, ["framework"], shadowed)
    assert env.output(f"{code}; {MAPPED}") == str(loads)


def test_a_start_that_imports_no_framework_imports_nothing_more(env, shadowed):
    code = "import sys; print(sorted(sys.modules))"
    write(env.site / "other.pth", "\n")  # a recent Python imports a codec to read any such file
    before = env.output(code)
    pin(env, ["framework"], shadowed)
    assert env.output(code) == before


def test_a_missing_framework_is_still_a_plain_import_error(env, shadowed):
    pin(env, ["absent"], shadowed)
    assert env.run("import absent").stderr.endswith("No module named 'absent'\n")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda env, library: library.unlink(),
        lambda env, library: truncate(library),
        lambda env, library: write(library, "text"),
        lambda env, library: write(env.site / "whycuda-pins.json", "{"),
        lambda env, library: (env.site / "whycuda-pins.json").unlink(),
        lambda env, library: (env.site / "whycuda-pins.py").unlink(),
    ],
)
def test_a_spoiled_pin_does_nothing(env, shadowed, spoil):
    pin(env, ["framework"], shadowed)
    spoil(env, shadowed)
    assert version_in(env) == "1"


def test_a_cudnn_that_is_already_loaded_gets_no_parts_of_ours(env, tmp_path):
    theirs = thing(tmp_path / "theirs", 1, "libcudnn.so.9")
    ours = [thing(tmp_path / "ours", 2, f"lib{stem}.so.9") for stem in ("cudnn_graph", "cudnn")]
    write(env.site / "framework.py", "")
    pin(env, ["framework"], *ours)
    count = "import framework; print('ours/' in open('/proc/self/maps').read())"
    assert env.output(count) == "True"
    assert env.output(f"import ctypes; ctypes.CDLL({str(theirs)!r}); {count}") == "False"


def test_later_pins_join_earlier_ones_in_dependency_order(env, tmp_path):
    base = thing(tmp_path / "a", 1, "libbase.so.1")
    top = thing(tmp_path / "b", 1, "libtop.so.1", needs=[base])
    newer_top = thing(tmp_path / "c", 2, "libtop.so.1", needs=[base])
    pin(env, ["one", "two"], top)
    pin(env, ["one"], base)
    pin(env, ["one"], newer_top)
    manifest = json.loads((env.site / "whycuda-pins.json").read_text())
    assert manifest["pins"] == [
        {"modules": ["one"], "paths": [str(base), str(newer_top)]},
        {"modules": ["two"], "paths": [str(top)]},
    ]


def test_cudnn_goes_graph_and_ops_first_after_what_it_needs():
    names = ["libcudnn.so.9", "libcudnn_cnn.so.9", "libcudnn_ops.so.9", "libcudnn_graph.so.9"]
    ordered = in_load_order([*names, "libcublas.so.12"])
    assert ordered[:3] == ["libcublas.so.12", "libcudnn_graph.so.9", "libcudnn_ops.so.9"]


def test_variables_are_set_for_this_interpreter_and_stay_text(env):
    value = "a 'b\" \\ \n é); import os #"
    apply(env, pins.pin_variable(str(env.site), "XLA_FLAGS", value))
    apply(env, pins.pin_variable(str(env.site), "BNB_CUDA_VERSION", None))
    code = "import os; print(ascii([os.getenv('XLA_FLAGS'), os.getenv('BNB_CUDA_VERSION')]))"
    assert env.output(code, BNB_CUDA_VERSION="118") == ascii([value, None])
    with pytest.raises(StepError, match="before Python could set it"):
        pins.pin_variable(str(env.site), "LD_LIBRARY_PATH", "/x")


def other_pythons():
    return sorted(map(str, Path.home().glob(".pyenv/versions/*/bin/python"))) or [sys.executable]


@pytest.mark.parametrize("python", other_pythons(), ids=lambda path: Path(path).parts[-3])
def test_every_python_at_hand_obeys_a_pin(env, tmp_path, monkeypatch, python):
    site = tmp_path / "sité"
    write(site / "framework.py", FRAMEWORK)
    for change in pins.pin_libraries(str(site), ["framework"], [str(thing(site / "é", 2))]):
        write(change.path, change.content)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(thing(tmp_path / "old", 1).parent))
    code = f"import site; site.addsitedir({str(site)!r}); import framework as f; print(f.version)"
    ran = subprocess.run([python, "-B", "-c", code], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("2\n", "")


@pytest.mark.parametrize("python", other_pythons(), ids=lambda path: Path(path).parts[-3])
def test_every_python_at_hand_puts_folders_first_once_as_the_model_says(tmp_path, python):
    for folders in (("/old",), ("/é 中", "/b")):
        repair = SetVariables({"TEMP": "/é"}, {"LIB": folders, "INCLUDE": folders})
        for change in pins.pin_variables(str(tmp_path), repair):
            write(change.path, change.content)
    start = f"site.addsitedir({str(tmp_path)!r})"
    code = f"import os, site; {start}; {start}; os.execv('/usr/bin/env', ['env'])"
    environ = {"LIB": "/theirs:/b", "LC_ALL": "C"}  # in which Python 3.6 knows only ASCII
    ran = subprocess.run([python, "-B", "-c", code], env=environ, capture_output=True, text=True)
    seen = dict(line.split("=", 1) for line in ran.stdout.splitlines())
    assert (seen["LIB"], ran.stderr) == ("/é 中:/b:/old:/theirs", "")
    assert seen == pins.read_manifest(str(tmp_path)).applied_to(environ, "linux")
