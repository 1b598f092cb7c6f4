"""Plans for described machines."""

import itertools
import shlex

import pytest

from whycuda.features.plan.plan import make_plan
from whycuda.features.plan.requested_packages import parse_wanted
from whycuda.model.base import WhycudaError
from whycuda.model.findings import MACHINE
from whycuda.model.observed.machine import Host
from whycuda.model.observed.target import Package, Target
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.what_if import WhatIf
from whycuda.report.plans import render_plan

PIP = "/env/bin/python -m pip"
FIX = "whycuda fix --yes --python /env/bin/python"
OWN_INDEX = "--index-url https://download.pytorch.org/whl/"


def installed(name, version, cuda="12.4", *, id=None, manager="pip", requires=(), **facts):
    system = System(
        id=id or name,
        title={"torch": "PyTorch"}.get(name, name),
        version=version,
        package=name,
        modules=(id or name,),
        cuda=cuda,
        gpu_build=bool(cuda),
        **facts,
    )
    return system, Package(name=name, version=version, manager=manager, requires=requires)


def torch(version="2.5.1", cuda="12.4", cudnn="9.1.0.70", **facts):
    wheel = f"nvidia-cudnn-cu{(cuda or '')[:2]}"
    pins = (f"{wheel}=={cudnn}",) if cuda else ()
    made = installed("torch", version, cuda, id="pytorch", requires=pins, **facts)
    return (*made, *[Package(name=wheel, version=cudnn)] * bool(cuda))


def companion(name, version, cuda="12.4", **facts):
    return installed(name, version, cuda, role="companion", framework="pytorch", **facts)


def plan(words, *present, gpu="8.0", driver="580.95", os="linux", by=None, **target):
    facts = {"executable": "/env/bin/python", "prefix": "/env", "python_version": "3.11.9"}
    parts = [part for each in present for part in each]
    snapshot = Snapshot(
        host=Host(os=os),
        target=Target(kind="python", **{**facts, **target}),
        systems=tuple(it for it in parts if isinstance(it, System)),
        packages=tuple(it for it in parts if isinstance(it, Package)),
    )
    return make_plan(snapshot, parse_wanted(words.split()), WhatIf(gpu, driver), by)


def summaries(made):
    return [finding.summary for finding in made.findings]


def test_companions_get_the_release_and_index_of_pytorch():
    made = plan("torch torchvision", gpu="6.1")
    assert made.commands == (
        f"{PIP} install {OWN_INDEX}cu126 torch==2.14.1+cu126 torchvision==0.29.1",
    )
    assert "2.16.0, the newest, has no kernels for 6.1" in made.packages[0].reasons


def test_torchaudio_is_one_that_accepts_cuda_13_2():
    assert plan("torchaudio").commands == (f"{PIP} install torch==2.16.0 torchaudio==2.11.1",)


def test_a_suitable_framework_is_left_alone():
    made = plan("torch", torch())
    assert (made.commands, made.findings, made.packages[0].action) == ((), (), "keep")


@pytest.mark.parametrize(("label", "index"), [("", ""), ("+cu121", f"{OWN_INDEX}cu121 ")])
def test_a_companion_is_chosen_for_the_installed_pytorch(label, index):
    made = plan("torchvision", torch(f"2.5.1{label}"))
    assert made.commands == (f"{PIP} install {index}torch==2.5.1{label} torchvision==0.20.1",)


def test_no_companion_is_guessed_for_a_nightly():
    made = plan("torchvision", torch("2.6.0.dev20241101+cu124"))
    assert (made.commands, made.errors[0].cause) == ((), "wheel-unavailable")


def test_a_cpu_build_is_removed_first_since_it_meets_the_requirement():
    made = plan("torch", torch("2.5.1+cpu", None), companion("torchvision", "0.20.1+cpu", None))
    assert made.commands == (
        f"{PIP} uninstall -y torch torchvision",
        f"{PIP} install torch==2.5.1 torchvision==0.20.1",
    )
    assert not made.findings


