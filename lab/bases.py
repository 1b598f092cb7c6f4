"""The working environments that every case starts from, and the folder that keeps them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import installers, workloads
from lab.commands import run


@dataclass(frozen=True)
class Base:
    name: str
    workload: workloads.Workload
    """What a case runs unless it names its own."""
    wheels: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    """With these it is a conda environment, and `wheels` go on top."""


_TORCH_25 = ("torch==2.5.1", "torchvision==0.20.1", "torchaudio==2.5.1", "numpy==2.4.6")
# These frameworks take the newest NVIDIA wheels. A label stays true only for known ones.
_CUDA_129 = (
    "nvidia-cuda-nvrtc-cu12==12.9.86",
    "nvidia-cuda-runtime-cu12==12.9.79",
    "nvidia-cufft-cu12==11.4.1.4",
    "nvidia-nvjitlink-cu12==12.9.86",
)
CUBLAS_124 = "nvidia-cublas-cu12==12.4.5.8"
CUBLAS_129 = "nvidia-cublas-cu12==12.9.3.13"
CUDNN_89 = "nvidia-cudnn-cu12==8.9.7.29"
CUDNN_91 = "nvidia-cudnn-cu12==9.1.0.70"
CUDNN_93 = "nvidia-cudnn-cu12==9.3.0.75"
CUDNN_929 = "nvidia-cudnn-cu12==9.29.0.40"
NVJITLINK_122 = "nvidia-nvjitlink-cu12==12.2.140"

TORCH_20 = Base(
    "torch20",
    workloads.torch("torchvision"),
    ("torch==2.0.1", "torchvision==0.15.2", "numpy==1.26.4"),
)
TORCH_25 = Base("torch25", workloads.torch("torchvision", "torchaudio"), _TORCH_25)
TORCH_27 = Base(
    "torch27",
    workloads.torch("torchvision"),
    ("torch==2.7.1", "torchvision==0.22.1", "numpy==2.4.6"),
)
TORCH_211 = Base(
    "torch211",
    workloads.torch("torchvision", "torchaudio"),
    ("torch==2.11.0", "torchvision==0.26.0", "torchaudio==2.11.0"),
)
EXTENSIONS = Base(
    "extensions",
    workloads.torch("bitsandbytes", "xformers"),
    (
        *("torch==2.5.1", "bitsandbytes==0.50.2", "xformers==0.0.28.post3"),
        *("numba==0.68.1", "numba-cuda==0.30.4"),
    ),
)
TENSORFLOW = Base("tensorflow", workloads.TENSORFLOW, ("tensorflow[and-cuda]==2.18.0",))
JAX = Base("jax", workloads.JAX, ("jax[cuda12]==0.5.3", *_CUDA_129, CUBLAS_129, CUDNN_929))
CUPY = Base("cupy", workloads.CUPY, ("cupy-cuda12x[ctk]==14.3.0", *_CUDA_129))
# Without a driver, the CUDA provider of 1.21 and 1.22 crashes as it is loaded.
ONNX = Base(
    "onnxruntime",
    workloads.onnxruntime("preload"),
    ("onnxruntime-gpu[cuda,cudnn]==1.23.2", *_CUDA_129, CUBLAS_129, CUDNN_929),
)
CTRANSLATE2 = Base(
    "ctranslate2",
    workloads.CTRANSLATE2,
    ("ctranslate2==4.4.0", "setuptools<80", CUBLAS_124, CUDNN_89),
)
TRITON = Base("triton", workloads.TRITON, ("triton==3.1.0", "setuptools<80"))
FAISS = Base(
    "faiss",
    workloads.FAISS,
    ("faiss-gpu-cu12==1.11.0", CUBLAS_124, "nvidia-cuda-runtime-cu12==12.4.127"),
)
"""A CUDA package that whycuda has no module for."""
CONDA_CUPY = Base(
    "conda-cupy",
    workloads.CUPY,
    conda=(f"python={installers.PYTHON}", "cupy=13.4.1", "cuda-version=12.6"),
)
CONDA_TORCH = Base(
    "conda-torch", TORCH_25.workload, _TORCH_25, conda=(f"python={installers.PYTHON}", "pip")
)
CONDA_TORCH_CPU = Base(
    "conda-torch-cpu",
    workloads.torch(),
    conda=(f"python={installers.PYTHON}", "pytorch=2.5.1=cpu_generic*"),
)
BARE = Base("bare", workloads.Workload(("{opt}/app/bin/app",)))
"""No packages: for cases about a compiled program."""


def ensure_base(base: Base, folder: Path) -> Path:
    """Builds the base in `folder`, unless an earlier run left the same one there, complete."""
    prefix, stamp = folder / base.name, _stamp(base, folder)
    recipe = "\n".join([str(prefix), *base.conda, *base.wheels])
    if prefix.is_dir() and stamp.exists() and stamp.read_text() == recipe:
        return prefix
    remove_base(base, folder)
    folder.mkdir(parents=True, exist_ok=True)
    if base.conda:
        installers.conda("create", prefix, *base.conda)
    else:
        installers.uv("venv", "--no-project", "--python", installers.PYTHON, prefix)
    if base.wheels:
        installers.pip_install(prefix, base.wheels)
    if base.wheels or base.conda:
        _compile_what_is_imported(base, prefix)
    stamp.write_text(recipe)
    return prefix


def distrust_base(base: Base, folder: Path) -> None:
    """The next `ensure_base` builds it afresh."""
    _stamp(base, folder).unlink(missing_ok=True)


def remove_base(base: Base, folder: Path) -> None:
    distrust_base(base, folder)
    shutil.rmtree(folder / base.name, ignore_errors=True)


def _stamp(base: Base, folder: Path) -> Path:
    return folder / f"{base.name}.built"


def _compile_what_is_imported(base: Base, prefix: Path) -> None:
    """One run leaves bytecode, which spares every clone most of its import time."""
    command = [word.format(env=prefix) for word in base.workload.command]
    settings = {"HOME": str(prefix.parent / "home"), workloads.GPU_VARIABLE: "8.0"}
    run(command, {**installers.neutral_variables(), **settings})
