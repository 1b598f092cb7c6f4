"""A program or a saved file that was made for another release, and a bug that only looks so."""

import pickle

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.solve.test_packages import changes_tried, installed_by, module
from whycuda.experiment.candidates.packages.releases.steps import above_a_good_one
from whycuda.experiment.candidates.packages.suspects.saved_files import versions_recorded

pytestmark = pytest.mark.usefixtures("safe_isolation")


def make_large(project, release):
    with open(project.env.site / f"{release}.dist-info/RECORD", "a") as record:
        record.write(f"kernels.bin,,{1 << 30}\n")


def test_the_maker_of_a_value_goes_back_with_the_neighbour_that_it_trips_over(project):
    project.publish("arrays", "1.0", module("arrays", "abi = 1"))
    project.install("arrays", "2.0", module("arrays", "abi = 2"))
    old = "import arrays\nassert arrays.abi == 1, 'arrays: size changed'\ndef reset(): return 0"
    project.publish("arena", "0.25", module("arena", old), requires=["arrays"])
    project.install("arena", "0.26", module("arena", "def reset(): return 0, {}"))
    project.write("import arena as it\ndef start(): return it.reset()", "envs.py")
    project.write("from envs import start\nstate = start()\nprint(['up'][state])")
    assert installed_by(project.solve("--yes")) == {"arena==0.25", "arrays==1.0"}


def test_compiled_code_that_a_packages_line_calls_is_suspected(project):
    project.publish("arrays", "1.0", module("arrays", "make = float"))
    project.install("arrays", "2.0", module("arrays", "make = int"))
    text = "import arrays as ar\ndef predict():\n return ar.make('0.5')"
    project.install("labels", "1.0", module("labels", text))
    project.write("import labels\nlabels.predict()")
    assert installed_by(project.solve("--yes")) == {"arrays==1.0"}


def test_a_package_that_ends_the_program_without_an_exception_is_suspected(project):
    project.install("maker", "1.0", module("maker", "def go(): raise SystemExit('error: no')"))
    project.publish("maker", "2.0", module("maker", "def go(): pass"))
    project.write("import maker\nmaker.go()")
    assert installed_by(project.solve("--yes")) == {"maker==2.0"}


def test_a_bug_that_each_release_words_anew_is_still_a_bug(project):
    for major in range(1, 10):
        text = f"def fit(rows): raise ValueError('{'x' * major} has no rows')"
        (project.install if major == 7 else project.publish)(
            "fits", f"{major}.0", module("fits", text)
        )
    project.write("import fits\nfits.fit([])")
    report = project.solve("--yes")
    assert report["outcome"] == "program-bug"
    assert changes_tried(report) == [
        "with fits upgraded from 7.0 to 9.0",
        "with fits downgraded from 7.0 to 6.0",
        "with fits downgraded from 7.0 to 5.0",
    ]


@pytest.mark.parametrize(
    ("old", "installs"),
    [("pass", {"layers==2.0", "frame==1.0"}), ("assert rate, 'rate is not known'", set())],
)
def test_a_framework_moves_only_for_a_release_that_lacks_the_complaint(project, old, installs):
    project.publish("layers", "2.0", module("layers", f"def make(rate): {old}"))
    project.publish("frame", "1.0", module("frame"), requires=["layers<3"])
    new = "def make(rate): raise ValueError('rate is not known')"
    project.install("layers", "3.0", module("layers", new))
    project.install("frame", "2.0", module("frame"), requires=["layers>=3"])
    make_large(project, "frame-2.0")
    project.write("import layers\nlayers.make(1)")
    assert installed_by(project.solve("--yes")) == installs


def test_the_release_that_saved_a_file_is_the_only_one_tried(project):
    for minor in range(6):
        text = f"def load(path): return [0][{minor} > 2]"
        (project.install if minor == 5 else project.publish)(
            "trees", f"1.{minor}.0", module("trees", text)
        )
    (project.folder / "tree.bin").write_bytes(b"\0" + pickle.dumps({"_trees_version": "1.1.0"}))
    project.write("import trees\npath = 'tree.bin'\ntrees.load(path)")
    report = project.solve("--yes")
    assert set(changes_tried(report)) == {"with trees downgraded from 1.5.0 to 1.1.0"}
    assert report["findings"][0]["summary"].startswith("tree.bin was saved by trees 1.1.0")


