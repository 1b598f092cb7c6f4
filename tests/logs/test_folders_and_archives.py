"""Folders and archives of logs, and Zstandard."""

import gzip
import importlib
import io
import os
import sys
import tarfile
import zipfile

import pytest

from tests.portable import needs_linux
from whycuda import explain
from whycuda.logs.files import unpacking
from whycuda.logs.files.names import is_log_path
from whycuda.model.base import WhycudaError

ERROR = b"start\nRuntimeError: CUDA error: invalid device ordinal\n"
NAMES_AN_ERROR = b"raise AssertionError('Torch not compiled with CUDA enabled')\n"
FILES = {
    "rank10.log": ERROR,
    "rank2.log.gz": gzip.compress(ERROR),
    "setup/1_Set up job.txt": b"all is well\n",
    "train.py": NAMES_AN_ERROR,
    "README.txt": NAMES_AN_ERROR,
    ".git/logs/old.log": NAMES_AN_ERROR,
    "a.out": b"\x7fELF" + bytes(99),
}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in reversed(files.items()):
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zstd(content):
    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return importlib.import_module(module).compress(content)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def assert_read_as_one_failure(report):
    (finding,) = report.findings
    assert (finding.cause, report.errors) == ("gpu-hidden", (finding,))
    assert finding.evidence[0].label.endswith("rank2.log.gz:2")
    assert finding.evidence[1].text.endswith("rank10.log:2")
    assert [it.why.partition(",")[0] for it in report.unchecked] == ["it is binary data"]


def test_a_folder_gives_its_logs_and_not_its_code_or_environments(tmp_path):
    write(tmp_path, {**FILES, "env/pyvenv.cfg": b"", "env/build.log": NAMES_AN_ERROR})
    assert_read_as_one_failure(explain(tmp_path))


@pytest.mark.parametrize(
    "pack",
    [
        zipped,
        tarred,
        lambda files: gzip.compress(zipped(files)),
        lambda files: gzip.compress(tarred(files)),
        lambda files: zstd(tarred(files)),
        lambda files: zipped({"artifact.zip": zipped(files)}),
    ],
)
def test_an_archive_gives_its_logs(pack, tmp_path):
    write(tmp_path, {"logs": pack(FILES)})
    assert_read_as_one_failure(explain(tmp_path / "logs"))


def test_the_only_file_of_a_zip_may_have_any_name(first):
    assert first(zipped({"issue.md": ERROR})).lines == (2,)


def test_zstandard_in_several_frames_or_cut_short(first):
    assert first(zstd(b"one\n") + zstd(ERROR)).lines == (3,)
    assert first(zstd(ERROR) + zstd(b"more\n")[:-3]).lines == (2,)


@needs_linux
def test_a_pipe_or_a_link_loop_in_a_folder_is_left_alone(first, tmp_path):
    write(tmp_path, {"train.log": ERROR})
    os.mkfifo(tmp_path / "pipe.log")
    os.symlink(tmp_path, tmp_path / "again")
    assert first(tmp_path).evidence[0].label == "line 2"


def test_a_damaged_member_does_not_hide_the_others():
    packed = zipped({"a.log": b"fine", "b.log": ERROR}, zipfile.ZIP_STORED)
    report = explain(packed.replace(b"fine", b"torn"))
    assert report.errors[0].cause == "gpu-hidden"
    assert "damaged" in report.unchecked[0].why


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (zipped({}), "holds no log"),
        (zipped({"a.py": ERROR, "b.py": ERROR}), "holds no log"),
        (zipped({"a.log": b"\x7fELF"}), "holds no log .*binary data"),
        (zipped(FILES)[:80], "damaged archive"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 30, "damaged compressed file"),
    ],
    ids=range(5),
)
def test_an_archive_without_a_log_is_refused(content, complaint):
    with pytest.raises(WhycudaError, match=complaint):
        explain(content)


def test_a_folder_without_a_log_is_refused(tmp_path):
    write(tmp_path, {"train.py": NAMES_AN_ERROR})
    with pytest.raises(WhycudaError, match="holds no log"):
        explain(tmp_path)


def test_the_limit_on_unpacking_is_for_the_whole_archive(monkeypatch):
    monkeypatch.setattr(unpacking, "_ALWAYS_UNPACKED", 50_000)
    monkeypatch.setattr(unpacking, "_TIGHTEST_PACKING", 10)
    with pytest.raises(WhycudaError, match="unpacks to over 10 times"):
        explain(zipped({f"{number}.log": b"\n" * 20_000 for number in range(3)}))


@pytest.mark.parametrize(
    "name",
    ["slurm-41.out", "job.o4711", "train.log.2.gz", "stderr", "syslog.1", "app-logs.csv", "log_3"],
)
def test_a_log_is_known_by_its_name(name):
    assert is_log_path(name)


@pytest.mark.parametrize(
    "name", ["logging.py", "logo.svg", "train.csv", "requirements-gpu.txt", "README_zh.txt"]
)
def test_other_files_are_not_logs(name):
    assert not is_log_path(name)
