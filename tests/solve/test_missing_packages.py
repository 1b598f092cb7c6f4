"""Which release, and which build, is chosen for a package that is not there at all."""

import os

import pytest
from packaging.version import Version

from tests.solve.test_packages import changes_tried, installed_by, module
from tests.solve.test_releases import make_large
from whycuda.knowledge.builds import Needs, published
from whycuda.repair.packages.installers import find_user_tool

pytestmark = pytest.mark.usefixtures("safe_isolation")


def serve_with_dates(project, days):
    """Put the wheelhouse into an index that tells when each release came out, as PyPI does."""
    index = project.home / "index"
    for wheel in project.wheelhouse.glob("*.whl"):
        name, version, *_ = wheel.name.split("-")
        (index / name).mkdir(parents=True, exist_ok=True)
        with open(index / name / "index.html", "a") as page:
            time = f"{days[name, version]}T12:00:00Z"
            page.write(f'<a href="{wheel.as_uri()}" data-upload-time="{time}">{wheel.name}</a>\n')
    (project.home / "uv.toml").write_text(f"index-url = {index.as_uri()!r}\n")
    project.variables["UV_CONFIG_FILE"] = str(project.home / "uv.toml")


@pytest.mark.parametrize(("needed", "chosen"), [("frame==2.0", "0.8"), ("frame", "0.9")])
def test_it_is_of_its_importers_time_if_that_fits_one_framework(project, needed, chosen):
    project.install("frame", "2.0", module("frame"))
    make_large(project, "frame-2.0")
    asked = [needed, "codec; extra == 'media'"]
    project.install("audio", "2.0", module("audio", "import codec"), requires=asked)
    days = {("frame", "2.0"): "2021-03-01", ("audio", "2.0"): "2021-03-01"}
    for version, day in {"0.7": "2020-12-01", "0.8": "2021-03-08", "0.9": "2021-06-01"}.items():
        project.publish("codec", version, module("codec"))
        days["codec", version] = day
    serve_with_dates(project, days)
    project.write("import audio")
    assert installed_by(project.solve("--yes")) == {f"codec=={chosen}"}


def test_a_framework_comes_in_the_newest_build_that_suits_the_libraries_here(project):
    cublas = "nvidia-cublas-cu12"
    project.install(cublas, "12.4", {"nvidia/cublas/__init__.py": ""})
    project.publish(cublas, "12.9", {"nvidia/cublas/__init__.py": ""})
    project.install("frame", "1.0", module("frame"), requires=[f"{cublas}==12.4"])
    *_, older, newest = sorted({it.version for it in published("cupy", Needs())}, key=Version)
    project.publish("cupy-cuda13x", newest, module("cupy"))
    project.publish("cupy-cuda12x", newest, module("cupy"), requires=[f"{cublas}>=12.9"])
    project.publish("cupy-cuda12x", older, module("cupy"), requires=[cublas])
    project.write("import cupy")
    report = project.solve("--yes", "--gpu", "A100", "--driver", "580.65")
    assert installed_by(report) == {f"cupy-cuda12x=={older}"}


def test_it_is_of_the_time_of_an_installed_package_that_its_newest_trips_over(project):
    project.install("arrays", "1.0", module("arrays"))
    project.publish("arrays", "2.0", module("arrays", "new = 1"))
    project.publish("pyarrow", "1.0", module("pyarrow", "import arrays"))
    project.publish("pyarrow", "2.0", module("pyarrow", "from arrays import new"))
    years = {"1.0": "2020-01-01", "2.0": "2022-01-01"}
    serve_with_dates(project, {(it, v): years[v] for it in ("arrays", "pyarrow") for v in years})
    project.write("import pyarrow")
    assert installed_by(project.solve("--yes")) == {"pyarrow==1.0"}


def test_packages_that_a_message_names_together_are_tried_together_first(project):
    text = "def show():\n try: import bars, hues\n except ImportError: pass\n else: return\n"
    text += " raise ImportError('You must install bars and hues to see it')"
    asked = [f"{it}; extra == 'all'" for it in ("bars", "hues")]
    project.install("agent", "1.0", module("agent", text), requires=asked)
    for name in ("bars", "hues"):
        project.publish(name, "1.0", module(name))
    project.write("import agent\nagent.show()")
    report = project.solve("--yes")
    assert changes_tried(report)[0] == "with bars 1.0 installed and hues 1.0 installed"
    assert installed_by(report) == {"bars==1.0", "hues==1.0"}


def test_a_pip_that_refuses_is_changed_and_its_job_is_not_done_for_it(project):
    if not (uv := find_user_tool("uv")):
        pytest.skip("needs uv")
    project.variables["PATH"] += os.pathsep + os.path.dirname(uv)
    refusal = "print('Please use pip<24.1 if you need it.\\nERROR: no quant==1.0'); exit(1)"
    project.publish("pip", "24.0", module("pip") | {"pip/__main__.py": ""})
    project.install("pip", "24.3", module("pip") | {"pip/__main__.py": refusal})
    project.publish("quant", "1.0", module("quant"))
    project.write("quant==1.0", "requirements.txt")
    project.command = [str(project.env.python), "-m", "pip", "install", "-r", "requirements.txt"]
    assert changes_tried(project.solve("--yes")) == ["with pip downgraded from 24.3 to 24.0"]
