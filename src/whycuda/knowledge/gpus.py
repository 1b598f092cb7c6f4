"""GPUs by name, as people write them and as `nvidia-smi` prints them."""

import re
from collections.abc import Iterable
from functools import cache

from whycuda.knowledge.architectures import architecture
from whycuda.knowledge.tables import lazy_table
from whycuda.model.base import Record, WhycudaError
from whycuda.model.what_if import WhatIf

_BRANDS = re.compile(r"nvidia|geforce|tesla|\bnvgpu\b")
_CAPABILITY = re.compile(r"(?:sm_?)?([1-9]\d?)\.?(\d)[af]?", re.ASCII)
# In prose, a bare `A2` or `M4` is seldom a GPU, and `#L40` is a line.
_IN_PROSE = (
    r"(?<![\w#/.=-])(?=((?i:nvidia|geforce|tesla|quadro|titan|jetson|dgx|[gr]tx?).{2,40}"
    r"|(?:[A-Z]{1,2}\d{2,4}[A-Z]?|T4|L4)\b|[2-5]0[5-9]0(?= ?(?:Ti|SUPER)\b)))"
)
_SUFFIXES = {"ti": "Ti", "super": "SUPER", "laptop": "Laptop"}
_LONGEST_NAME, _MOST_OFFERED = 100, 6


class KnownGpu(Record, frozen=True):
    name: str
    capability: str


class _Table(Record, frozen=True):
    source: str
    models: dict[str, tuple[str, ...]]


_table = lazy_table("gpus", _Table)


def known_gpus() -> list[KnownGpu]:
    return [KnownGpu(name, each) for each, names in _table().models.items() for name in names]


def capability_of(name: str) -> str | None:
    """Return the compute capability of a GPU, unless its name is unknown or fits several."""
    found = _cut_short(name[:-3]) if name.endswith("...") else _models_named(name)
    return found[0].capability if _agree(found) else None


def gpus_in(text: str) -> list[KnownGpu]:
    """Return the GPUs that prose names beyond doubt, in order."""
    found, end = [], 0
    for match in re.finditer(_IN_PROSE, text):
        if match.start() < end:
            continue
        words = _words(match[1])
        models = _at_start(words) or (_containing(words) if match[1].isdigit() else [])
        if _agree(models):
            found.append(models[0])
            end = match.start() + len(models[0].name)
    return list(dict.fromkeys(found))


def parse_what_if(gpu: object, driver: object) -> WhatIf:
    """Read the options. `gpu` is one value of `--gpu`, a collection of them, or None."""
    if isinstance(gpu, str) or not isinstance(gpu, Iterable):
        gpu = () if gpu is None else (gpu,)
    gpus = dict.fromkeys(_gpu(each.strip()) for given in gpu for each in _split(str(given)))
    return WhatIf(
        ",".join(dict.fromkeys(it.capability for it in gpus)) or None,
        None if driver is None else _driver(str(driver)),
        tuple((it.name, it.capability) for it in gpus if it.name),
    )


def _words(name: str) -> list[str]:
    """Return the runs of letters and of digits, without the brands: `a`, `100`, `sxm`, `4`."""
    return re.findall(r"[a-z]+|[0-9]+", _BRANDS.sub(" ", name[:_LONGEST_NAME].lower()))


@cache
def _by_key() -> dict[str, list[KnownGpu]]:
    found: dict[str, list[KnownGpu]] = {}
    for gpu in known_gpus():
        found.setdefault("".join(_words(gpu.name)), []).append(gpu)
    return found


def _agree(models: list[KnownGpu]) -> bool:
    return len({it.capability for it in models}) == 1


def _models_named(name: str) -> list[KnownGpu]:
    """Return the models that a name may mean: the one in it, or those of which it is a part."""
    words = _words(name)
    # Further inside, a known name may be a part of an unknown one.
    starts = (at for at in range(len(words)) if not at or words[at - 1] in ("grid", "quadro", "x"))
    held = next(filter(None, (_at_start(words[at:]) for at in starts)), None)
    without_suffix = [it for it in words if it not in (*_SUFFIXES, "gpu")]
    return held or _containing(without_suffix)


def _at_start(words: list[str]) -> list[KnownGpu]:
    """Return the models with the longest name that the words begin with."""
    for end in range(len(words), 0, -1):
        if models := _by_key().get("".join(words[:end])):
            return [] if words[end : end + 1] == ["m"] else models  # a laptop's may be another chip
    return []


def _containing(words: list[str]) -> list[KnownGpu]:
    """Return the models whose names have all these words, as `4090` and `Orin` do."""
    is_telling = len("".join(words)) > 3
    return [it for it in known_gpus() if is_telling and set(words) <= set(_words(it.name))]


def _cut_short(start: str) -> list[KnownGpu]:
    words = _words(start)
    begun = (models for key, models in _by_key().items() if key.startswith("".join(words)))
    return [it for models in begun for it in models] or _models_named(start)


def _split(given: str) -> list[str]:
    has_decimal_comma = re.fullmatch(r"\d\d?,\d", given)
    return [given] if has_decimal_comma else given.split(",")


def _gpu(given: str) -> KnownGpu:
    """Return the GPU for a model's name, or one without a name for `8.6`, `86` or `sm_86`."""
    match = _CAPABILITY.fullmatch(given)
    if match and (architecture(capability := f"{match[1]}.{match[2]}") or not given.isdigit()):
        return KnownGpu("", capability)
    models = _models_named(given)
    if _agree(models):
        model = min(models, key=lambda it: len(it.name))
        suffixes = (_SUFFIXES[word] for word in _words(given) if word in _SUFFIXES)
        return KnownGpu(" ".join((model.name, *suffixes)), model.capability)
    if match:
        return KnownGpu("", f"{match[1]}.{match[2]}")
    if models:
        raise WhycudaError(f"--gpu {given!r} may be {_offered(models)}: give one, or its number")
    near = f"the nearest names are {_offered(it)}" if (it := _nearest(given)) else "an A100 has 8.0"
    raise WhycudaError(
        f"--gpu takes a GPU's name or compute capability, not {given!r}: {near}; "
        "`nvidia-smi --query-gpu=name,compute_cap --format=csv` tells both"
    )


def _nearest(given: str) -> list[KnownGpu]:
    import difflib

    keys = difflib.get_close_matches("".join(_words(given)), _by_key(), n=4)
    return [it for key in keys for it in _by_key()[key]]


def _offered(models: list[KnownGpu]) -> str:
    names = [f"{it.name} ({it.capability})" for it in models[:_MOST_OFFERED]]
    return ", ".join(names) + " or others" * (len(models) > _MOST_OFFERED)


def _driver(given: str) -> str:
    if not re.fullmatch(r"[1-9]\d{2,3}(\.\d{1,4}){0,2}", given):
        is_cuda = re.fullmatch(r"\d\d?\.\d", given)
        hint = ", which is a version of CUDA; `nvidia-smi` shows both" if is_cuda else ""
        raise WhycudaError(f"--driver takes a driver version such as 570.86, not {given!r}{hint}")
    return given
