"""The readers, against pyelftools, ldconfig and cuobjdump, and on damaged files."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tests.environments import cudnn, driver_library, nvjitlink
from tests.libraries import build, needs_compiler
from whycuda.binaries.elf import read_elf
from whycuda.binaries.errors import BadBinary
from whycuda.binaries.fatbin import read_kernels
from whycuda.binaries.identity import identify
from whycuda.binaries.linker_cache import read_linker_cache
from whycuda.binaries.symbols import symbols_of

pytestmark = needs_compiler

# More files to compare, such as the libraries of real wheels, as a list like PATH.
REAL_FILES = [Path(path) for path in os.environ.get("REAL_LIBRARIES", "").split(":") if path]
SYSTEM_FILES = [
    path
    for name in ("libc.so.6", "libstdc++.so.6", "libz.so.1", "libgcc_s.so.1")
    for pattern in (f"lib/*-linux-gnu/{name}", f"lib64/{name}")
    for path in Path("/usr").glob(pattern)
]
LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin")


def assert_agrees_with_pyelftools(path):
    ours = read_elf(str(path))
    with open(path, "rb") as file:
        theirs = ELFFile(file)
        tags = list(theirs.get_section_by_name(".dynamic").iter_tags())
        symbols = list(theirs.get_section_by_name(".dynsym").iter_symbols())
        needs = theirs.get_section_by_name(".gnu.version_r")
        versions = (
            [(f.name, v.name) for f, each in needs.iter_versions() for v in each] if needs else []
        )

    def values(kind):
        return [getattr(tag, kind) for tag in tags if tag.entry.d_tag == f"DT_{kind.upper()}"]

    assert list(ours.needed) == values("needed")
    for kind in ("soname", "rpath", "runpath"):
        assert getattr(ours, kind) == next(iter(values(kind)), None)
    table = symbols_of(ours)
    exported = [symbol for symbol in symbols if symbol["st_info"]["bind"] == "STB_GLOBAL"]
    undefined = [symbol.name for symbol in exported if symbol["st_shndx"] == "SHN_UNDEF"]
    assert [reference.name.decode() for reference in table.references] == undefined
    assert [(need.file, need.version) for need in table.version_needs] == versions
    for symbol in exported:
        if symbol["st_shndx"] != "SHN_UNDEF":
            assert any(table.find(symbol.name.encode(), each) for each in (None, *table.versions))
    assert not table.find(b"no_such_symbol")


@pytest.mark.parametrize(
    "path", [*SYSTEM_FILES, Path(sys.executable), *REAL_FILES], ids=lambda path: path.name
)
def test_real_files(path):
    assert_agrees_with_pyelftools(path)


@pytest.mark.parametrize("flags", [["-Wl,--hash-style=sysv"], ["-Wl,--hash-style=gnu"], ["-m32"]])
def test_both_hash_tables_and_word_sizes(tmp_path, flags):
    source = "int f(void) { return g(); } int h;"
    try:
        path = build(tmp_path / "libx.so", source, rpath="$ORIGIN/a:b", flags=flags)
    except subprocess.CalledProcessError:
        pytest.skip(f"needs a gcc that takes {flags[0]}")
    assert_agrees_with_pyelftools(path)


@pytest.mark.skipif(not LDCONFIG, reason="needs ldconfig")
@pytest.mark.parametrize("layout", ["old", "new", "compat"])
def test_the_linker_cache(tmp_path, layout):
    cache = tmp_path / "cache"
    subprocess.run([LDCONFIG, "-X", "-i", "-c", layout, "-C", cache], capture_output=True)
    if not cache.exists():
        pytest.skip(f"needs an ldconfig that writes the {layout} format")
    listing = subprocess.check_output([LDCONFIG, "-p", "-C", cache], text=True)
    entries = [(entry.name, entry.path) for entry in read_linker_cache(cache.read_bytes())]
    assert entries and entries == re.findall(r"^\t(\S+) .* => (.*)$", listing, re.M)


def assert_agrees_with_cuobjdump(path):
    def listed(option):
        run = subprocess.run(["cuobjdump", option, path], capture_output=True, text=True)
        if "has been removed" in run.stderr:
            pytest.skip("needs an older cuobjdump, which knows this file's GPUs")
        text = run.stdout
        return set(re.findall(r"sm_(\d+a?)f?\.(?:cubin|ptx)", text))

    expected = {f"sm_{n}" for n in listed("-lelf")} | {f"compute_{n}" for n in listed("-lptx")}
    kernels = read_kernels(read_elf(str(path)))
    assert {target.removesuffix("f") for target in (kernels.targets if kernels else ())} == expected
    return expected


needs_cuobjdump = pytest.mark.skipif(not shutil.which("cuobjdump"), reason="needs cuobjdump")


@needs_cuobjdump
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("packing", ["-compress-all", "-compress=false"])
def test_what_nvcc_builds(tmp_path, packing):
    (tmp_path / "k.cu").write_text("__global__ void k(int *x) { *x = 1; }")
    targets = [
        "-gencode=arch=compute_80,code=[sm_86,compute_80]",
        "-gencode=arch=compute_90a,code=sm_90a",
    ]
    command = [
        "nvcc",
        "-shared",
        "-Xcompiler=-fPIC",
        f"-Xfatbin={packing}",
        *targets,
        "k.cu",
        "-o",
        "k.so",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert assert_agrees_with_cuobjdump(tmp_path / "k.so") == {"sm_86", "sm_90a", "compute_80"}


@needs_cuobjdump
@pytest.mark.parametrize(
    "path",
    REAL_FILES or [pytest.param(None, marks=pytest.mark.skip("needs REAL_LIBRARIES"))],
    ids=str,
)
def test_the_fatbins_of_real_files(path):
    assert_agrees_with_cuobjdump(path)


def test_versions_come_from_the_code(tmp_path):
    def identity(path):
        return tuple(identify(read_elf(str(path.rename(tmp_path / "libcudnn.so.1.2.3")))))

    runtime = """
        static __attribute__((noinline)) void f(int *v) { *v = 12040; }
        void cudaRuntimeGetVersion(int *v) { f(v); }
    """
    assert identity(build(tmp_path / "libcudart.so.12", runtime)) == ("12.4", None, False)
    assert identity(cudnn(tmp_path, (8, 9, 2), 11, "ops_infer")[0]) == ("8.9.2", 11, False)
    assert identity(cudnn(tmp_path, (9, 19, 1), only="cnn")[0]) == ("9.19.1", None, False)
    assert identity(nvjitlink(tmp_path, 6)) == ("12.6.127", None, False)
    assert identity(driver_library(tmp_path, status=34)) == (None, None, True)
    assert identity(build(tmp_path / "libcublas.so.12.4.5")) == (None, None, False)


def test_a_fifo_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "libcudnn.so.9")
    with pytest.raises(BadBinary):
        read_elf(str(tmp_path / "libcudnn.so.9"))
