import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.libraries import build, make_32_bit, make_foreign, needs_compiler, truncate
from tests.repair.cudnn import cudnn_7, cudnn_9, header
from tests.repair.environments import make_wheel, whycuda
from tests.repair.trees import contents, twin_of, write
from whycuda.features.swap.swapping import swap_cudnn
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf
from whycuda.repair.disk import environment
from whycuda.repair.history.listing import interrupted_repairs
from whycuda.repair.history.undo import undo

pytestmark = needs_compiler


@pytest.fixture
def toolkit(tmp_path):
    root = tmp_path / "a toolkit"
    cudnn_7(root / "lib64", "7.5.0")
    write(root / "lib64/libcudart.so.10.2", "")
    write(root / "include/cudnn.h", header("7.5.0"))
    return root


def release(tmp_path, version="7.6.5", **options):
    folder = tmp_path / "download"
    write(folder / "cuda/include/cudnn.h", header(version))
    return folder, cudnn_7(folder / "cuda/lib64", version, **options)


def swap(source, toolkit=None, confirm=bool, **request):
    named = {"program": str(toolkit / "lib64/libcudnn.so.7")} if toolkit else {}
    request = Request(**named, **request)
    return swap_cudnn(str(source), request, WhatIf(), confirm, print)


def version_of(library):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetVersion())"
    return int(subprocess.check_output([sys.executable, "-c", code, library]))


@pytest.mark.parametrize("kind", ["folder", "gztar", "xztar", "zip"])
def test_libraries_links_and_headers_go_together_and_come_back(toolkit, tmp_path, kind):
    source, _ = release(tmp_path)
    offered = contents(source)
    archive = source if kind == "folder" else shutil.make_archive(tmp_path / "cudnn", kind, source)
    twin, before = twin_of(toolkit), contents(toolkit)
    (step,) = swap(archive, toolkit).steps
    assert (step.state, step.detail, step.notes) == ("applied", "it loads and answers a call", ())
    for name in ("libcudnn.so", "libcudnn.so.7", "libcudnn.so.7.5.0", "libcudnn.so.7.6.5"):
        assert version_of(toolkit / "lib64" / name) == 7605
    assert (toolkit / "include/cudnn.h").read_text() == header("7.6.5")
    assert swap(archive, toolkit).steps == ()
    undo(None, print)
    assert contents(toolkit) == contents(twin) == before
    assert contents(source) == offered


@pytest.mark.parametrize(
    "version, note", [("7.5.0", "the same version, 7.5.0"), ("7.4.2", "older than the 7.5.0")]
)
def test_the_same_or_an_older_version_is_swapped_with_a_note(toolkit, tmp_path, version, note):
    source, _ = release(tmp_path, version, code="int rebuilt;")
    (step,) = swap(source, toolkit).steps
    assert step.state == "applied"
    assert note in step.notes[0]


@pytest.mark.parametrize(
    "options, spoil, reason",
    [
        ({"version": "8.0.5"}, str, "it is cuDNN 8, and the program needs cuDNN 7"),
        ({"cuda": 9020}, str, "built for CUDA 9, and the program uses CUDA 10"),
        ({}, make_foreign, "it is for ppc64le"),
        ({}, make_32_bit, "is damaged"),
        ({}, truncate, r"is damaged \(truncated\)"),
        ({}, lambda library: shutil.rmtree(library.parent), "holds no cuDNN library"),
    ],
)
def test_what_does_not_fit_is_refused(toolkit, tmp_path, options, spoil, reason):
    source, library = release(tmp_path, **options)
    spoil(library)
    before = contents(toolkit)
    with pytest.raises(WhycudaError, match=reason):
        swap(source, toolkit)
    assert contents(toolkit) == before


def test_one_that_does_not_load_is_rolled_back(toolkit, tmp_path):
    source, _ = release(tmp_path, code="extern int absent; int *needs = &absent;")
    before = contents(toolkit)
    report = swap(source, toolkit)
    assert (report.repair, report.steps[0].state) == (None, "rolled-back")
    assert "undefined symbol: absent" in report.steps[0].detail
    assert contents(toolkit) == before


def test_one_whose_parts_do_not_load_is_rolled_back(tmp_path):
    main, *_ = cudnn_9(tmp_path / "old", "9.1.0")
    *_, part = cudnn_9(tmp_path / "new", "9.3.0")
    build(part, "extern int absent; int *needs = &absent;")
    (step,) = swap(tmp_path / "new", program=str(main)).steps
    assert step.state == "rolled-back"
    assert "libcudnn_cnn.so.9: undefined symbol: absent" in step.detail


