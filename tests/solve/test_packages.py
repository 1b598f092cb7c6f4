"""Packages are installed, moved and removed by the real installers, from a folder of wheels."""

import shutil

import pytest
from packaging.specifiers import SpecifierSet

from whycuda.experiment.candidates.packages.needs.messages import bounds_in
from whycuda.features.diff.comparing import remember_run
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.index import Index

pytestmark = pytest.mark.usefixtures("safe_isolation")


def module(name, text=""):
    return {f"{name}/__init__.py": text}


def installed_by(report):
    """Return the releases that the proven remedies install."""
    proven = (it for it in report["findings"] if it["certainty"] == "proven" and it["remedies"])
    return {one for it in proven for one in it["remedies"][0]["actions"][0].get("packages", ())}


def changes_tried(report):
    return [it["change"] for it in report["trials"] if it["change"].startswith("with ")]


def test_the_newest_release_with_a_lost_name_is_found_by_its_files(project):
    for minor in range(12):
        project.publish("hub", f"0.{minor}.0", module("hub", "cached = 1" * (minor <= 6)))
    project.install("hub", "0.12.0", module("hub"))
    project.install("painter", "1.0", module("painter", "from hub import cached"), requires=["hub"])
    project.write("import painter")
    report = project.solve_and_undo()
    summary = report["findings"][0]["summary"]
    assert summary == "painter 1.0 uses `hub.cached`, which hub 0.12.0 does not have"
    assert changes_tried(report) == ["with hub downgraded from 0.12.0 to 0.6.0"]
    step = "downgrade hub from 0.12.0 to 0.6.0"
    assert report["findings"][0]["remedies"][0]["summary"] == report["steps"][0]["summary"] == step
    assert f"    {step}\n" in project.whycuda("history", report["repair"]).stdout


def test_a_dependent_moves_along_and_a_new_dependency_is_brought(project):
    project.publish("helper", "1.0", module("helper"))
    old = module("arrays", "import helper\nold = 1")
    project.publish("arrays", "1.5", old, requires=["helper"])
    project.install("arrays", "2.0", module("arrays"))
    project.publish("stats", "1.0", module("stats"), requires=["arrays"])
    project.install("stats", "1.1", module("stats"), requires=["arrays>=2"])
    project.write("from arrays import old")
    report = project.solve("--yes")
    assert installed_by(report) == {"arrays==1.5", "helper==1.0", "stats==1.0"}
    assert report["steps"][0]["summary"] == (
        "downgrade arrays from 2.0 to 1.5; along with that, install helper 1.0, and downgrade "
        "stats from 1.1 to 1.0"
    )
    assert project.works()


def test_the_user_of_a_framework_moves_to_the_newest_release_that_suits_it(project):
    project.install("frame", "2.0", module("frame"))
    with open(project.env.site / "frame-2.0.dist-info/RECORD", "a") as record:
        record.write(f"frame/kernels.bin,,{1 << 30}\n")
    project.publish("frame", "1.0", module("frame", "ops = 1"))
    project.publish("frame", "3.0", module("frame"))
    project.install("quant", "1.0", module("quant", "from frame import ops"), requires=["frame"])
    project.publish("quant", "1.1", module("quant"), requires=["frame>=2"])
    project.publish("quant", "1.2", module("quant"), requires=["frame>=3"])
    project.write("import quant")
    assert changes_tried(project.solve("--yes")) == ["with quant upgraded from 1.0 to 1.1"]
    assert project.works()


def test_a_release_that_is_too_old_is_told_from_one_that_is_too_new(project):
    for minor in range(10):
        body = "raise SystemError('ancient')" if minor < 5 else "def run(fast=0): pass"
        text = body if minor < 6 else "# fast is gone\ndef run(): pass"
        (project.publish if minor < 9 else project.install)(
            "act", f"0.{minor}", module("act", text)
        )
    project.install("trainer", "1.0", module("trainer", "import act\nact.run(fast=1)"))
    project.write("import trainer")
    assert installed_by(project.solve("--yes")) == {"act==0.5"}


