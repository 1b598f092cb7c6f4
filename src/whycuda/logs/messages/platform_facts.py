"""What the text around a message tells of where the program ran."""

import re

from whycuda.logs.templates import Facts

_WINDOWS = re.compile(
    r"(?<!\w)[a-z]:\\|(?<![\w/.:-])[a-z]:/\w|\w\.(?:dll|exe|pyd|lib|mexw64)\b|\w\\\w+\\\w|winerror"
    r"|dll load|lnk\d{4}|error c\d{4}|visual studio|with msvc|0xc0000|win_amd64|access violation"
    r"|\bnmake\b|the system cannot find the|is not recognized as|\[msc v\.|_windows_portable"
)
_WORD_SIZES = {
    "32": re.compile(r"-m32\b|--machine 32|/machine:x86|32 bit \(intel\)|temp\.win32|\\x86\\cl"),
    "64": re.compile(r"-m64\b|--machine 64|/machine:x64|amd64|\\x64\\(?:cl|link)"),
}
_OLD_SDKS = {"11": r"8.0\Lib\win8", "12": r"8.1\Lib\winv6.3"}
_VISUAL_STUDIO = re.compile(r"visual\sstudio\s(\d\d)\.0")
# The first that fits is taken: a pod is a container too, and a hosted notebook runs in one.
_SETTINGS = {
    "kubernetes": re.compile(r"kubelet|kubectl|kubernetes|k8s|daemonset|nvidia\.com/gpu"),
    "notebook": re.compile(r"(?<![\w.])/(?:content|kaggle)/|google[./]colab"),
    "jetson": re.compile(r"jetson|jetpack|\btegra|\bl4t\b"),
    "container": re.compile(
        r"docker|podman|nvidia-container|apptainer|singularity|root@[0-9a-f]{12}\b|frigate|immich"
        r"|jellyfin-ffmpeg|tdarr|unraid|runpod"
        r"|(?<![\w.])/(?:app|usr/src/app|(?:\w{1,20}-)?workspace|opt/venv|opt/conda/(?:lib|envs))/"
    ),
    "wsl": re.compile(r"\bwsl2?\b|/mnt/[cd]/"),
    "cluster": re.compile(r"slurm|\bsrun\b|\bsbatch\b|(?<![\w.])/(?:scratch|gpfs|lustre)/"),
    "mac": re.compile(
        r"macbook|\bon (?:a|my) mac\b|\w\.dylib\b|/opt/homebrew/|/library/frameworks/"
    ),
}


def about_platform(facts: Facts, lower: str) -> dict[str, str | None]:
    """Return the operating system, and what else the remedies must fit on it."""
    if ".so" in facts.get("library", "") or not _WINDOWS.search(lower):
        return {"os": "linux", "setting": _first_shown(_SETTINGS, lower)}
    bits = _first_shown(_WORD_SIZES, lower)
    studio = _VISUAL_STUDIO.search(lower)
    return {
        "os": "windows",
        "bits": bits,
        "processor": bits and {"32": "x86", "64": "x64"}[bits],
        "old_sdk": _OLD_SDKS.get(studio[1]) if studio else None,
    }


def _first_shown(signs: dict[str, re.Pattern[str]], lower: str) -> str | None:
    return next((name for name, sign in signs.items() if sign.search(lower)), None)
