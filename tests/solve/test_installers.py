"""Commands that install or build: what their trials may reach, and how their failures compare."""

import base64
import http.server
import threading
from functools import partial

import pytest

from tests.solve import isolated
from whycuda.host.shell.installer_words import changes_packages, installer_in
from whycuda.repair.packages.installers import find_user_tool

_SECRET = "Basic " + base64.b64encode(b"ann:s3cret").decode()
_FETCH = """
import sys, urllib.request
try: print(urllib.request.urlopen(sys.argv[-1]).status)
except OSError: print("refused")
"""


class _Index(http.server.SimpleHTTPRequestHandler):
    """Serves a folder, also as a proxy would, and notes each request."""

    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Proxy-Authorization"]))
        if "private" in self.path and self.headers["Authorization"] != _SECRET:
            return self.send_error(401)
        self.path = "/" + self.path.rpartition("/")[2]
        return super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path):
    (folder := tmp_path / "served").mkdir()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(_Index, directory=folder)) as it:
        it.asked, it.folder, it.address = [], folder, f"127.0.0.1:{it.server_port}"
        threading.Thread(target=it.serve_forever, args=[0.01], daemon=True).start()
        yield it
        it.shutdown()


@pytest.fixture(params=isolated.SAFE_LEVELS)
def trials(request, tmp_path, monkeypatch):
    monkeypatch.setenv("WHYCUDA_ISOLATION", request.param)
    made = isolated.Project(tmp_path).create()
    if not made.isolate(request.param):
        pytest.skip(f"this machine does not allow the level {request.param}")
    for name in ("pip", "work.py"):
        (made.work / name).write_text(_FETCH)
    return made


@pytest.mark.parametrize(
    ("words", "installer"),
    [
        ("/env/bin/python3.11 -I -m pip install -e .", "pip"),
        ("python /env/bin/pip3 wheel x", "pip"),
        ("python /site/pip/__pip-runner__.py install x", "pip"),
        ("/bin/uv --quiet sync", "uv"),
        ("uv publish", None),
        ("python work.py pip install", None),
        ("bash -c pip install", None),
    ],
)
def test_an_installer_is_known_by_its_words(words, installer):
    assert installer_in(words.split()) == installer


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        (["sudo", "/env/bin/pip3", "-q", "uninstall", "x"], True),
        (["sh", "-c", "cd ops;python setup.py develop"], True),
        (["uv", "run", "train.py", "update"], False),
        (["python", "work.py", "install"], False),
    ],
)
def test_a_change_of_packages_is_known_by_its_words(words, changes):
    assert changes_packages(words) == changes


def test_only_an_installer_gets_out_of_a_trial_and_only_when_agreed(trials, index):
    url = f"http://{index.address}/"
    script = f"python pip install {url}a/; python work.py install {url}b/"
    assert trials.run("sh", "-c", script).output.split() == ["refused", "refused"]
    trials.isolation.serves_installers = True
    trace = trials.run("sh", "-c", script)
    assert trace.output.split() == ["200", "refused"]
    assert index.asked == [("/a/", None)]
    assert not any("http_proxy" in it.environ for it in trace.processes)


def test_an_installer_keeps_to_the_users_proxy(trials, index):
    trials.isolation.serves_installers = True
    trials.variables["http_proxy"] = f"http://ann:s3cret@{index.address}"
    url = f"http://{index.address}/a/"
    trials.run("python", "pip", "install", url)
    trials.variables["no_proxy"] = "127.0.0.1"
    trials.run("python", "pip", "install", url)
    assert index.asked == [(url, _SECRET), ("/a/", None)]


@pytest.mark.usefixtures("safe_isolation")
def test_a_build_gets_the_package_that_isolation_hides_and_posts_only_once(project, index):
    if not (uv := find_user_tool("uv")):
        pytest.skip("needs uv")
    project.install("frame", "1.0", {"frame.py": ""})
    wheel = project.publish("ops", "1.0", {"ops.py": ""})
    helper = project.publish("helper", "1.0", {"helper.py": ""})
    helper.rename(index.folder / helper.name)
    table = "[build-system]\nrequires = ['helper']\nbuild-backend = 'made'\nbackend-path = ['.']"
    project.write(table, "ops/pyproject.toml")
    backend = f"""
        import contextlib, shutil, urllib.request
        with contextlib.suppress(OSError):
            urllib.request.urlopen("http://{index.address}/post")
        import frame
        def build_wheel(folder, *_, **__):
            shutil.copy({str(wheel)!r}, folder)
            return {wheel.name!r}
    """
    project.write(backend, "ops/made.py")
    project.variables["UV_FIND_LINKS"] = f"http://ann:s3cret@{index.address}/private/"
    project.command = [uv, "pip", "install", "--no-cache", "--python", "env", "./ops"]
    report = project.solve("--yes")
    assert report["outcome"] == "found", report["progress"]
    assert [path for path, _ in index.asked].count("/post") == 1
    assert not (project.env.site / "ops.py").exists()
    finding = report["findings"][0]
    assert "`frame`, which uv's build isolation hides" in finding["summary"]
    assert "UV_NO_BUILD_ISOLATION=1" in finding["remedies"][0]["commands"][0]


@pytest.mark.usefixtures("safe_isolation")
@pytest.mark.parametrize("complaint", ["k.cu(3): error: no such type", "the tool cannot go on"])
def test_a_build_that_resumes_in_other_words_is_still_solved(project, complaint):
    project.variables["CUDA_FLAGS"] = "wrong"
    project.write(f"""
        import os
        step = "linking" if os.path.exists("k.o") else "compiling"
        open("k.o", "w").close()
        if "CUDA_FLAGS" in os.environ:
            raise RuntimeError(f"Error building: {{step}}\\n{complaint}")
    """)
    report = project.solve()
    assert report["findings"][0]["subject"] == "CUDA_FLAGS", report["progress"]
    is_a_compilers = "error:" in complaint
    assert (report["trials"][0]["verdict"] == "same") == is_a_compilers
    assert (f"at work.py:5: {complaint}" in report["progress"]) == is_a_compilers
