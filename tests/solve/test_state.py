"""Caches, locks, folders, limits and ports."""

import socket

import pytest

from tests.probes.conftest import stand_ins  # noqa: F401

pytestmark = pytest.mark.usefixtures("safe_isolation")

COMPILER = """
import json, os, time
def entry(name):
    folder = os.environ.get("JIT_CACHE_DIR") or os.path.expanduser("~/.cache/jit")
    os.makedirs(folder := os.path.join(folder, name), exist_ok=True)
    return folder
def load(name):
    if not os.path.exists(path := os.path.join(entry(name), "meta.json")):
        with open(path, "w") as file: file.write("{}")
    return json.load(open(path))
def build(name):
    while True:
        try: return os.open(os.path.join(entry(name), "lock"), os.O_CREAT | os.O_EXCL)
        except FileExistsError: time.sleep(0.05)
"""


@pytest.fixture
def cache(project):
    project.install("jit", "1.0", {"jit.py": COMPILER})
    (folder := project.home / ".cache/jit/a1").mkdir(parents=True)
    return folder


def test_only_the_damaged_file_of_a_cache_is_moved_and_a_soft_limit_is_raised(project, cache):
    (cache / "meta.json").write_text('{"na')
    (cache / "kernel.bin").write_text("sound")
    project.write("import jit\njit.load('a1')\nfiles = [open(__file__) for _ in range(300)]")
    project.command = ["bash", "-c", "ulimit -Sn 200; env/bin/python work.py"]
    report = project.solve("--yes")
    assert [it["cause"] for it in report["findings"]] == ["cache-unusable", "process-limit"]
    assert project.works()
    assert (cache / "kernel.bin").exists()


def test_the_users_own_damaged_file_stays(project):
    project.write("import json, os\nif os.path.exists('last.json'): json.load(open('last.json'))")
    project.write('{"epo', "last.json")
    assert project.solve("--yes")["outcome"] == "program-bug"


def test_whycudas_own_cache_is_no_suspect(project):
    (folder := project.home.with_name("state") / "whycuda/cache").mkdir(parents=True)
    (folder / "tables").write_text("{")
    project.write(f"import json\nfile = open({str(folder / 'tables')!r})\njson.load(file)")
    report = project.solve()
    assert (report["outcome"], "whycuda/cache" in report["progress"]) == ("program-bug", False)


def test_the_lock_of_a_killed_build_is_found(project, cache):
    lock = cache / "lock"
    lock.touch()
    project.write("import jit\njit.build('a1')")
    report = project.solve("--timeout", "1")
    assert (report["findings"][0]["subject"], report["findings"][0]["certainty"]) == (
        str(lock),
        "proven",
    )


def test_a_cache_that_cannot_be_made_moves_by_the_variable_that_is_read(project, cache):
    cache.rmdir()
    cache.parent.rmdir()
    cache.parent.touch()
    project.write("import jit\njit.load('a1')")
    finding = project.solve()["findings"][0]
    assert finding["certainty"] == "proven"
    assert finding["remedies"][0]["commands"][-1].startswith("export JIT_CACHE_DIR=")


def test_a_taken_port_is_named_with_its_variable(project):
    project.write("""
        import os, socket
        socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"])))
    """)
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.variables["MASTER_PORT"] = port = str(server.getsockname()[1])
        finding = project.solve()["findings"][0]
    assert finding["summary"].startswith(f"port {port}, from MASTER_PORT, is taken by process")
    assert finding["certainty"] == "proven"


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("-n 200", "[open(__file__) for _ in range(300)]"),
        ("-f 4000", "raise RuntimeError('file write failed')"),
        ("-s 600", "import os; os.kill(os.getpid(), 11)"),
    ],
)
def test_a_hard_limit_is_named_first_with_its_line(project, setting, code):
    project.write(code)
    script = project.write(f"ulimit {setting}\nenv/bin/python work.py\n", "job.sh")
    project.command = ["bash", "job.sh"]
    finding = project.solve("--yes")["findings"][0]
    assert (finding["cause"], finding["severity"]) == ("process-limit", "error")
    assert f"ulimit {setting}, set in {script}:1" in [it["text"] for it in finding["evidence"]]