def test_a_plan_does_not_even_roll_back_an_interrupted_repair(toolkit, tmp_path):
    repair_id = swap(release(tmp_path)[0], toolkit).repair
    applied = tmp_path / f"state/whycuda/repairs/{repair_id}.applied.json"
    applied.rename(applied.with_name(f"{repair_id}.applying.json"))
    before = contents(toolkit)
    swap(tmp_path / "download", toolkit, confirm=None)
    assert contents(toolkit) == before
    assert interrupted_repairs()


def test_files_in_use_and_folders_of_another_user_are_refused(toolkit, tmp_path, monkeypatch):
    source, _ = release(tmp_path)
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", code, toolkit / "lib64/libcudnn.so.7"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        with pytest.raises(WhycudaError, match=f"in use by process {job.pid}"):
            swap(source, toolkit)
        job.communicate(b"\n")
    monkeypatch.setattr(environment, "is_writable", lambda folder: False)  # root may write anywhere
    with pytest.raises(WhycudaError, match="run this command as its owner or root"):
        swap(write(tmp_path / "never-opened.tgz", ""), toolkit)


def tar_of(path, *members):
    with tarfile.open(path, "w") as tar:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, link
            tar.addfile(member, io.BytesIO())
    return path


@pytest.mark.parametrize(
    "members",
    [
        [("../../../../../../outside/libcudnn.so.7", tarfile.REGTYPE, "")],
        [("{outside}/libcudnn.so.7", tarfile.REGTYPE, "")],
        [("a\\..\\..\\libcudnn.so.7", tarfile.REGTYPE, "")],
        [("libcudnn.so.7", tarfile.SYMTYPE, "{outside}/kept")],
        [("libcudnn.so.7", tarfile.LNKTYPE, "../kept")],
        [("lib", tarfile.SYMTYPE, "{outside}"), ("lib/libcudnn.so.7", tarfile.REGTYPE, "")],
        [("libcudnn.so", tarfile.SYMTYPE, "."), ("libcudnn.so/libcudnn.so.7", tarfile.REGTYPE, "")],
        [("libcudnn.so.7", tarfile.FIFOTYPE, "")],
    ],
)
def test_no_member_leaves_the_staging_folder(toolkit, tmp_path, members):
    outside = write(tmp_path / "outside/kept", "kept").parent
    filled = [(n.format(outside=outside), k, to.format(outside=outside)) for n, k, to in members]
    before = contents(toolkit), contents(outside)
    with pytest.raises(WhycudaError, match=r"leads out of the archive|does not fit|holds no cuDNN"):
        swap(tar_of(tmp_path / "evil.tar", *filled), toolkit)
    assert (contents(toolkit), contents(outside)) == before


def test_a_zip_cannot_escape_either(toolkit, tmp_path):
    with zipfile.ZipFile(tmp_path / "evil.zip", "w") as archive:
        archive.writestr("../libcudnn.so.7", "")
    with pytest.raises(WhycudaError, match="leads out of the archive"):
        swap(tmp_path / "evil.zip", toolkit)


@pytest.mark.parametrize("kind", ["gztar", "xztar", "zip"])
def test_a_download_that_was_cut_short_is_named(toolkit, tmp_path, kind):
    source, library = release(tmp_path)
    write(library, library.read_bytes() + os.urandom(200_000))
    archive = shutil.make_archive(tmp_path / "cudnn", kind, source)
    os.truncate(archive, 100_000)
    with pytest.raises(WhycudaError, match="damaged or incomplete"):
        swap(archive, toolkit)
    with pytest.raises(WhycudaError, match="not a zip, a wheel or a tar archive"):
        swap(write(tmp_path / "login.tgz", "<html>Please log in</html>"), toolkit)