def test_the_wheels_of_another_cuda_major_are_removed():
    made = plan("torch", torch("2.11.0", "13.0", "9.19.0.56"), driver="570.86")
    assert made.commands == (
        f"{PIP} uninstall -y nvidia-cudnn-cu13",
        f"{PIP} install {OWN_INDEX}cu128 torch==2.11.0+cu128",
    )


def test_replacing_a_working_framework_is_warned_of():
    made = plan("torch>=2.10", torch(), companion("xformers", "0.0.28", requires=("torch==2.5.1",)))
    assert summaries(made) == [
        "this replaces PyTorch 2.5.1, which works, by 2.16.0",
        "xformers will no longer match PyTorch 2.16.0",
    ]
    assert made.commands
    assert not made.errors


def test_only_the_requirements_for_this_python_count():
    lines = (
        "torch<2.4; python_version>='3'",
        "torch<2; python_version<'3'",
        "torch<2.2; extra=='a'",
    )
    asker = [Package(name="torchtext", version="0.18.0", requires=lines)]
    assert plan("torch", asker).commands == (f"{PIP} install torch==2.3.1",)


def test_what_installed_packages_ask_for_is_respected():
    asker = [Package(name="torchtext", version="0.18.0", requires=("torch (<2.4)",))]
    assert plan("torch", asker).commands == (f"{PIP} install torch==2.3.1",)


@pytest.mark.parametrize(
    ("word", "requirement"),
    [
        ("jax", "'jax[cuda12]==0.5.3'"),
        ("onnxruntime", "'onnxruntime-gpu[cuda,cudnn]==1.26.0'"),
        ("cupy", "cupy-cuda12x==14.3.0"),
        ("vllm", "vllm==0.7.3"),
    ],
)
def test_a_newcomer_is_chosen_to_suit_pytorch_which_is_held(word, requirement):
    made = plan(word, torch())
    assert made.commands[0] == f"{PIP} install {requirement} torch==2.5.1"
    assert any("not beside PyTorch" in it for it in made.packages[0].reasons) or word == "cupy"
    assert not made.findings


def test_a_newcomer_that_cannot_share_the_libraries_is_warned_of():
    made = plan("tensorflow", torch())
    assert summaries(made) == ["this is likely to break PyTorch 2.5.1, which works"]


def test_pytorchs_index_gets_a_command_of_its_own():
    assert plan("torch jax", driver="570.86").commands == (
        f"{PIP} install {OWN_INDEX}cu126 torch==2.14.1+cu126",
        f"{PIP} install 'jax[cuda12]==0.10.2' torch==2.14.1",
    )


def test_a_package_with_the_same_folder_is_removed():
    made = plan("onnxruntime", installed("onnxruntime", "1.22.0", None))
    assert made.commands == (
        f"{PIP} uninstall -y onnxruntime",
        f"{PIP} install 'onnxruntime-gpu[cuda,cudnn]==1.22.0'",
        f"{FIX} --for onnxruntime --gpu 8.0 --driver 580.95",
    )


def test_a_build_that_misses_its_own_wheels_is_followed_by_its_repair():
    assert plan("tensorflow==2.21.0").commands[-1].startswith(f"{FIX} --for tensorflow ")
    assert plan("onnxruntime==1.20.2").commands[-1].startswith(f"{FIX} --for onnxruntime ")
    assert len(plan("tensorflow==2.22.1").commands) == 1
    assert "--python gpu-env/bin/python" in plan("onnxruntime", writable=False).commands[-1]


