"""Facts drawn from the text, the order of causes, and honesty about what the text cannot say."""

import pytest

from whycuda import explain

NOT_FOUND = ": cannot open shared object file: No such file or directory"


def said(finding):
    remedies = (part for it in finding.remedies for part in (it.summary, *it.commands))
    return "\n".join((finding.summary, *(it.text for it in finding.evidence), *remedies))


@pytest.mark.parametrize(
    ("log", "cause", "words"),
    [
        (f"libcudnn_ops_infer.so.8{NOT_FOUND}", "library-missing", "nvidia-cudnn-cu12==8.*"),
        (f"libcufft.so.11{NOT_FOUND}", "library-missing", "CUDA 12's cuFFT"),
        (f"libcudart.so.10.1{NOT_FOUND}", "library-missing", "part of CUDA 10.1"),
        (f"libcudart.so.10.1.243{NOT_FOUND}", "library-missing", "part of CUDA 10.1\n"),
        (f"libcufft.so.10.0{NOT_FOUND}", "library-missing", "CUDA 10.0's cuFFT"),
        (f"libcufft.so.10.9.0.58{NOT_FOUND}", "library-missing", "CUDA 10 or 11's cuFFT"),
        (f"libnvToolsExt.so.1.0.0{NOT_FOUND}", "library-missing", "part of NVTX"),
        (f"libcublas.so.13{NOT_FOUND}", "library-missing", "nvidia/cu13/lib"),
        ("Could not find module 'cudart64_110.dll'", "library-missing", "cuda-runtime-cu11"),
        (
            f"libcublas.so.11{NOT_FOUND}; LD_LIBRARY_PATH: /opt/cuda-12.4/lib64",
            "library-wrong-major",
            "only CUDA 12",
        ),
        (
            f"Could not load library libcudnn_cnn.so.9. Error: libnvrtc.so.12{NOT_FOUND}",
            "library-missing",
            "cannot find `libnvrtc.so.12`",
        ),
        ("undefined symbol: __nvJitLinkComplete_12_4", "library-shadowed", "too old"),
        (
            "libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_4",
            "library-shadowed",
            "needs 12.4 or later",
        ),
        ("ops.so: undefined symbol: _ZN2at4_ops5zeros4callE", "package-mismatch", "PyTorch"),
        (
            "Loaded runtime CuDNN library: 7600 but source was compiled with: 8100",
            "library-wrong-major",
            "built for cuDNN 8.1.0, and loaded 7.6.0",
        ),
        ("Unsupported gpu architecture 'compute_120'", "arch-unknown-to-compiler", "CUDA 12.8"),
        ("Unsupported gpu architecture 'compute_35'", "arch-unknown-to-compiler", "up to 11.8"),
        ("Unsupported .version 8.4; current version is '8.2'", "driver-too-old", "550.54.14"),
        (
            "The NVIDIA driver on your system is too old (found version 11040)",
            "driver-too-old",
            "up to 11.4",
        ),
        (
            "unsupported GNU version! gcc versions later than 11",
            "host-compiler-unsupported",
            "CXX=g++-11",
        ),
        ("cudaGetDeviceCount returned 802", "fabric-manager-down", "nvidia-fabricmanager"),
        ("cudaSuccess (4 vs. 0) unspecified launch failure", "program-bug", "kernel died"),
        ("NVRM: Xid (PCI:0000:17:00): 31, pid=5, MMU Fault", "program-bug", "Xid 31"),
        ("NVRM: Xid (PCI:0000:17:00): 119, pid=5", "gpu-fault", "Xid 119"),
    ],
)
def test_facts_decide_the_cause_and_the_advice(log, cause, words):
    (finding,) = explain(log).errors
    assert finding.cause == cause
    assert words in said(finding)


@pytest.mark.parametrize(
    ("flag", "right", "wrong"), [("-m32", "x86", "x64"), ("-m64", "x64", "x86")]
)
def test_the_word_size_of_the_build_chooses_the_sdk_folder(first, flag, right, wrong):
    finding = first(
        "LINK : fatal error LNK1104: cannot open file 'kernel32.lib'\n"
        rf"nvcc -shared {flag} -ccbin C:\Program Files (x86)\Microsoft Visual Studio 12.0\VC\bin"
    )
    assert finding.cause == "windows-sdk-not-found"
    assert rf"8.1\Lib\winv6.3\um\{right}" in finding.remedies[0].commands[0]
    assert rf"um\{wrong}" not in said(finding)


@pytest.mark.parametrize(
    ("log", "cause", "advice"),
    [
        (
            "Unexpected error calling cuDNN: CUDNN_STATUS_NOT_SUPPORTED.",
            "cudnn-shape-unsupported",
            ("65,535", "single long sequence", "may not help", "whycuda probe", "swap"),
        ),
        (
            "Your installation does not provide libcudnn",
            "stale-build",
            ("compilecache", "search path"),
        ),
    ],
)
def test_the_founding_cases_get_their_advice(log, cause, advice):
    (finding,) = explain(log).errors
    assert finding.cause == cause
    assert [words for words in advice if words not in said(finding)] == []