def test_one_need_after_another_is_met_from_metadata_an_extra_and_a_message(project):
    text = """
import words
assert words.new
import pieces
import proto
if proto.major > 3:
    raise TypeError("Downgrade the proto package to 3.20.x or lower.")
"""
    asked = ["words>=0.19,<0.20", "pypieces; extra == 'slow'"]
    project.install("model", "1.0", module("model", text), requires=asked)
    project.install("words", "0.15", module("words", "new = 0"))
    for version in ("0.19", "0.20"):
        project.publish("words", version, module("words", "new = 1"))
    project.publish("pypieces", "1.0", module("pieces"))
    project.publish("proto", "3.20.3", module("proto", "major = 3"))
    project.install("proto", "5.0", module("proto", "major = 5"))
    project.write("import model")
    assert installed_by(project.solve("--yes")) == {"words==0.19", "pypieces==1.0", "proto==3.20.3"}
    assert project.works()


def test_a_strangers_package_is_installed_only_once_the_project_asks_for_it(project):
    project.publish("helpers", "1.0", module("helpers"))
    project.write("import helpers")
    report = project.solve("--yes")
    assert (report["status"], changes_tried(report)) == (1, [])
    project.write("helpers  # for the plots\n", "requirements.txt")
    assert installed_by(project.solve("--yes")) == {"helpers==1.0"}


def test_a_typo_costs_no_trial_of_another_release(project):
    for major in (1, 3):
        project.publish("arrays", f"{major}.0", module("arrays", "def zeros(): pass"))
    project.install("arrays", "2.0", module("arrays", "def zeros(): pass"))
    project.write("import arrays\narrays.zerso()")
    report = project.solve("--yes")
    assert (report["findings"][0]["cause"], changes_tried(report)) == ("program-bug", [])


def test_an_optional_package_that_no_release_mends_is_removed(project):
    text = "import importlib.util\nif importlib.util.find_spec('fast'): import fast"
    project.install("model", "1.0", module("model", text))
    project.install("fast", "1.0", module("fast", "raise ImportError('undefined symbol: _Z3fooi')"))
    project.write("import model")
    report = project.solve_and_undo()
    assert report["findings"][0]["remedies"][0]["actions"][0]["remove"] == ["fast"]


def test_an_optional_package_that_fails_later_is_removed_unless_the_user_imports_it(project):
    text = "try: import words\nexcept ImportError: words = None\n"
    text += "def tag():\n if words: raise RuntimeError(f'no file {words.__path__[0]}/data')"
    project.install("tagger", "1.0", module("tagger", text))
    project.install("words", "1.0", module("words"))
    project.write("import tagger\ntagger.tag()\nimport words")
    assert "without words" not in str(project.solve("--yes")["trials"])
    project.write("import tagger\ntagger.tag()")
    assert project.solve("--yes")["findings"][0]["remedies"][0]["actions"][0]["remove"] == ["words"]


def test_a_name_that_no_release_has_is_no_bug_and_moves_no_other_package(project):
    project.publish("board", "0.1", module("board"))
    project.publish("colours", "1.0", module("colours"))
    project.install("board", "0.2", module("board"), requires=["colours"])
    project.write("import board\nboard.tokenize")
    report = project.solve("--yes")
    assert (report["outcome"], changes_tried(report)) == ("unsolved", [])
    assert "may be the wrong package" in report["findings"][0]["summary"]


def test_a_fork_that_others_require_supplies_what_the_release_lacks(project):
    project.install("taming-transformers", "0.1", module("taming"))
    for version, text in (("0.1", ""), ("0.6", "Quantizer = 1")):
        project.publish("taming-transformers-rom1504", version, module("taming", text))
    project.write("from taming import Quantizer")
    assert installed_by(project.solve("--yes")) == {"taming-transformers-rom1504==0.6"}