@pytest.mark.parametrize(
    ("words", "machine", "arguments"),
    [
        ("tensorflow==2.22.9", {}, "'tensorflow[and-cuda]==2.22.9'"),
        ("jax==0.4.36", {}, "'jax[cuda12]==0.4.36'"),
        ("jax>=0.13", {"driver": "570.86"}, "'jax[cuda12]>=0.13'"),
        ("vllm==0.11.1", {}, "vllm==0.11.1"),
        ("vllm==0.11.1 torch==2.8.0", {}, "vllm==0.11.1 torch==2.8.0"),
        ("torch==2.17.0 torchvision", {}, "torch==2.17.0 torchvision"),
        ("torch==2.14.2", {"gpu": "6.1"}, f"{OWN_INDEX}cu126 torch==2.14.2+cu126"),
        ("torch<1.10", {}, "'torch<1.10' 'numpy<2'"),
        ("torchvision==0.31.0", {}, "torch torchvision==0.31.0"),
    ],
)
def test_a_release_that_the_tables_lack_is_planned_and_unchecked(words, machine, arguments):
    made = plan(words, **machine)
    assert (made.commands, made.findings) == ((f"{PIP} install {arguments}",), ())
    assert [it.what for it in made.unchecked] == [words.split()[0]]


def test_the_nearest_release_gives_only_a_warning():
    (finding,) = plan("vllm==0.11.1", gpu="6.1").findings
    assert (finding.severity, finding.certainty) == ("warning", "possible")


def test_an_unlisted_vllm_is_free_to_choose_its_pytorch():
    made = plan("vllm==0.11.1", torch("2.9.0", "12.8", "9.10.2.21"))
    assert made.commands == (f"{PIP} install vllm==0.11.1",)
    assert summaries(made) == ["this is likely to break PyTorch 2.9.0, which works"]


def test_the_installer_finds_the_companion_of_a_newer_pytorch():
    made = plan("torchvision", torch("2.17.0", "13.2"))
    assert (made.commands, made.errors) == ((f"{PIP} install torch==2.17.0 torchvision",), ())


def test_vllm_on_orin_gets_the_pytorch_that_runs_there():
    made = plan("vllm", gpu="8.7", driver="595.78", platform="aarch64")
    assert made.commands[0] == f"{PIP} install {OWN_INDEX}cu132 torch==2.14.0+cu132"


def test_an_older_jetpack_is_sent_to_nvidias_builds():
    (error,) = plan("torch", gpu="8.7", driver="540.4", platform="aarch64").errors
    assert error.remedies[-1].summary == "use NVIDIA's build of PyTorch for this JetPack"


@pytest.mark.parametrize(
    ("words", "machine", "cause", "way_out"),
    [
        ("torch", {"gpu": "3.0", "driver": "470.82"}, "wheel-unavailable", "another GPU"),
        ("vllm", {"driver": "470.82"}, "wheel-unavailable", "driver from 470.82 to 580"),
        ("jax", {"python_version": "3.8.10"}, "wheel-unavailable", "use Python 3.12"),
        ("torch==2.5.1", {"gpu": "12.0"}, "wheel-unavailable", "leave the version out"),
        ("torch==2.6.0 torchvision==0.20.1", {}, "wheel-unavailable", "leave the version out"),
        ("torch", {"gpu": "19.0"}, "wheel-unavailable", "upgrade whycuda"),
        ("jax", {"os": "windows"}, "platform-unsupported", "WSL 2"),
        ("torch==2.5.1 jax==0.8.0", {}, "package-conflict", "separate environment"),
    ],
)
def test_nothing_fits(words, machine, cause, way_out):
    made = plan(words, **machine)
    assert (made.commands, made.errors[0].cause) == ((), cause)
    assert way_out in made.errors[0].remedies[0].summary


@pytest.mark.parametrize(
    ("gpu", "driver", "cause"),
    [
        ("6.1", "590.44", "driver-dropped-gpu"),
        ("12.0", "550.54", "driver-too-old"),
        ("12.0", "565.77", "driver-too-old"),
        ("8.0,8.9", "515.43", "driver-too-old"),
    ],
)
def test_a_driver_that_cannot_run_the_gpu_is_an_error(gpu, driver, cause):
    made = plan("torch", gpu=gpu, driver=driver)
    assert [it.cause for it in made.errors] == [cause]
    assert made.commands


