"""The error that ends the program is only the echo of one that was caught."""

import pytest

from tests.solve.test_packages import changes_tried, installed_by, module

pytestmark = pytest.mark.usefixtures("safe_isolation")

# As a data loader does, it words every error of its worker alike.
LOADER = """
import multiprocessing, traceback
def _work(load, answers):
    try:
        answers.put(load())
    except Exception:
        answers.put(traceback.format_exc())
def fetch(load):
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    context.Process(target=_work, args=(load, answers)).start()
    if text := answers.get():
        raise RuntimeError(f"Caught an error in a worker. {' ' * 200}Original {text}")
"""


def lose_a_name(project, name):
    project.publish(name, "1.0", module(name, "smooth = 1"))
    project.install(name, "2.0", module(name))


def test_two_faults_in_a_worker_are_told_apart_and_placed_in_the_users_lines(project):
    lose_a_name(project, "pictures")
    lose_a_name(project, "arrays")
    project.install("loader", "1.0", module("loader", LOADER))
    project.write("""
        import arrays, loader, pictures
        def load():
            pictures.smooth
            arrays.smooth
        loader.fetch(load)
    """)
    report = project.solve("--yes")
    assert "at work.py:3: AttributeError: module 'pictures'" in report["progress"]
    assert installed_by(report) == {"pictures==1.0", "arrays==1.0"}
    assert project.works()


@pytest.mark.parametrize(
    "text",
    [
        "try: from kernels import run\nexcept ImportError: run = None\ndef go(): run()",
        "try:\n from kernels import run\n FAST = True\nexcept ImportError: FAST = False\n"
        "def go():\n if not FAST:\n  raise ValueError('too slow')",
    ],
    ids=["none", "flag"],
)
def test_an_import_that_failed_quietly_is_run_alone_and_mended(project, text):
    lose_a_name(project, "arrays")
    project.install("kernels", "1.0", module("kernels", "from arrays import smooth\nrun = int"))
    project.install("model", "1.0", module("model", text))
    project.write("import model\nmodel.go()")
    report = project.solve("--yes")
    assert report["findings"][0]["summary"].startswith("kernels 1.0 uses `arrays.smooth`")
    assert installed_by(report) == {"arrays==1.0"}


def test_an_import_that_nothing_mends_is_named_and_not_called_a_bug(project):
    project.write("try: import secret_sauce\nexcept ImportError: pass\nsecret_sauce.stir()")
    report = project.solve("--yes")
    assert report["outcome"] == "unsolved"
    assert "No module named 'secret_sauce'" in report["findings"][0]["summary"]


def test_a_bug_beside_an_import_with_a_fallback_is_still_a_bug(project):
    project.publish("ujson", "1.0", module("ujson", "def loads(text): pass"))
    project.write("try: import ujson as json\nexcept ImportError: import json\njson.loads(None)")
    report = project.solve("--yes")
    assert (report["outcome"], changes_tried(report)) == ("program-bug", [])


def test_errors_that_a_loop_prints_and_skips_are_followed(project):
    project.publish("einops", "1.0", module("einops"))
    project.write("""
        rows = []
        try:
            import einops
            rows.append(1)
        except Exception as error:
            print("skipping:", error)
        rows[0]
    """)
    assert installed_by(project.solve("--yes")) == {"einops==1.0"}


def test_the_error_of_a_thread_that_died_is_followed(project):
    lose_a_name(project, "pictures")
    project.write("""
        import pictures, threading
        rows = []
        thread = threading.Thread(target=lambda: rows.append(pictures.smooth))
        thread.start()
        thread.join()
        rows[0]
    """)
    assert installed_by(project.solve("--yes")) == {"pictures==1.0"}