def test_a_namesake_gives_way_to_the_known_package_with_what_that_takes_for_granted(project):
    project.install("clip", "0.2", module("clip"))
    project.publish("clip-anytorch", "2.6", module("clip", "import pkg_resources\nload = 1"))
    project.publish("setuptools", "69.0", module("pkg_resources"))
    project.write("import clip\nclip.load")
    assert installed_by(project.solve("--yes")) == {"clip-anytorch==2.6", "setuptools==69.0"}


def test_only_the_change_that_broke_the_last_good_state_is_taken_back(project, monkeypatch):
    project.install("app", "1.0", module("app", "import deep, other\nassert deep.unit == 1"))
    for name in ("deep", "other"):
        project.install(name, "1.0", module(name, "unit = 1"))
    project.write("import app")
    monkeypatch.setenv("XDG_STATE_HOME", project.variables["XDG_STATE_HOME"])
    remember_run(Request(python=str(project.env.python)))
    for name in ("deep", "other"):
        shutil.rmtree(project.env.site / f"{name}-1.0.dist-info")
        project.install(name, "2.0", module(name, "unit = 1000"))
    report = project.solve("--yes")
    assert installed_by(report) == {"deep==1.0"}
    assert "last worked with deep 1.0" in report["findings"][0]["summary"]


def test_pip_lists_releases_and_resolves_against_what_is_installed(project, tmp_path):
    project.install("frame", "2.0", module("frame"))
    for version, needs in (("1.1", "frame>=2"), ("1.2", "frame>=3"), ("2.0", "frame")):
        project.publish("quant-ops", version, module("quant"), requires=[needs])
    snapshot = project.env.snapshot(installer="pip")
    index = Index(Downloads(snapshot, WhatIf(), str(tmp_path), print))
    assert str(index.newest("quant-ops", SpecifierSet("<2"))) == "1.2"
    assert index.resolve(["quant-ops<2"], ["frame==2.0"]) == {"quant-ops": "1.1"}


@pytest.mark.parametrize(
    ("text", "word", "versions"),
    [
        (
            "tokenizers>=0.19,<0.20 is required for a normal functioning",
            "tokenizers",
            ">=0.19,<0.20",
        ),
        ("Numba needs NumPy 1.26 or less", "NumPy", "<1.27"),
        ("the easiest solution will be to\ndowngrade to 'numpy<2' or try", "numpy", "<2"),
        ("Please install mmcv>=2.0.0rc4, <2.2.0.", "mmcv", ">=2.0.0rc4,<2.2.0"),
        ("A NumPy version >=1.17.3 and <1.25.0 is required", "NumPy", ">=1.17.3,<1.25.0"),
        ("we now require users to upgrade torch to at least v2.6 in order", "torch", ">=2.6"),
        ("this needs pyarrow 10.0 or newer", "pyarrow", ">=10.0"),
    ],
)
def test_bounds_are_read_from_real_messages(text, word, versions):
    assert (word, versions) in list(bounds_in(text))


def test_a_back_end_that_was_only_asked_after_is_installed(project):
    text = """
import importlib.util
def save():
    if not found: raise RuntimeError("no appropriate backend")
"""
    files = module("sound", f"from sound.probing import found\n{text}")
    files["sound/probing.py"] = "import importlib.util as it\nfound = it.find_spec('soundfile')"
    project.install("sound", "1.0", files)
    project.publish("soundfile", "1.0", module("soundfile"))
    project.write("import sound\nsound.save()")
    assert installed_by(project.solve("--yes")) == {"soundfile==1.0"}


def test_what_a_requirements_extra_brings_comes_along_and_the_rest_stays(project):
    project.install("arrays", "1.0", module("arrays"))
    project.publish("arrays", "2.0", module("arrays"))
    project.publish("kit", "1.0", {"kit.txt": ""}, requires=["files; extra == 'io'"])
    project.publish("files", "1.0", module("files"), requires=["arrays"])
    project.publish("files", "2.0", module("files"), requires=["arrays>=2"])
    project.publish("frame", "2.0", module("frame", "import files\nnew = 1"), requires=["kit[io]"])
    project.install("frame", "1.0", module("frame"))
    project.write("from frame import new")
    assert installed_by(project.solve("--yes")) == {"frame==2.0", "kit==1.0", "files==1.0"}