def test_the_build_serves_every_named_gpu():
    assert plan("torch", gpu="12.0,7.0").commands == (f"{PIP} install torch==2.10.0",)
    assert plan("torch", gpu="12.0,3.7").errors[0].cause == "wheel-unavailable"


def test_what_is_unknown_is_said():
    made = plan("torch", gpu=None, driver=None)
    assert [it.what for it in made.unchecked] == ["kernels for the GPU", "the driver"]


def test_the_operating_systems_python_is_not_touched():
    assert plan("torch", externally_managed=True).commands == (
        "/env/bin/python -m venv gpu-env",
        "gpu-env/bin/python -m pip install torch==2.16.0",
    )


def test_a_lock_file_is_mentioned():
    assert "/project/uv.lock" in plan("torch", lock_file="/project/uv.lock").notes[0]


def test_conda_goes_on_where_it_installed_the_framework():
    cpu = torch("2.5.1", None, manager="conda")
    made = plan("torch torchvision", cpu, flavour="conda", conda_tool="mamba", gpu="7.0")
    assert made.commands == (
        "CONDA_OVERRIDE_CUDA=13.0 mamba install -p /env -c conda-forge 'pytorch=*=cuda*'"
        " 'torchvision=*=cuda*' 'cuda-version>=12,<13' 'cudnn<9.11'",
    )
    assert PIP in plan("jax", torch(), flavour="conda").commands[0]


def test_conda_is_asked_for_a_cuda_that_knows_the_gpu():
    (line,) = plan("cupy", flavour="conda", by="conda", gpu="12.0").commands
    assert line.endswith("'cupy>=13.4' 'cuda-version>=12.8,<13'")
    assert plan("cupy", flavour="conda", by="conda", gpu="12.0", driver="470.82").errors
    with pytest.raises(WhycudaError, match="not a conda environment"):
        plan("cupy", by="conda")


@pytest.mark.parametrize(
    "word", ["PyTorch==2.5.1", "torch=2.5.1", "torch==2.5.1+cu118", "torch~=2.5.0,"]
)
def test_versions_as_people_write_them(word):
    assert plan(word).commands == (f"{PIP} install torch==2.5.1",)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name what to install"),
        (["torhc"], "did you mean torch"),
        (["numpy"], "it can plan torch, torchvision"),
        (["torch; rm -rf"], "is not a package"),
        (["torch @ file:///torch.whl"], "names one file"),
    ],
)
def test_a_wrong_call(words, message):
    with pytest.raises(WhycudaError, match=message):
        parse_wanted(words)


@pytest.mark.parametrize(
    "words", ["torch torchaudio", "tensorflow", "vllm torchvision", "jax cupy onnxruntime torch"]
)
def test_every_machine_gets_commands_or_a_reason(words):
    for gpu, driver, os, present in itertools.product(
        (None, "3.5", "6.1", "8.9", "10.3", "12.1"),
        (None, "418.39", "470.82", "550.54", "595.45"),
        ("linux", "windows"),
        ((), torch("2.5.1+cpu", None)),
    ):
        made = plan(words, present, gpu=gpu, driver=driver, os=os)
        assert bool(made.commands) != any(it.system != MACHINE for it in made.errors)
        assert "None" not in render_plan(made)
        assert all(shlex.split(line)[-1] != "install" for line in made.commands)


def test_each_of_several_gpus_has_a_row_though_no_build_serves_all():
    made = plan("torch", gpu="12.0,6.1,3.0")
    assert [gpu.status for gpu in made.gpus] == ["ok", "ok", "error"]
    assert made.gpus[1].summary == f"by itself: {plan('torch', gpu='6.1').packages[0].title}"
    assert made.gpus[1].summary in render_plan(made)
    assert not made.commands


def test_a_companion_of_another_release_is_told_the_right_one():
    made = plan("torch==2.6.0 torchvision==0.20.1")
    assert "goes with torchvision 0.21" in render_plan(made)
