import json
import mmap
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.portable import ON_WINDOWS, needs_linux
from tests.repair.environments import whycuda
from tests.repair.trees import contents, twin_of, write
from whycuda.model.base import WhycudaError
from whycuda.repair.disk.changes import MakeLink, PlaceFile, Remove, StepError, WriteFile
from whycuda.repair.engine.transaction import open_transaction
from whycuda.repair.history.listing import interrupted_repairs, past_repairs
from whycuda.repair.history.undo import prune, undo


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "target"
    write(root / "lib/libx.so.1.0", "old", 0o750)
    link = Path.hardlink_to if ON_WINDOWS else Path.symlink_to
    link(root / "lib/libx.so.1", root / "lib/libx.so.1.0" if ON_WINDOWS else "libx.so.1.0")
    write(root / "cache/deep/entry", "cached")
    return root


def repair(root, *changes):
    with open_transaction(str(root), "fix") as transaction:
        transaction.apply("a step", changes)
    return transaction.id


@needs_linux
def test_undo_restores_bytes_modes_and_links_and_twins_never_change(root):
    twin, before = twin_of(root), contents(root)
    repair(
        root,
        WriteFile(f"{root}/lib/libx.so.1.0", b"new"),
        MakeLink(f"{root}/lib/libx.so.1", "elsewhere"),
        WriteFile(f"{root}/new/folder/file", b""),
        Remove(f"{root}/cache"),
    )
    assert (root / "lib/libx.so.1.0").read_text() == "new"
    assert (root / "lib/libx.so.1.0").stat().st_mode & 0o777 == 0o750
    assert not (root / "cache").exists()
    assert contents(twin) == before
    undo(None, print)
    assert contents(root) == contents(twin) == before
    assert (root / "lib/libx.so.1.0").samefile(twin / "lib/libx.so.1.0")


@needs_linux
def test_nothing_is_written_through_a_link_to_a_shared_file_or_folder(root, tmp_path):
    shared = write(tmp_path / "store/package/file", "shared").parent
    write(shared / "other", "shared too")
    (root / "package").symlink_to(shared)
    (root / "file").symlink_to(shared / "other")
    before = contents(tmp_path / "store"), contents(root)
    repair(root, WriteFile(f"{root}/package/file", b"ours"), WriteFile(f"{root}/file", b"ours"))
    assert (root / "package/file").read_text() == (root / "file").read_text() == "ours"
    assert (root / "package/other").read_text() == "shared too"
    assert contents(tmp_path / "store") == before[0]
    undo(None, print)
    assert contents(root) == before[1]


@needs_linux
def test_a_file_name_that_is_not_utf8_survives_the_journal(root):
    path = write(root / os.fsdecode(b"caf\xe9"), "x")
    repair(root, Remove(str(path)))
    undo(None, print)
    assert path.read_text() == "x"


@needs_linux
def test_backups_stay_on_the_file_system_of_what_they_back_up(root):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == root.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        write(Path(other, "cache/entry"), "far away")
        before = contents(other)
        repair(root, Remove(f"{other}/cache"))
        assert [path.read_text() for path in Path(other).rglob("*.old") if path.is_file()] == [
            "far away"
        ]
        undo(None, print)
        assert contents(other) == before


def test_an_error_in_the_block_takes_back_every_step(root):
    before = contents(root)
    with pytest.raises(KeyboardInterrupt), open_transaction(str(root), "fix") as transaction:
        transaction.apply("one", [WriteFile(f"{root}/lib/libx.so.1.0", b"1")])
        transaction.apply("two", [WriteFile(f"{root}/lib/libx.so.1.0", b"2")])
        raise KeyboardInterrupt
    assert contents(root) == before
    assert past_repairs() == ()


