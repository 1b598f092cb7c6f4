"""The PE reader against pefile and on damaged files, and the names and versions of DLLs."""

import subprocess

import pytest

from tests import dlls
from tests.beds import bed
from tests.binaries.launchers import PLATFORMS, launcher
from tests.binaries.oracle import as_pefile_reads, as_we_read
from tests.environments import fatbin
from tests.wine import install_windows_wheels
from whycuda.binaries.archives import library_platform
from whycuda.binaries.errors import BadBinary
from whycuda.binaries.fatbin import read_kernels
from whycuda.binaries.identity import identify, true_name
from whycuda.binaries.pe import read_pe
from whycuda.knowledge.libraries import file_name, numbered_name, parse_name


def written(path, data):
    path.write_bytes(data)
    return str(path)


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_real_program_reads_as_in_pefile(tmp_path, name):
    path = written(tmp_path / name, launcher(name))
    read = as_we_read(path)
    assert read == as_pefile_reads(path)
    assert (read["platform"], read["executable"]) == (PLATFORMS[name], True)
    assert "CreateProcessW" in read["imports"]["KERNEL32.dll"]
    assert read["version"].startswith("1.")


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda whole: b"", "empty"),
        (lambda whole: whole[:1], "truncated"),
        (lambda whole: whole[:300], "truncated"),
        (lambda whole: whole[:-1000], "truncated"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "not-a-library"),
        (lambda whole: whole.replace(b"PE\0\0", b"NE\0\0", 1), "not-a-library"),
    ],
)
def test_damage_is_named(tmp_path, damage, problem):
    with pytest.raises(BadBinary, match=problem):
        read_pe(written(tmp_path / "a.dll", damage(launcher("t64.exe"))))


@pytest.mark.parametrize(
    ("stem", "cuda", "linux", "windows"),
    [
        ("cudart", "9.2", "libcudart.so.9.2", "cudart64_92.dll"),
        ("cudart", "10.1", "libcudart.so.10.1", "cudart64_101.dll"),
        ("cudart", "11.8", "libcudart.so.11.0", "cudart64_110.dll"),
        ("cudart", "13.0", "libcudart.so.13", "cudart64_13.dll"),
        ("cublas", "10.0", "libcublas.so.10.0", "cublas64_100.dll"),
        ("cublasLt", "12.4", "libcublasLt.so.12", "cublasLt64_12.dll"),
        ("cufft", "12.4", "libcufft.so.11", "cufft64_11.dll"),
        ("nvrtc", "11.8", "libnvrtc.so.11.2", "nvrtc64_112_0.dll"),
        ("nvrtc", "12.4", "libnvrtc.so.12", "nvrtc64_120_0.dll"),
        ("nvJitLink", "13.0", "libnvJitLink.so.13", "nvJitLink_130_0.dll"),
    ],
)
def test_a_dll_has_the_stem_and_number_of_its_twin(stem, cuda, linux, windows):
    assert (file_name(stem, cuda, "linux"), file_name(stem, cuda, "windows")) == (linux, windows)
    assert parse_name(windows) == parse_name(windows.upper()) == parse_name(linux)


@pytest.mark.parametrize(
    ("stem", "number", "name"),
    [
        ("cudnn_ops_infer", "8", "cudnn_ops_infer64_8.dll"),
        ("nvrtc-builtins", "12.4", "nvrtc-builtins64_124.dll"),
        ("nvvm", "4", "nvvm64_40_0.dll"),
        ("nvinfer", "10", "nvinfer_10.dll"),
    ],
)
def test_names_with_numbers_of_their_own(stem, number, name):
    assert numbered_name(stem, number, "windows") == name
    assert (parse_name(name).stem, parse_name(name).number) == (stem, number)


@pytest.mark.parametrize("name", ["kernel32.dll", "msvcp140_1.dll", "NppShell.dll", "c10_cuda.dll"])
def test_another_makers_dll_is_all_stem(name):
    parsed = parse_name(name)
    assert (parsed.stem, parsed.number, parsed.family) == (name[:-4].lower(), None, None)


@pytest.mark.wine
@pytest.mark.parametrize("bits", [32, 64])
def test_exports_forwarders_ordinals_and_kernels(tmp_path, bits):
    needs = [dlls.import_library(tmp_path, "other.dll", ["named", "numbered @5 NONAME"], bits)]
    source = "int work() { named(); numbered(); } int hidden() {}"
    source += fatbin("sm_86", "compute_90").replace(".nv_fatbin", ".nv_fatb")
    exports = ["work", "hidden @9 NONAME", "handed_on = other.named"]
    path = dlls.bare(tmp_path / "a.dll", source, needs, bits, exports, version="1.2.3.4")
    read = as_we_read(path)
    assert read == as_pefile_reads(path)
    assert read["imports"] == {"other.dll": {"named", 5}}
    assert (read["exports"]["handed_on"], read["version"]) == ("other.named", "1.2.3.4")
    assert 9 in read["exports"]
    assert read_kernels(read_pe(str(path))).targets == {"sm_86", "compute_90"}


@pytest.mark.wine
def test_delay_imports_and_the_c_runtime(tmp_path):
    late = dlls.delayed(tmp_path / "late.dll", "nvcuda.dll", "cuInit", "run")
    assert as_we_read(late) == as_pefile_reads(late)
    assert read_pe(str(late)).delay_imports == {"nvcuda.dll": ("cuInit",)}
    assert read_pe(str(late)).c_runtime is None
    assert read_pe(str(dlls.build(tmp_path / "usual.dll"))).c_runtime == "msvcrt.dll"


@pytest.mark.wine
def test_the_processor_of_a_lib(tmp_path):
    (tmp_path / "a.def").write_text("LIBRARY a.dll\nEXPORTS\nwork\n")
    for machine, platform in {"x86": "i386", "x64": "x86-64", "arm64": "aarch64"}.items():
        command = ["lld-link", "/def:a.def", f"/machine:{machine}", "/out:a.lib"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert library_platform(str(tmp_path / "a.lib")) == platform
    assert library_platform(str(dlls.import_library(tmp_path, "b.dll", ["work"], 32))) == "i386"
    assert library_platform(str(tmp_path / "a.def")) is None


@pytest.mark.wine
def test_nvidias_runtimes_tell_their_version_under_any_name(tmp_path):
    wheels = ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-runtime==13.5.76")
    site = bed("windows-cudart", lambda to: install_windows_wheels(to, *wheels), " ".join(wheels))
    seen = {}
    for path in site.rglob("*.dll"):
        assert as_we_read(path) == as_pefile_reads(path)
        file = read_pe(written(tmp_path / "cudart64_12.dll", path.read_bytes()))
        seen[path.name] = true_name(file).number, identify(file).version, file.bits
    assert seen == {
        "cudart32_110.dll": ("11.0", "11.8.89", 32),
        "cudart64_110.dll": ("11.0", "11.8.89", 64),
        "cudart64_13.dll": ("13", "13.5.76", 64),
    }
    assert {library_platform(str(lib)) for lib in site.rglob("cudart.lib")} == {"x86-64"}
