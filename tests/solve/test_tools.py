"""Programs, toolkits, compilers and what a build needs."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.libraries import build, needs_compiler
from tests.solve.test_packages import installed_by
from whycuda.knowledge.supplies import supplies_of

pytestmark = pytest.mark.usefixtures("safe_isolation")


def write_program(path, line="true"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


def first(report):
    return report["findings"][0]


def test_a_program_of_an_environment_that_is_not_activated(project):
    write_program(project.env.root / "bin/mesher")
    lookup = "import shutil\nif not shutil.which('mesher'): raise RuntimeError('no back end')"
    project.install("meshing", "1.0", {"meshing.py": lookup})
    project.write("import meshing")
    finding = first(project.solve_and_undo())
    assert finding["cause"] == "program-missing"
    assert finding["summary"].endswith("`mesher`, because the environment is not activated")


def test_a_program_from_elsewhere_brings_none_of_its_neighbours(project):
    write_program(project.home / "tools/bin/mesher")
    write_program(project.home / "tools/bin/true", "exit 1")
    project.write('import subprocess as s\ns.check_call(["mesher"]); s.check_call(["true"])')
    assert first(project.solve_and_undo())["cause"] == "program-missing"


def test_a_missing_program_comes_from_its_wheel(project):
    project.publish("patchelf", "0.17", {"patchelf-0.17.data/scripts/patchelf": "#!/bin/sh\n"})
    project.write('import subprocess\nsubprocess.check_call(["patchelf"])')
    if project.works():
        pytest.skip("this machine has patchelf")
    assert first(project.solve_and_undo())["summary"].startswith("patchelf is not installed")


def test_a_program_that_was_only_warned_of_counts_if_its_seeker_fails(project):
    project.publish("patchelf", "0.17", {"patchelf-0.17.data/scripts/patchelf": "#!/bin/sh\n"})
    warning = "import shutil\nif not (found := shutil.which('patchelf')): print('patchelf missing')"
    project.install("saver", "1.0", {"saver.py": f"{warning}\ndef save(): assert found"})
    project.write("import saver; saver.save()")
    if project.works():
        pytest.skip("this machine has patchelf")
    assert first(project.solve("--yes"))["summary"].endswith("saver needs the program `patchelf`")


@needs_compiler
def test_a_header_and_then_a_library_of_one_build(project):
    prefix = project.home / "opt/mesh"
    build(prefix / "lib/libmesh.so.2")
    (prefix / "include/mesh").mkdir(parents=True)
    (prefix / "include/mesh/cells.h").touch()
    project.write("#include <mesh/cells.h>\n", "k.c")
    project.write(
        'import os\nif os.system("gcc -shared k.c -lmesh"): raise OSError("build failed")'
    )
    finding = first(project.solve_and_undo())
    assert finding["cause"] == "header-not-found"
    assert any("the linker needs libmesh.so" in it["text"] for it in finding["evidence"])


def test_the_toolkit_that_the_error_asks_for(project):
    for release in ("11.8", "12.1", "12.6"):
        root = project.home / f"opt/cuda-{release}"
        write_program(root / "bin/nvcc", f"echo {release}")
        (root / "version.txt").write_text(f"CUDA Version {release}.1")
    project.variables["CUDA_HOME"] = str(project.home / "opt/cuda-12.6")
    project.write("""
        import os, subprocess
        found = subprocess.check_output([os.environ["CUDA_HOME"] + "/bin/nvcc"], text=True).strip()
        if not found.startswith("11"):
            raise RuntimeError(f"CUDA {found} does not match CUDA 11.8, which we were built with")
    """)
    report = project.solve_and_undo()
    assert first(report)["cause"] == "toolkit-mismatch"
    wanted = project.home / "opt/cuda-11.8"
    assert first(report)["remedies"][0]["commands"] == [f"export CUDA_HOME={wanted}"]
    assert not any("12.1" in trial["change"] for trial in report["trials"])


def test_an_nvcc_that_ran_is_not_said_to_be_missing(project):
    nvcc = write_program(project.home / "cuda-13.0/bin/nvcc", "exit 1")
    project.write(f"import subprocess\nsubprocess.run([{str(nvcc)!r}], check=True)")
    said = [it["summary"] for it in project.solve()["findings"]]
    assert not any("finds none" in it or "not installed" in it for it in said)


def test_an_nvcc_that_is_started_through_a_link(project):
    root, links = project.home / "cuda-12.1", project.home / "links"
    write_program(root / "nvvm/bin/cicc")
    write_program(root / "bin/ptxas")
    (root / "bin/nvcc.profile").write_text("PATH += $(_HERE_)/../nvvm/bin:")
    write_program(root / "bin/nvcc", 'PATH="$(dirname "$0")/../nvvm/bin:$PATH" cicc')
    links.mkdir()
    (links / "nvcc").symlink_to(root / "bin/nvcc")
    project.variables["PATH"] = f"{links}:{project.variables['PATH']}"
    project.write("import subprocess\nsubprocess.run(['nvcc'], check=True)")
    report = project.solve_and_undo()
    assert f"through the link {links}/nvcc" in first(report)["summary"]
    assert f"{root}/bin on PATH" in report["trials"][1]["change"]


def test_the_wheels_of_one_program_are_brought_to_one_release(project):
    tool = {"kit/bin/tool": Path(shutil.which("cmp")), "kit/bin/level": "1"}
    project.install("kit-backend", "1.2.0", {"kit/backend/level": "2"})
    project.publish("kit-backend", "1.0.7", {"kit/backend/level": "1"})
    project.install("kit-tool", "1.0.3", tool, requires=["kit-backend"])
    kit = project.env.site / "kit"
    (kit / "bin/tool").chmod(0o755)
    words = [str(kit / it) for it in ("bin/tool", "bin/level", "backend/level")]
    project.write(f"import subprocess\nsubprocess.run({words}, check=True)")
    report = project.solve_and_undo()
    assert installed_by(report) == {"kit-backend==1.0.7"}
    assert "different releases" in first(report)["summary"]


def test_the_folder_that_a_command_needs_on_its_path_is_not_bisected_for(project):
    tool = project.home / "tools/packer"
    tool.parent.mkdir()
    shutil.copy(shutil.which("false"), tool)
    project.variables["PATH"] += f":{tool.parent}"
    project.variables |= {f"SETTING_{n}": "1" for n in range(40)}
    project.write("packer", "build.sh")
    project.command = ["sh", "build.sh"]
    trials = project.solve()["trials"]
    assert sum(it["change"].startswith("without") for it in trials) <= 4


@pytest.mark.parametrize(
    ("kind", "name", "cuda", "packages"),
    [
        ("libraries", "libavutil.so.59", None, ("ffmpeg=7",)),
        ("libraries", "libcublas.so.11", "12.4", ("nvidia-cublas-cu11",)),
        ("libraries", "libcudnn_ops.so.9", "11.8", ("nvidia-cudnn-cu11==9.*",)),
        ("headers", "cusolverDn.h", "12.4", ("nvidia-cusolver-cu12",)),
        ("headers", "Python.h", None, ("python=3.11",)),
    ],
)
def test_a_file_leads_to_the_release_that_has_it(kind, name, cuda, packages):
    supply = supplies_of(kind, name, cuda, "3.11")[0]
    assert (supply.wheels or supply.conda) == packages


def test_a_python_that_the_command_never_ran_is_not_repaired(project):
    project.env.install(project.publish("other", "1.0", {"other.py": ""}))
    write_program(project.home / "cuda/bin/nvcc", "echo 'release 12.4, V12.4.131'")
    make = write_program(project.folder / "bin/make", "nvcc -c kernel.cu")
    project.command = [str(make)]
    project.variables["PATH"] += f":{project.env.root}/bin"
    project.variables["VIRTUAL_ENV"] = str(project.env.root)
    report = project.solve("--yes")
    assert (report["repair"], report["steps"]) == (None, [])
    assert str(project.env.root) not in str(report["findings"])


@needs_compiler
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="this Python has the module")
def test_a_module_that_python_was_built_without_is_taken_from_another(project):
    series, name = (
        sysconfig.get_python_version(),
        f"_zstd{sysconfig.get_config_var('EXT_SUFFIX')}",
    )
    source = """#include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_zstd"};
        PyMODINIT_FUNC PyInit__zstd(void) { return PyModuleDef_Init(&module); }"""
    source = source.replace("<Python.h>", f'"{sysconfig.get_path("include")}/Python.h"')
    build(project.home / f"other/lib/python{series}/lib-dynload/{name}", source)
    project.write("import _zstd")
    finding = first(project.solve_and_undo())
    assert finding["summary"] == "this Python was built without its own module `_zstd`"
