"""The plug-in of docs/extending.md, built and installed as the page has it."""

import importlib
import json
import pkgutil
import re
import shutil
from pathlib import Path

import pytest

import whycuda
from tests.libraries import build
from tests.plug_ins.installations import SUPPOSE, Installation, statuses, unchecked
from tests.probes.conftest import machine, stand_ins  # noqa: F401
from tests.repair.trees import write
from tests.toolchain.test_builds import gcc, toolkit
from whycuda import sdk
from whycuda.model.observed.toolchain import Build
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.observe.systems import find_systems
from whycuda.observe.targets.opening import open_site
from whycuda.registry.declarations import DeclaredLoad, SystemDeclaration
from whycuda.sdk.files import FileView, Site
from whycuda.sdk.loads import Session, use_gpu
from whycuda.sdk.records import replace

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
TURBO = {"FASTOPS_BACKEND": "turbo"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for path, text in re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE, re.M | re.S):
        write(root / path, text)
    return root


@pytest.fixture(scope="module")
def installed(project, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed")).create().install(project)


@pytest.fixture
def target(env):
    """A healthy FastOps, and the variables that give it the toolkit of its PyTorch."""
    env.add_extension("fastops", "2.0")
    env.write("fastops/backends/plain")
    env.tools = {"CUDA_HOME": toolkit(env, "12.4", 13), "PATH": gcc(env, 12) / "bin"}
    return env


def findings(report):
    return [(it["cause"], it["system"], it["summary"]) for it in report["findings"]]


def test_the_pages_own_tests_pass(installed, project, target):
    code = "import pytest; pytest.main(['-q'])"
    variables = {"FASTOPS_PYTHON": target.python, "WHYCUDA_DEBUG": 1, **target.tools}
    output = installed.run("-c", code, cwd=project, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, **variables)
    assert "3 passed" in output, output


def test_its_build_must_match_pytorch(installed, target):
    report = installed.check(target, **target.tools | {"CUDA_HOME": toolkit(target, "11.8", 12)})
    summary = "FastOps 2.0 compiles with CUDA 11.8, but the framework is built for CUDA 12.4"
    assert findings(report) == [("toolkit-mismatch", "fastops", summary)]
    assert statuses(report)["fastops"] == "error"


def test_its_facts_survive_a_snapshot_and_are_redacted(installed, target, tmp_path):
    saved, home = tmp_path / "saved.json", {"HOME": target.root}
    options = ("--python", target.python, "--static", *SUPPOSE, "-o", saved)
    installed.run("-m", "whycuda", "snapshot", *options, **TURBO, **home, **target.tools)
    facts = json.loads(saved.read_text())["systems"][-1]["facts"]
    assert facts["backends"] == ["plain"]
    assert facts["backend_folder"].startswith("/home/user/env/")

    (finding,) = installed.report("--from", saved)["findings"]
    assert finding["summary"] == "FastOps has no backend named turbo"
    assert finding["remedies"][0]["commands"][-1] == "unset FASTOPS_BACKEND"

    without = Installation(tmp_path / "without").create().report("--from", saved)
    assert (without["findings"], statuses(without)["fastops"]) == ([], "unchecked")
    why = "they are for the plug-in whycuda-fastops, which is not installed"
    assert f"the facts of FastOps: {why}" in unchecked(without)


def test_its_cause_has_a_page_and_its_signature_a_summary(installed):
    assert "unset FASTOPS_BACKEND" in installed.run("-m", "whycuda", "causes", "backend-missing")
    report = installed.report("explain", "-", text=re.findall(r'^example = "(.*)"', PAGE, re.M)[0])
    summary = "FastOps compiles with CUDA 11.8, and PyTorch needs CUDA 12.4"
    assert findings(report) == [("toolkit-mismatch", "fastops", summary)]


def test_a_wrong_example_is_among_the_faults(installed, tmp_path):
    signature = (
        '[[signatures]]\nmessages = ["one message"]\ncauses = ["gpu-busy"]\nexample = "other"'
    )
    write(tmp_path / "system.toml", 'id = "site"\ntitle = "it"')
    write(tmp_path / "signatures.toml", f'origin = "a test"\n{signature}')
    code = "from whycuda.sdk.testing import faults_in; print(faults_in('site'), faults_in('jax'))"
    output = installed.run("-c", code, WHYCUDA_SYSTEMS=tmp_path)
    assert output == "['the example `other` gives no finding'] []\n"


def test_its_job_runs(installed, machine):  # noqa: F811
    source = "def has_gpu(): return True\ndef double(values): return [2, 4, 7]"
    write(machine.site / "fastops/__init__.py", source)
    build(machine.site / "fastops/_C.so")
    driver = {name: machine.environ[name] for name in ("LD_LIBRARY_PATH", "CALLS")}
    options = ("snapshot", "--python", machine.python, "--deep")
    jobs = json.loads(installed.run("-m", "whycuda", *options, **driver))["probes"]["jobs"]
    assert [job["outcome"] for job in jobs["fastops"]] == ["passed", "wrong"]


def test_it_works_the_same_when_editable_and_when_built_in(installed, project, target, tmp_path):
    variables = TURBO | target.tools
    expected = installed.check(target, **variables)
    assert [cause for cause, *_ in findings(expected)] == ["backend-missing"]

    other = Installation(tmp_path / "other").create()
    copy = shutil.copytree(Path(whycuda.__file__).parent, tmp_path / "copy/whycuda")
    shutil.copytree(project / "src/whycuda_fastops", copy / "systems/fastops")
    assert other.check(target, PYTHONPATH=copy.parent, **variables) == expected
    assert other.install("-e", project).check(target, **variables) == expected


def test_the_loads_that_are_played_by_hand(target):
    (code,) = re.findall(r"^```python\n(session = .*?)^```", PAGE, re.M | re.S)
    site = open_site(target.request(), FileView())[0]
    system = next(find_systems(site, []))
    names = {"Session": Session, "use_gpu": use_gpu, "replace": replace}
    exec(
        code, names := names | {"site": site, "system": system, "folder": f"{target.site}/fastops"}
    )
    asked = [Path(load.names[0]).name for load in names["system"].loads]
    assert asked == ["_C.so", "libcuda.so.1", "libcufft.so.11"]


def tables(heading):
    """Return the rows of each table whose first column has this heading."""
    found = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.M)
    return [[row.split("|")[1:] for row in table.splitlines()] for table in found]


def names_in(rows, column=0):
    return {name for row in rows for name in re.findall(r"`(\w+)[`(]", row[column])}


def test_the_page_lists_every_field_of_a_declaration():
    declaration, load, _ = map(names_in, tables("field"))
    assert declaration == set(SystemDeclaration.__struct_fields__)
    assert load == set(DeclaredLoad.__struct_fields__)


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("site", Site), ("System", System), ("Build", Build), ("snapshot", Snapshot)],
)
def test_the_members_that_the_page_names_exist(heading, kind):
    (rows,) = tables(f"of `{heading}`")
    assert names_in(rows) <= {*dir(kind), *kind.__annotations__}


def test_the_page_lists_every_name_of_the_sdk():
    listed, module = {}, None
    for row in tables("module")[0]:
        module = row[0].strip(" `") or module
        listed.setdefault(module, set()).update(names_in([row], 1))
    modules = (it.name for it in pkgutil.iter_modules(sdk.__path__))
    offered = {
        name: set(importlib.import_module(f"whycuda.sdk.{name}").__all__) for name in modules
    }
    assert listed == offered