def test_a_cause_comes_before_the_consequences_printed_around_it():
    (finding,) = explain(
        "Cannot create Cublas handle.\n"
        "cuInit failed: system has unsupported display driver / cuda driver combination\n"
        "RuntimeError: No CUDA GPUs are available\n"
        "Segmentation fault\n"
    ).findings
    assert (finding.cause, finding.lines) == ("driver-mismatch", (2,))
    assert [it.label for it in finding.evidence].count("leads to") == 3


def test_the_ranks_of_several_logs_make_one_finding():
    waiting = "[Rank 0] Watchdog caught collective operation timeout\n"
    failing = "".join(f"[rank{n}]: CUDA error: device-side assert triggered\n" for n in range(4))
    (finding,) = explain(waiting, "start\n" + failing).findings
    assert (finding.cause, finding.lines) == ("program-bug", (2, 3, 4, 5))


def test_several_possible_causes_come_in_order_with_the_command_that_decides():
    report = explain(f"ImportError: libnccl.so.2{NOT_FOUND}")
    assert [(it.cause, it.severity, it.certainty) for it in report.findings] == [
        ("library-missing", "error", "possible"),
        ("library-off-path", "warning", "possible"),
        ("library-wrong-major", "warning", "possible"),
        ("process-limit", "warning", "possible"),
    ]
    assert report.findings[0].evidence[-1].text == "whycuda which libnccl.so.2"


@pytest.mark.parametrize(
    "log",
    [
        f"tensorflow] Could not load dynamic library libnvinfer.so.7; libnvinfer.so.7{NOT_FOUND}",
        f"NCCL INFO NET/Plugin: dlerror=libnccl-net.so{NOT_FOUND}",
        "UserWarning: Plan failed with a cudnnException:\ncudnn_status: CUDNN_STATUS_NOT_SUPPORTED",
        "Could not find cuda drivers on your machine\nCreated device /job:0/device:GPU:0 with 9 MB",
    ],
)
def test_noise_is_a_note(log):
    assert {finding.severity for finding in explain(log).findings} == {"note"}


def test_noise_does_not_hide_the_error_after_it(first):
    log = "UserWarning: Plan failed with a cudnnException\nRuntimeError: CUDA out of memory.\n"
    assert first(log).cause == "gpu-out-of-memory"


@pytest.mark.parametrize(
    "log",
    [
        f"ImportError: libGL.so.1{NOT_FOUND}",
        "ModuleNotFoundError: No module named 'yaml'",
        "ERROR: No matching distribution found for requestz",
        "FileNotFoundError: [Errno 2] No such file or directory: 'cuda_results/run.csv'",
        "INFO CUDA graphs take memory. If you are running out of memory, use fewer.",
        "step 4 error_rate=0.12 gpu=0 failed_samples=3",
        "make: *** [all] Segmentation fault",
        "INFO: CUDA is not available, using the CPU",
    ],
)
def test_what_is_no_failure_of_cuda_is_no_error(log):
    assert not explain(log).errors


def test_an_unknown_error_is_called_unknown_and_quoted(first):
    finding = first("loading\nRuntimeError: cuFrobnicate tripped over its CUDA laces\nbye\n")
    assert (finding.cause, finding.lines) == ("unknown-error", (2,))
    assert "tripped over" in finding.evidence[0].text


def test_a_quiet_log_does_not_call_the_machine_healthy():
    report = explain("cudafe++ --display_error_number kernel.cu\nepoch 1 done\n")
    assert (report.findings, [item.what for item in report.unchecked]) == ((), ["the machine"])


def test_a_log_cannot_put_words_into_a_command():
    for finding in explain(f"libcudnn_$HOME&id|x.so.9{NOT_FOUND}").findings:
        commands = [line for remedy in finding.remedies for line in remedy.commands]
        commands += [it.text for it in finding.evidence if it.label == "decide with"]
        assert commands
        assert "&id" not in " ".join(commands)


def test_credentials_in_a_quoted_line_are_left_out(first):
    finding = first("from https://ann:secret@example.org/x: CUDA error: invalid device ordinal")
    assert "secret" not in said(finding)


def test_an_exception_is_read_with_its_cause(first):
    try:
        try:
            raise OSError("libcublas.so.12: file too short")
        except OSError as error:
            raise RuntimeError("the model did not load") from error
    except RuntimeError as error:
        assert first(error).cause == "library-corrupt"


def test_a_packages_own_torch_module_is_not_taken_for_a_file_that_hides_pytorch():
    log = """Traceback (most recent call last):
  File "/env/lib/python3.11/site-packages/safetensors/torch.py", line 6, in <module>
    import torch
  File "/env/lib/python3.11/site-packages/torch/__init__.py", line 1854, in <module>
    from . import _meta_registrations
  File "/env/lib/python3.11/site-packages/torch/_meta_registrations.py", line 9, in <module>
    from torch._decomp import (
AttributeError: partially initialized module 'torch' has no attribute 'fx'"""
    assert "package-conflict" not in [finding.cause for finding in explain(log).findings]
