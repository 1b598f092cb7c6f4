"""The rules judge what the failing process really loaded and imported."""

import os
import tempfile

import pytest

from tests.environments import bare, causes, env, torch_template  # noqa: F401
from tests.libraries import build, needs_compiler
from whycuda.features.solve.examining import examine_failure
from whycuda.model.what_if import WhatIf
from whycuda.observe.trace.real_run import run_for_real

pytestmark = needs_compiler


@pytest.fixture
def examine(tmp_path, monkeypatch):
    def run(environment, script, *words, **variables):
        (environment.home / "work.py").write_text(script)
        monkeypatch.chdir(environment.home)
        for name in set(os.environ) - {"XDG_STATE_HOME", "WHYCUDA_DEBUG", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in {**environment.variables, **variables}.items():
            monkeypatch.setenv(name, str(value))
        words = words or (str(environment.python), "work.py")
        folder = tempfile.mkdtemp(dir=tmp_path)
        ran = run_for_real(words, folder, silence=None, output_to_stderr=False)
        return examine_failure(ran, WhatIf("8.0", "550.54"))

    return run


def add_codec(environment):
    """A package with no CUDA code, which tries its builds for two releases of a library."""
    files = []
    for major in (6, 7):
        needed = build(environment.root / f"away/libvideo.so.{major}")
        files.append(build(environment.site / f"codec/core{major}.so", needs=[needed]))
    source = """
import ctypes
errors = []
for major in (7, 6):
    try:
        ctypes.CDLL(f"{__path__[0]}/core{major}.so")
        break
    except OSError:
        errors.append(f"core{major}.so")
else:
    raise RuntimeError(f"Could not load the core: {errors}")
"""
    environment.record("codec", "1.0", [*files, environment.write("codec/__init__.py", source)])


def test_a_package_that_whycuda_has_never_heard_of_is_judged(bare, examine):  # noqa: F811
    add_codec(bare)
    (fault,) = examine(bare, "import codec").report.errors
    assert (fault.cause, fault.certainty) == ("library-missing", "proven")
    assert (fault.system, fault.subject) == ("codec", "libvideo.so.7")


def test_a_plain_bug_has_a_target_and_no_error_from_loads_tried_in_vain(bare, examine):  # noqa: F811
    add_codec(bare)
    (bare.root / "away/libvideo.so.7").unlink()
    line = f"LD_LIBRARY_PATH={bare.root}/away {bare.python} work.py; exit 1"
    examined = examine(bare, "import codec\n1 / 0", "sh", "-c", line)
    assert examined.report.findings == ()
    assert examined.snapshot.target.executable == str(bare.python)
    assert examined.request.environ["LD_LIBRARY_PATH"] == f"{bare.root}/away"


def test_a_library_that_another_package_loaded_first_is_the_fault(env, examine):  # noqa: F811
    old = build(env.root / "old/libnccl.so.2", "int ncclGetVersion() { return 0; }")
    extension = build(env.site / "arrays/core.so", needs=[old])
    loader = env.write("arrays/__init__.py", f"import ctypes; ctypes.CDLL({str(extension)!r})")
    env.record("arrays", "1.0", [extension, loader])
    examined = examine(env, "import arrays, torch", LD_LIBRARY_PATH=old.parent)
    fault = examined.report.errors[0]
    assert (fault.cause, fault.system, fault.certainty) == ("library-shadowed", "pytorch", "proven")
    assert any(str(old) in it.text and "LD_LIBRARY_PATH" in it.text for it in fault.evidence)


def test_a_package_that_the_program_never_imported_is_not_reported(env, examine):  # noqa: F811
    env.add_extension("unused", "1.0", symbol="gone")
    examined = examine(env, "import torch\nraise RuntimeError('CUDA error: out of memory')")
    assert examined.snapshot.system("unused")
    assert [it.system for it in examined.report.systems] == ["pytorch"]
    assert "package-mismatch" not in causes(examined.report) + causes(examined.report, "warning")


@pytest.mark.parametrize(
    ("ending", "is_replayed"),
    [
        ("int('auto')", False),
        ("import os; os.abort()", True),
        ("import ctypes; ctypes.CDLL('libcusparse.so.99')", True),
        ("import ctypes; ctypes.CDLL('./libcuda.so.1'); int('auto')", True),
    ],
)
def test_loads_are_replayed_only_if_a_library_can_be_at_fault(env, examine, ending, is_replayed):  # noqa: F811
    build(env.home / "libcuda.so.1")
    snapshot = examine(env, f"import torch\n{ending}").snapshot
    probed, system = snapshot.probes.systems["pytorch"], snapshot.system("pytorch")
    assert (len(probed.loads) == len(system.loads)) == is_replayed


def test_a_failed_import_is_not_run_again(env, examine):  # noqa: F811
    env.record("helper", "2.0", [env.write("helper/__init__.py")])
    source = "open('imports', 'a').write('.')\nfrom helper import old_name"
    env.record("models", "1.0", [env.write("models/__init__.py", source)], ["torch", "helper<2"])
    fault = examine(env, "import models").report.errors[0]
    assert (fault.cause, fault.subject) == ("package-mismatch", "helper")
    assert (env.home / "imports").read_text() == "."


def test_a_programs_own_dlopen_is_judged(bare, examine):  # noqa: F811
    source = """#include <dlfcn.h>
    int main() { dlopen("libmaybe.so", 2);
    return !dlopen("libplugin.so.1", 2) && puts(dlerror()); }"""
    program = build(bare.root / "app", source, program=True, flags=["-ldl"])
    examined = examine(bare, "", str(program))
    assert examined.request.program == str(program)
    assert [(it.cause, it.subject) for it in examined.report.errors] == [
        ("library-missing", "libplugin.so.1")
    ]