def test_a_toolkit_loses_old_parts_and_keeps_another_major(tmp_path):
    toolkit = tmp_path / "cuda/lib64"
    cudnn_7(toolkit, "7.6.5")
    cudnn_9(toolkit, "9.1.0", ("graph", "ops", "cnn", "adv"))
    (toolkit / "libcudnn_ops.so.9.1.0").symlink_to("libcudnn_ops.so.9")
    cudnn_9(tmp_path / "new", "9.3.0", ("graph", "ops"))
    with pytest.raises(WhycudaError, match="incomplete, with no cudnn_cnn"):
        swap(tmp_path / "new", program=f"{toolkit}/libcudnn.so.9")
    shutil.copy(toolkit / "libcudnn_cnn.so.9", tmp_path / "new")
    with pytest.raises(WhycudaError, match=r"mixes parts of cuDNN 9\.1\.0 and 9\.3\.0"):
        swap(tmp_path / "new", program=f"{toolkit}/libcudnn.so.9")
    cudnn_9(tmp_path / "new", "9.3.0")
    swap(tmp_path / "new", program=f"{toolkit}/libcudnn.so.9")
    assert sorted(path.name for path in toolkit.glob("*_*")) == [
        f"libcudnn_{part}.so.9" for part in ("cnn", "graph", "ops")
    ]
    assert version_of(toolkit / "libcudnn.so.9") == 90300
    assert version_of(toolkit / "libcudnn.so") == 7605


def test_a_program_has_the_copy_swapped_that_it_loads(tmp_path):
    old = cudnn_7(tmp_path / "app/lib", "7.5.0")
    main = "long cudnnGetVersion(void); int main() { return cudnnGetVersion() != 7605; }"
    program = build(
        tmp_path / "app/bin/app", main, needs=[old], rpath="$ORIGIN/../lib", program=True
    )
    assert subprocess.run([program]).returncode == 1
    assert swap(release(tmp_path)[0], program=str(program)).repair
    assert subprocess.run([program]).returncode == 0


@pytest.mark.parametrize("code", ["", "extern int absent; int *needs = &absent;"])
def test_the_major_that_a_program_lacks_joins_the_one_that_is_there(tmp_path, code):
    app, (source, new) = tmp_path / "app", release(tmp_path, code=code)
    cudnn_7(app / "lib", "6.0.21")
    write(app / "include/cudnn.h", header("6.0.21"))
    write(app / "lib/libcudnn_static.a", "six")
    write(new.with_name("libcudnn_static.a"), "seven")
    main = "long cudnnGetVersion(void); int main() { return cudnnGetVersion() != 7605; }"
    program = build(app / "bin/app", main, needs=[new], rpath="$ORIGIN/../lib", program=True)
    before = contents(app)
    (step,) = swap(source, program=str(program)).steps
    assert (step.state, step.summary) == ("applied", f"add cuDNN 7.6.5 to {app}/lib")
    assert before.items() <= contents(app).items()
    works = subprocess.run([program], capture_output=True).returncode == 0
    assert works == (not code) == step.verified


def test_a_wheel_replaces_the_installed_release_of_itself(env, tmp_path):
    def wheel(version):
        files = {f"nvidia/cudnn/lib/{f.name}": f for f in cudnn_9(tmp_path / version, version)}
        return make_wheel(tmp_path, "nvidia-cudnn-cu12", version, files)

    env.install(wheel("9.1.0"))
    needs = [env.site / "nvidia/cudnn/lib/libcudnn.so.9"]
    extension = build(tmp_path / "_net.so", needs=needs, rpath="$ORIGIN/../nvidia/cudnn/lib")
    env.install(make_wheel(tmp_path, "net", "1", {"net/_net.so": extension}))
    before = contents(env.root)
    assert swap(wheel("9.3.0"), python=str(env.python)).repair
    assert version_of(needs[0]) == 90300
    assert [path.name for path in env.site.glob("nvidia_*")] == [
        "nvidia_cudnn_cu12-9.3.0.dist-info"
    ]
    undo(None, print)
    assert contents(env.root) == before


def test_the_command_changes_nothing_without_a_yes(toolkit, tmp_path):
    command = ["swap", "cudnn", "--with", release(tmp_path)[0]]
    before = contents(toolkit)
    assert whycuda(*command).returncode == 2
    unasked = whycuda(*command, "--program", toolkit / "lib64/libcudnn.so.7")
    assert unasked.returncode == 1
    assert f"+ {toolkit}/lib64/libcudnn.so.7.6.5" in unasked.stdout
    assert contents(toolkit) == before
    made = whycuda(
        *command, "--program", toolkit / "lib64/libcudnn.so.7", "--yes", "--json", "--gpu", "8.0"
    )
    assert made.returncode == 0
    assert json.loads(made.stdout)["repair"] in whycuda("undo").stdout
    assert contents(toolkit) == before
