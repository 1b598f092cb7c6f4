"""A file's faults get one change, and the file is sound once that is made."""

import pytest

from whycuda.model.requirements import requirement_name

FILE = "requirements.txt"
BLACKWELL = {"gpu": "RTX 5090"}


def change_for(folder, lines, **machine):
    """The only remedy with installations, and the requirements in it by name."""
    folder.write(FILE, "\n".join(lines.split()))
    findings = folder.check(FILE, "--python-version", "3.11", **machine)["findings"]
    (remedy,) = (it for each in findings for it in each["remedies"] if it["file_lines"])
    asked = [it for action in remedy["actions"] for it in action["packages"]]
    return remedy, {requirement_name(it): it for it in asked}


@pytest.mark.parametrize(
    ("lines", "machine", "moved"),
    [
        ("torch==2.1.2 torchvision==0.17.2 numpy==2.1.3", BLACKWELL, "torch torchvision"),
        ("torch==2.1.2 xformers==0.0.23.post1", BLACKWELL, "torch xformers"),
        ("torch==2.9.1 torchvision==0.21.0 vllm==0.8.5.post1", {}, "torch"),
        ("torch==2.1.2 torchvision==0.17.2 numpy==2.1.3", {}, "torchvision numpy"),
        ("torch==2.5.1 torchaudio==2.6.0", {**BLACKWELL, "driver": "570.86"}, "torch torchaudio"),
        ("jax[cuda12]==0.4.38 jaxlib==0.4.35", {}, "jaxlib"),
    ],
)
def test_the_changed_file_has_no_fault(folder, lines, machine, moved):
    _, asked = change_for(folder, lines, **machine)
    assert sorted(asked) == sorted(moved.split())
    changed = {requirement_name(it): it for it in lines.split()} | asked
    folder.write(FILE, "\n".join(changed.values()))
    assert folder.faults(FILE, "--python-version", "3.11", **machine) == []


def test_what_came_with_the_old_build_is_to_be_removed(folder):
    lines = "torch==2.0.1+cu118 triton==2.0.0 nvidia-cudnn-cu11==8.5.0.96 nvidia-ml-py==12.535.77"
    remedy, _ = change_for(folder, lines, **BLACKWELL)
    index = "https://download.pytorch.org/whl/cu118"
    assert remedy["summary"].endswith(f"remove triton, nvidia-cudnn-cu11 and the index {index}")


def test_a_fault_that_the_change_would_bring_is_named(folder):
    folder.write(FILE, "torch==2.4.1\nflash-attn==2.6.3")
    ((_, _, evidence),) = folder.faults(FILE, **BLACKWELL)
    assert "upgrade flash-attn from 2.6.3 to 2.8.3" in evidence


def test_frameworks_clash_only_over_the_wheels_that_they_ask_for(folder):
    folder.write(FILE, "torch==2.4.1\ntensorflow[and-cuda]==2.15.1")
    assert folder.errors(FILE) == ["package-conflict"]
    folder.write(FILE, "torch==2.4.1\ntensorflow==2.15.1")
    assert folder.errors(FILE) == []


@pytest.mark.parametrize(
    ("lines", "gpu", "words"),
    [
        ("torch==2.5.1 flash-attn==2.7.4.post1", "T4", "without flash-attn"),
        ("torch==2.5.1 deepspeed==0.13.1 numpy==2.1.3", "T4", "upgrade deepspeed from 0.13.1 to "),
    ],
)
def test_packages_that_are_published_as_source(folder, lines, gpu, words):
    folder.write(FILE, "\n".join(lines.split()))
    findings = folder.check(FILE, gpu=gpu)["findings"]
    assert words in " ".join(it["summary"] for each in findings for it in each["remedies"])


def test_a_lock_with_a_version_that_is_none_keeps_its_remedies(folder):
    rows = {"onnxruntime-gpu": "1.20.2 or so", "onnxruntime": "1.20.1"}
    packages = (f'[[packages]]\nname = "{name}"\nversion = "{it}"' for name, it in rows.items())
    folder.write("pylock.toml", "\n".join(('lock-version = "1.0"', 'created-by = "x"', *packages)))
    assert "package-conflict" in [cause for _, cause, _ in folder.faults("pylock.toml")]
