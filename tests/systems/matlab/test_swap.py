"""`swap cudnn` in MATLAB's own folders."""

import shutil

import pytest

from tests.libraries import needs_compiler
from tests.repair.cudnn import cudnn_7, dll, header
from tests.repair.environments import whycuda
from tests.repair.test_swap import release, swap, version_of
from tests.repair.trees import contents, write
from tests.systems.matlab.installations import installation
from whycuda.model.base import WhycudaError
from whycuda.repair.history.undo import undo

pytestmark = needs_compiler


def test_libraries_and_headers_go_together_and_come_back(tmp_path):
    root, folder = installation(tmp_path)
    cudnn_7(folder, "7.5.0")
    before, named = contents(root), {"matlab": str(root)}
    with pytest.raises(WhycudaError, match="built for CUDA 9, and the program uses CUDA 10"):
        swap(release(tmp_path / "other", cuda=9020)[0], applications=named)
    (step,) = swap(release(tmp_path)[0], applications=named).steps
    assert (step.state, step.detail, step.notes) == ("applied", "it loads and answers a call", ())
    assert version_of(folder / "libcudnn.so.7") == 7605
    assert (root / "sys/cuda/glnxa64/cudnn/include/cudnn.h").read_text() == header("7.6.5")
    assert whycuda("undo", "--matlab", root).returncode == 0
    assert contents(root) == before


def test_one_without_deep_learning_is_refused(tmp_path):
    root, _ = installation(tmp_path, cudnn_header=None)
    with pytest.raises(WhycudaError, match="is Deep Learning Toolbox installed"):
        swap(release(tmp_path)[0], applications={"matlab": str(root)})


def test_the_windows_layout(tmp_path):
    root, extras = tmp_path / "R2020b", tmp_path / "R2020b/sys/cuda/win64/cudnn"
    dll(root / "bin/win64/cudnn64_7.dll", "old")
    dll(root / "bin/win64/cudart64_102.dll", "")
    write(extras / "include/cudnn.h", header("7.5.0"))
    write(extras / "lib/x64/cudnn.lib", "old")

    def download(name, machine=0x8664):
        dll(tmp_path / "zip/cuda/bin/cudnn64_7.dll", "new", machine)
        write(tmp_path / "zip/cuda/include/cudnn.h", header("7.6.5"))
        write(tmp_path / "zip/cuda/lib/x64/cudnn.lib", "new")
        return shutil.make_archive(tmp_path / name, "zip", tmp_path / "zip")

    before, named = contents(root), {"matlab": str(root)}
    for source, reason in [
        (release(tmp_path)[0], "it is for Linux, and the program is for Windows"),
        (download("cudnn", 0x14C), "it is for 32-bit x86, and the program is for 64-bit x86"),
        (download("cudnn-9.2-windows10-x64-v7.6.5.32"), "built for CUDA 9"),
    ]:
        with pytest.raises(WhycudaError, match=reason):
            swap(source, applications=named)
    (step,) = swap(download("cudnn-10.2-windows10-x64-v7.6.5.32"), applications=named).steps
    assert step.summary.startswith("replace cuDNN 7.5.0 with cuDNN 7.6.5")
    assert (root / "bin/win64/cudnn64_7.dll").read_bytes().endswith(b"new")
    assert (extras / "lib/x64/cudnn.lib").read_text() == "new"
    undo(None, print)
    assert contents(root) == before
