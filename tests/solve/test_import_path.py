"""Copies that hide each other, and a project that is not on the import path."""

import zipfile

import pytest

pytestmark = pytest.mark.usefixtures("safe_isolation")


def summaries(report):
    return [finding["summary"] for finding in report["findings"]]


def test_only_the_hiding_package_of_a_shared_folder_is_passed_over(project):
    project.install("arrays", "2.0", {"arrays/__init__.py": "def stack(): pass"})
    shared = project.home / "shared"
    for name in ("arrays", "plots"):
        zipfile.ZipFile(project.publish(name, "1.0", {f"{name}/__init__.py": ""})).extractall(
            shared
        )
    project.variables["PYTHONPATH"] = str(shared)
    own = project.write("", "random.py")
    project.write("import plots\nfrom arrays import stack\nimport tempfile")
    report = project.solve_and_undo()
    assert summaries(report) == [
        f"arrays 1.0 in {shared}, on PYTHONPATH, hides the installed arrays 2.0",
        f"your {own} hides Python's own module random",
    ]
    assert "PYTHONPATH" not in str(report["findings"][0]["remedies"])  # `plots` is only there


def test_a_projects_own_environment_that_has_the_module_is_named(project):
    project.write("", ".venv/lib/python3.11/site-packages/arrays/__init__.py")
    project.write("import arrays")
    idle = project.folder / ".venv"
    first = summaries(project.solve("--offline"))[0]
    assert first == f"arrays is installed in {idle}, and the command ran another Python"


def test_an_installed_package_gives_way_only_to_the_project_that_it_hides(project):
    project.install("datasets", "3.0", {"datasets/__init__.py": "hub = 1"})
    project.write("", "datasets/coco.py")
    project.write("import datasets.coco", "tools/train.py")
    project.write("import datasets.coco")
    report = project.solve("--yes")
    assert summaries(report)[0].endswith(f"hides your own {project.folder / 'datasets'}")
    assert project.works()
    assert project.env.output("import datasets; print(datasets.hub)") == "1"


def test_the_project_is_put_on_the_path_of_a_script_in_its_subfolder(project):
    project.write("", "detector/models.py")
    project.write("import detector.models", "tools/train.py")
    project.command[1] = "tools/train.py"
    report = project.solve()
    (command,) = report["findings"][0]["remedies"][0]["commands"]
    assert command.startswith(f"export PYTHONPATH='{project.folder}'")


def test_a_bug_in_a_checkout_is_not_mended_by_the_installed_copy(project):
    project.install("mine", "1.0", {"mine/__init__.py": "def go(): pass"})
    project.write("def go(): 1 / 0", "mine/__init__.py")
    project.write("import mine\nmine.go()")
    assert project.solve("--yes")["outcome"] == "program-bug"


def test_a_relative_entry_of_pythonpath_counts_like_a_full_one(project):
    project.write("", "old/helpers.py")
    project.write("", "old/plots.py")
    project.write("def load(): pass", "new/helpers.py")
    project.write("import plots\nfrom helpers import load")
    project.variables["PYTHONPATH"] = "old/:new"
    assert "hides your own" in summaries(project.solve())[0]


def test_the_release_behind_a_hidden_one_is_what_later_changes_start_from(project):
    check = "import arrays\nif arrays.major < 3: raise ImportError('plots needs arrays>=3')"
    project.install("plots", "1.0", {"plots.py": check})
    project.install("arrays", "2.0", {"arrays.py": "major = 2"})
    project.publish("arrays", "3.0", {"arrays.py": "major = 3"})
    shared = project.home / "shared"
    with zipfile.ZipFile(project.publish("arrays", "4.0", {"arrays.py": "1 / 0"})) as wheel:
        wheel.extractall(shared)
    (project.wheelhouse / "arrays-4.0-py3-none-any.whl").unlink()
    project.variables["PYTHONPATH"] = str(shared)
    (shared / "lone.py").touch()  # so that the whole folder cannot be dropped
    project.write("import lone, arrays\nimport plots")
    assert "plots 1.0 needs arrays>=3, but arrays 2.0 is installed" in summaries(
        project.solve("--yes")
    )