@pytest.mark.parametrize(
    "data",
    [
        b'{"name": "x", "trees_version": "1.2.3.dev0"}',
        pickle.dumps({"_trees_version": "1.2.3"}, 2),
        b"\x0e\0trees_version\0\0\0\x19\x01" + bytes(99) + b"\x05" + bytes(7) + b"1.2.3\0\0\0",
    ],
)
def test_the_version_is_found_in_json_a_pickle_and_hdf5(data):
    assert [(word, str(it)) for word, it in versions_recorded(data)] == [("trees", "1.2.3")]


def test_the_last_release_before_a_change_that_the_error_tells_of_comes_first(project):
    text = "def load(): raise RuntimeError('In Frame 2.6, we changed the default version.')"
    for version in ("1.0", "2.5", "2.6", "3.0"):
        project.publish(
            "frame", version, module("frame", text if version > "2.5" else "load = int")
        )
    project.install("frame", "2.9", module("frame", text))
    project.write("import frame\nframe.load()")
    assert set(changes_tried(project.solve("--yes"))) == {"with frame downgraded from 2.9 to 2.5"}


def test_a_sibling_that_has_the_module_takes_the_place_of_one_that_lacks_it(project):
    project.install("mmcv-lite", "2.1", module("mmcv"))
    project.publish("mmcv", "1.7", module("mmcv") | {"mmcv/runner.py": ""})
    project.write("import mmcv.runner")
    (action,) = project.solve("--yes")["findings"][0]["remedies"][0]["actions"]
    assert (action["packages"], action["remove"]) == (["mmcv==1.7"], ["mmcv-lite"])
    assert project.works()


@pytest.mark.parametrize(("good", "expected"), [("3.9", "4.0"), ("3.1", "3.9"), ("4.0", "4.4")])
def test_a_new_major_is_tried_at_its_start(good, expected):
    releases = [Version(f"{major}.{minor}") for major in (3, 4) for minor in range(10)]

    def newest(versions):
        return max(SpecifierSet(versions).filter(releases), default=None)

    assert above_a_good_one(newest, Version(good), Version("4.9")) == Version(expected)


def test_a_pin_in_condas_file_counts_for_a_package_that_is_installed(project):
    for minor in range(5):
        release = project.install if minor == 4 else project.publish
        release("trees", f"1.{minor}.0", module("trees", f"assert {minor} < 3"))
    project.write("dependencies:\n  - trees=1.1.0=py311_0\n", "environment.yml")
    project.write("import trees")
    assert changes_tried(project.solve("--yes", "--no-project")) == [
        "with trees downgraded from 1.4.0 to 1.1.0"
    ]


def test_a_less_old_release_is_tried_if_the_oldest_cannot_be_installed(project):
    for minor in range(9):
        text = f"def keys(): return ['weights', 'positions'][:{1 + (minor < 6)}]"
        release = project.install if minor == 8 else project.publish
        release("nets", f"4.{minor}", module("nets", text), requires=["gone"] * (minor < 2))
    project.write("import nets\nweights, positions = nets.keys()")
    assert installed_by(project.solve("--yes")) == {"nets==4.5"}


def test_a_suspect_stays_if_the_older_neighbour_is_enough(project):
    project.publish("arrays", "1.0", module("arrays", "abi = 1"))
    project.install("arrays", "2.0", module("arrays", "abi = 2"))
    old = "from arrays import abi\nassert abi == 1, 'arrays: size changed'"
    project.publish("arena", "0.25", module("arena", old))
    project.install("arena", "0.26", module("arena", "from arrays import abi\n1 / (abi - 2)"))
    project.write("import arena")
    assert installed_by(project.solve("--yes")) == {"arrays==1.0"}
