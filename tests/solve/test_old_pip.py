"""A pip that neither lists releases nor has a dry run, as before 21.2."""

import importlib.util
import os
import tarfile

import pytest
from packaging.specifiers import SpecifierSet

from whycuda.model.what_if import WhatIf
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.index import Index
from whycuda.repair.packages.source_archives import build_from_source

# Today's pip, behind the refusals of pip 20.
OLD_PIP = """
import os, sys
if "index" in sys.argv: sys.exit('ERROR: unknown command "index"')
if "--dry-run" in sys.argv: sys.exit("no such option: --dry-run")
if "--build-constraint" in sys.argv: sys.exit("no such option: --build-constraint")
os.execv(sys.executable, [sys.executable, {runner!r}, *sys.argv[1:]])
"""


def install_old_pip(project):
    folder = os.path.dirname(importlib.util.find_spec("pip").origin)
    main = OLD_PIP.format(runner=os.path.join(folder, "__pip-runner__.py"))
    project.install("pip", "20.0", {"pip/__init__.py": "", "pip/__main__.py": main})


def test_it_still_finds_the_newest_release_within_the_limits(project, tmp_path):
    install_old_pip(project)
    for version in ("1.1", "1.2", "2.0"):
        project.publish("quant", version, {"quant.py": ""})
    snapshot = project.env.snapshot(installer="pip")
    index = Index(Downloads(snapshot, WhatIf(), str(tmp_path), print))
    assert str(index.newest("quant", SpecifierSet("<2"))) == "1.2"
    assert index.resolve(["quant<2"], ["quant!=1.2"]) == {"quant": "1.1"}
    assert index.resolve(["quant>2"], []) is None


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_source_archive_is_built_with_older_tools(project, tmp_path, installer):
    install_old_pip(project)
    for major in (0, 3):
        project.publish("cython", f"{major}.29", {"cython.py": f"major = {major}"})
    wheel = project.publish("ops", "1.0", {"ops.py": ""})
    wheel = wheel.rename(tmp_path / wheel.name)
    table = "[build-system]\nrequires = ['cython']\nbuild-backend = 'made'\nbackend-path = ['.']"
    project.write(table, "ops-1.0/pyproject.toml")
    backend = f"""
        import cython, shutil
        assert cython.major < 3
        def build_wheel(folder, *_, **__):
            shutil.copy({str(wheel)!r}, folder)
            return {wheel.name!r}
    """
    source = project.write(backend, "ops-1.0/made.py").parent
    with tarfile.open(project.wheelhouse / "ops-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    target = project.env.snapshot(installer=installer).target
    built = build_from_source(target, ["ops==1.0"], None, str(tmp_path), print)
    assert [it.name for it in built] == ["ops"]