def test_a_release_that_breaks_a_later_line_is_not_taken_for_the_programs_bug(project):
    text = "from hub import shards\ndef run(): pass"
    project.install("speed", "1.0", module("speed", text), requires=["hub"])
    project.publish("speed", "2.0", module("speed", "def run(): None.device"))
    project.install("hub", "1.0", module("hub"))
    project.publish("hub", "1.1", module("hub", "shards = 1"), requires=["speed<2"])
    project.write("import speed\nspeed.run()")
    assert installed_by(project.solve_and_undo()) == {"hub==1.1"}


def test_two_faults_on_one_line_are_both_mended(project):
    for name, word in (("left", "spin"), ("right", "drift")):
        project.publish(name, "1.0", module(name, f"{word} = 1"))
        project.install(name, "2.0", module(name))
    project.write("left<2\nright<2\n", "requirements.txt")
    project.write("import left, right\nprint(left.spin + right.drift)")
    assert installed_by(project.solve("--yes", "--no-project")) == {"left==1.0", "right==1.0"}


def test_an_older_release_gets_what_every_environment_once_had(project):
    old = module("voices", "import pkg_resources\nold = 1")
    project.publish("setuptools", "70.0", module("pkg_resources"))
    project.publish("voices", "1.0", old | {"voices/build.py": "import distutils"})
    project.install("voices", "2.0", module("voices"))
    project.write("from voices import old")
    assert changes_tried(project.solve("--yes")) == [
        "with voices downgraded from 2.0 to 1.0 and setuptools 70.0 installed"
    ]


def test_a_name_that_python_has_dropped_is_restored_for_an_abandoned_package(project):
    project.install("shapes", "0.7", module("shapes", "from collections import Mapping"))
    project.write("import shapes")
    assert "uses `collections.Mapping`" in project.solve_and_undo()["findings"][0]["summary"]


def test_condas_build_gives_way_to_the_wheel_of_the_same_release(project):
    text = "def cuda(): raise AssertionError('Frame not compiled with CUDA enabled')"
    project.install("frame", "2.0", module("frame", text))
    (project.env.site / "frame-2.0.dist-info/INSTALLER").write_text("conda\n")
    for version in ("2.0", "3.0"):
        project.publish("frame", version, module("frame", "def cuda(): pass"))
    project.write("import frame\nframe.cuda()")
    report = project.solve("--yes")
    assert (report["findings"][0]["cause"], installed_by(report)) == (
        "cpu-only-build",
        {"frame==2.0"},
    )


def test_a_program_that_unpacks_an_older_result_gets_the_older_release(project):
    project.publish("arena", "0.25", module("arena", "def step(): return 1, 2"))
    project.install("arena", "0.26", module("arena", "def step(): return 1, 2, 3"))
    project.write("import arena\nstate, reward = arena.step()")
    assert installed_by(project.solve("--yes")) == {"arena==0.25"}


def test_an_older_release_that_needs_an_older_neighbour_gets_it(project):
    project.publish("hub", "1.0", module("hub", "cached = 1"))
    project.install("hub", "2.0", module("hub"))
    old = module("painter", "from hub import cached") | {"painter/blocks.py": ""}
    project.publish("painter", "1.0", old, requires=["hub"])
    project.install("painter", "2.0", module("painter", "import hub, json"), requires=["hub"])
    project.write("import painter.blocks")
    assert installed_by(project.solve("--yes")) == {"painter==1.0", "hub==1.0"}


def test_the_release_that_a_warning_names_is_tried_first(project):
    for minor in range(5):
        project.publish(
            "trees", f"1.{minor}.0", module("trees", f"def load(): assert {minor} == 1")
        )
    text = "def load():\n print('saved by version 1.1.0, read by version 1.5.0')\n"
    project.install("trees", "1.5.0", module("trees", f"{text} raise ValueError('incompatible')"))
    project.write("import trees\ntrees.load()")
    assert changes_tried(project.solve("--yes"))[0] == "with trees downgraded from 1.5.0 to 1.1.0"