def test_a_damaged_cache_is_named_where_no_trial_can_be_made(project, cache):
    (cache / "meta.json").write_text('{"na')
    project.write("import jit\njit.load('a1')")
    project.variables["WHYCUDA_ISOLATION"] = "none"
    report = project.solve()
    assert (report["trials"], report["findings"][0]["cause"]) == ([], "cache-unusable")


@pytest.mark.parametrize(
    ("folder", "is_moved"),
    [("word-kit-resources", True), ("words_data", False), ("test_data", False)],
)
def test_a_damaged_download_moves_only_from_the_packages_own_folder(project, folder, is_moved):
    text = "import os, zipfile\ndef load(path):\n if os.path.exists(path): zipfile.ZipFile(path)"
    text += "\nFOLDERS = 'word-kit-resources', 'test_data'"
    project.install("word-kit", "1.0", {"words.py": text})
    archive = project.write("PK", f"{folder}/corpus.zip")
    project.write(f"import words\nwords.load('{folder}/corpus.zip')")
    assert (project.solve("--yes")["status"] == 0, archive.exists()) == (is_moved, not is_moved)


def test_weights_that_are_only_a_pointer_are_named(project):
    pointer = project.write("version https://git-lfs.example/spec/v1\n", "model/weights.pkl")
    project.write("import pickle\npickle.load(open('model/weights.pkl', 'rb'))")
    report = project.solve()
    assert (report["outcome"], report["findings"][0]["subject"]) == ("unsolved", str(pointer))


def test_more_processes_than_gpus_are_named_with_no_search(project, stand_ins):  # noqa: F811
    project.write("raise RuntimeError('NCCL error: Duplicate GPU detected : rank 0 and rank 1')")
    project.variables |= {"LOCAL_WORLD_SIZE": "2", "NCCL_SOCKET_IFNAME": "lo"}
    project.variables["LD_LIBRARY_PATH"] = str(stand_ins / "driver")
    report = project.solve("--yes")
    assert report["findings"][0]["summary"].endswith("one for each GPU, and has only 1 GPU")
    assert all(trial["is_control"] for trial in report["trials"])


HUB = """
import os
CACHE = os.environ.get("HUB_CACHE") or os.path.expanduser("~/.cache/hub")
def load(name):
    if os.path.isdir(os.path.join(CACHE, "models--" + name.replace("/", "--"))):
        return
    if os.environ.get("HUB_OFFLINE"):
        raise OSError(f"{name} is not cached, and we are in offline mode")
    raise OSError(f"cannot fetch {name}: Network is unreachable")
"""


@pytest.fixture
def offline(project):
    project.install("hub", "1.0", {"hub.py": HUB})
    project.publish("hub", "2.0", {"hub.py": HUB})
    project.variables["HUB_OFFLINE"] = "1"
    project.write("import hub\nhub.load('lab/tagger')")
    project.write("{}", "other/models--lab--tagger-large/config.json")
    return project


def test_a_download_that_lies_in_another_cache(offline):
    offline.write("{}", "saved/models--lab--tagger/config.json")
    [finding] = offline.solve_and_undo()["findings"]
    assert finding["remedies"][0]["commands"] == [f"export HUB_CACHE='{offline.folder}/saved'"]


def test_the_lack_of_a_network_is_blamed_on_no_release_and_no_variable(offline):
    report = offline.solve("--yes")
    assert report["outcome"] == "unsolved"
    assert not any("hub " in trial["change"] for trial in report["trials"])
    assert not any("makes the command fail" in it["summary"] for it in report["findings"])