@needs_linux
def test_a_write_that_the_kernel_cuts_short_changes_nothing(root, tmp_path):
    import resource

    big, before = write(tmp_path / "big", b"x" * 100_000), contents(root)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(StepError, match="too large"):
            repair(root, Remove(f"{root}/cache"), PlaceFile(f"{root}/lib/libx.so.1.0", str(big)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(root) == before


@pytest.mark.parametrize(
    "meddle",
    [
        lambda path: write(path, "edited"),
        lambda path: path.chmod(0o400),
        lambda path: path.unlink(),
    ],
)
def test_undo_stops_at_a_file_that_has_changed_and_names_it(root, meddle):
    repair(root, Remove(f"{root}/cache"), WriteFile(f"{root}/lib/libx.so.1.0", b"new"))
    meddle(root / "lib/libx.so.1.0")
    meddled, changed = contents(root), contents(root / "lib")
    with pytest.raises(WhycudaError, match=r"have changed since: \S+.lib.libx\.so\.1\.0"):
        undo(None, print)
    assert contents(root) == meddled
    undo(None, print, partly=True)
    assert contents(root / "lib") == changed
    assert (root / "cache/deep/entry").read_text() == "cached"
    assert next(root.glob(".whycuda/*/kept/lib/libx.so.1.0")).read_text() == "old"


def test_undo_goes_on_past_a_file_that_is_back_or_was_shared_since(root):
    before = contents(root)
    library = root / "lib/libx.so.1.0"
    repair(
        root, Remove(f"{root}/cache"), WriteFile(str(library), b"new"), WriteFile(f"{root}/a", b"")
    )
    write(library, "old", 0o750)
    (root / "a").chmod(0o666)
    assert undo(None, print).notes == (f"already as before the repair: {library}",)
    assert contents(root) == before


def test_undo_drops_a_cache_that_was_filled_again_and_bytecode_of_new_modules(root):
    before = contents(root)
    repair(root, Remove(f"{root}/cache", regenerated=True), WriteFile(f"{root}/p/m.py", b"x = 1"))
    write(root / "cache/fresh", "regenerated")
    subprocess.run([sys.executable, "-m", "compileall", "-q", root / "p"], check=True)
    undo(None, print)
    assert contents(root) == before


def test_a_named_repair_is_undone_unless_a_later_one_built_on_it(root):
    first = repair(root, WriteFile(f"{root}/a", b"1"))
    second = repair(root, WriteFile(f"{root}/b", b"1"))
    third = repair(root, WriteFile(f"{root}/b", b"2"))
    with pytest.raises(WhycudaError, match=f"changed again by repair {third}"):
        undo(second, print)
    undo(first, print)
    assert not (root / "a").exists()
    with pytest.raises(WhycudaError, match="already been undone"):
        undo(first, print)
    assert [undo(None, print).id, undo(None, print).id] == [third, second]
    with pytest.raises(WhycudaError, match="no repair to undo"):
        undo(None, print)


def test_undo_refuses_when_the_backups_are_gone(root):
    repair(root, WriteFile(f"{root}/lib/libx.so.1.0", b"new"))
    next((root / ".whycuda").rglob("*.old")).unlink()
    with pytest.raises(WhycudaError, match="backups are gone"):
        undo(None, print)
    assert (root / "lib/libx.so.1.0").read_text() == "new"


def test_a_moved_target_is_undone_once_it_is_back(root, tmp_path):
    before = contents(root)
    repair(root, Remove(f"{root}/lib"))
    root.rename(tmp_path / "moved")
    with pytest.raises(WhycudaError, match="name its new place"):
        undo(None, print)
    (tmp_path / "moved").rename(root)
    undo(None, print)
    assert contents(root) == before


@needs_linux
def test_a_journal_that_cannot_be_listed_is_a_plain_error(tmp_path):
    (tmp_path / "state").symlink_to("state")  # a loop, since root may read any folder
    with pytest.raises(WhycudaError, match="the journal cannot be read"):
        past_repairs()


@needs_linux
def test_new_files_serve_the_folders_users_under_sudo_and_a_strict_umask(root):
    owner = 12345 if os.getuid() == 0 else os.getuid()
    os.chown(root / "lib", owner, -1)
    (root / "lib").chmod(0o750)
    usual = os.umask(0o077)
    try:
        repair(root, WriteFile(f"{root}/lib/new/pin", b""))
    finally:
        os.umask(usual)
    made = [(root / "lib" / name).stat() for name in ("new", "new/pin")]
    assert [(each.st_uid, each.st_mode & 0o777) for each in made] == [
        (owner, 0o750),
        (owner, 0o640),
    ]


@needs_linux
def test_a_mapped_file_is_not_replaced_but_its_twin_is(root):
    twin = twin_of(root)
    code = (
        "import mmap, sys; file = open(sys.argv[1]); "
        f"m = mmap.mmap(file.fileno(), 0, access={mmap.ACCESS_READ}); print(flush=True); input()"
    )
    command = [sys.executable, "-c", code, root / "lib/libx.so.1.0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        with pytest.raises(StepError, match=f"in use by process {job.pid}"):
            repair(root, Remove(f"{root}/lib"))
        repair(twin, Remove(f"{twin}/lib"))
        job.communicate(b"\n")
    assert (root / "lib/libx.so.1").read_text() == "old"


def test_a_second_repair_waits_its_turn_and_recovers_nothing_of_a_running_one(root, monkeypatch):
    monkeypatch.setattr("whycuda.repair.engine.locks.locked.__wrapped__.__defaults__", (0.05,))
    with open_transaction(str(root), "fix") as transaction:
        transaction.apply("first", [WriteFile(f"{root}/a", b"1")])
        with pytest.raises(WhycudaError, match="another whycuda is changing"):
            repair(root, WriteFile(f"{root}/a", b"2"))
        with pytest.raises(WhycudaError, match="another whycuda is changing"):
            undo(None, print)
        assert interrupted_repairs() == ()
        assert [past.state for past in past_repairs()] == ["running"]
    assert (root / "a").read_text() == "1"


def test_two_users_are_kept_apart(root, tmp_path, monkeypatch):
    with open_transaction(str(root), "fix"), monkeypatch.context() as other_user:
        other_user.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
        with pytest.raises(WhycudaError, match="another whycuda is changing"):
            repair(root, WriteFile(f"{root}/a", b"2"))


def test_pruning_frees_the_backups_and_keeps_the_repair(root):
    repair_id = repair(root, WriteFile(f"{root}/lib/libx.so.1.0", b"new"))
    repaired = contents(root, backups=False)
    assert [past.id for past in prune(None)] == [repair_id]
    assert contents(root) == repaired
    assert past_repairs() == ()


def test_the_commands(root, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(root / "home"))  # or else paths would start with `~`
    assert whycuda("history").stdout == "No repairs have been made.\n"
    write(root / "big", b"x" * 2_000_000)
    repair_id = repair(root, Remove(f"{root}/big"))
    assert f"fix  applied  2.0 MB  {root}\n    a step" in whycuda("history").stdout
    assert (
        whycuda("undo", "--yes").stdout
        == f"Took back repair {repair_id} of {root}, which was to:\n    a step\n"
    )
    (listed,) = json.loads(whycuda("history", "--json").stdout)["repairs"]
    assert (listed["id"], listed["state"], listed["backup_bytes"]) == (repair_id, "undone", 0)
    wrong = whycuda("undo", "../x")
    assert (wrong.returncode, wrong.stderr.count("\n")) == (2, 1)
    assert repair_id in whycuda("history", "--prune", repair_id).stdout
