"""The facts in and around a message that decide its cause and fill in its advice."""

import re
from functools import cache

from whycuda.knowledge.architectures import architecture
from whycuda.knowledge.drivers import first_cuda_with_ptx, minimum_driver, native_driver
from whycuda.knowledge.libraries import base_name
from whycuda.logs.messages.library_facts import about_library, about_symbol
from whycuda.logs.messages.platform_facts import about_platform
from whycuda.logs.messages.python_facts import about_python, failing_package
from whycuda.logs.signatures import systems
from whycuda.logs.templates import Facts, os_of
from whycuda.model.versions import cudnn_numbers, dotted, numbers
from whycuda.registry.known import applications
from whycuda.registry.terms import with_terms

Derived = dict[str, str | None]

_GPU = re.compile(
    r"cu(?:da|dnn|blas|fft|rand|solver|sparse)|nccl|nvcc|nvidia|gpu|\.cu\b|ptxas|nvrtc|nvenc"
)
_CACHE = re.compile(with_terms(r"\.nv[/\\]|kernel_cache|tmpxft|@cache-path"), re.IGNORECASE)
_CACHE_CODE = re.compile(with_terms("@cache-code"))
_TEMPORARY = re.compile(r"[/\\]te?mp", re.IGNORECASE)
_HEADER = re.compile(r".+\.(?:h|hpp|cuh)", re.IGNORECASE)
_PYTHON = re.compile(r"\.pyx?\b|site-packages")
_UNITS = {"b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SIZE = re.compile(r"([\d.]+)\s?(\w)")


def facts_of_message(captured: Facts, file: str, context: str, end: int) -> Facts:
    """Return a message's facts. It ends at `end` in `context`, and `file` holds its signature."""
    lower = context.lower()
    facts = {name: " ".join(value.split()) for name, value in captured.items() if value}
    for derive in (_names, _versions, _architecture, _memory):
        _add(facts, derive(facts))
    _add(facts, _system(_system_of(file, lower, end), lower))
    _add(facts, {"printed_by": file, "failing": failing_package(facts, context[:end])})
    _add(facts, _blamed(facts))
    _add(facts, _program(file, facts, lower))
    facts.update(_language(lower, facts.get("system")))
    _add(facts, about_platform(facts, lower))
    _add(facts, about_python(facts, context))
    _add(facts, _place(facts, context))
    _add(facts, about_library(facts, lower))
    _add(facts, about_symbol(facts, lower))
    _add(facts, _driver(facts))
    return facts


def facts_of_text(text: str, sequel: str) -> Facts:
    """Return the facts of a text that ends in an error which no signature knows."""
    return facts_of_message({}, "", f"{text}\n{sequel}", len(text))


def _language(lower: str, system: str | None) -> Facts:
    """Return the program's language as a fact, if it is not Python."""
    pattern, owners = _marks()
    marks = () if _PYTHON.search(lower) else pattern.findall(lower)
    named = [system, *map(owners.get, marks)]
    return next(({"language": name} for name in applications() if name in named), {})


def _add(facts: dict[str, str], derived: Derived) -> None:
    facts.update((name, value) for name, value in derived.items() if value)


@cache
def _marks(*, of_programs: bool = False) -> tuple[re.Pattern[str], dict[str, str]]:
    """Return a pattern for the marks, and each one's system. Its own id marks no other."""
    chosen = {name: it for name, it in systems().items() if it.program == of_programs}
    owners = {mark: name for name, system in chosen.items() for mark in system.marks}
    owners |= {name: name for name, system in chosen.items() if name in system.marks}
    words = "|".join(map(re.escape, sorted(owners, key=len, reverse=True)))
    return re.compile(rf"(?:(?<![a-z])|(?<=lib)|(?=\W))({words})"), owners


def _system_of(file: str, lower: str, end: int) -> str | None:
    """Return the system that prints a message, is named around it, or words its errors so."""
    if file and systems()[file].marks:
        return file
    habits = (name for name, it in systems().items() if any(w in lower for w in it.usual_words))
    return _system_near(lower, end) or next(habits, None)


def _system_near(lower: str, end: int) -> str | None:
    """Return the last system named up to the message, a traceback's innermost, or else the next."""
    pattern, owners = _marks()
    before = pattern.findall(lower, 0, end)
    mark = before[-1] if before else next(iter(pattern.findall(lower, end)), None)
    return owners[mark] if mark else None


def _system(name: str | None, lower: str) -> Derived:
    if not name:
        return {"who": "the program", "topic": "gpu" if _GPU.search(lower) else None}
    system = systems()[name]
    return {"system": name, "who": system.title, "package": system.package, "topic": "gpu"}


def _blamed(facts: Facts) -> Derived:
    """Return the system whose installed file the message names, or else the one at work."""
    _, _, file = facts.get("path", "").lower().partition("-packages")
    return {"blamed": _system_near(file, len(file)) or facts.get("system")}


def _program(file: str, facts: Facts, lower: str) -> Derived:
    """Return the program that prints the message, or else the first one named around it."""
    pattern, owners = _marks(of_programs=True)
    named = (owners.get(mark[1]) for mark in pattern.finditer(lower))
    name = file if file and systems()[file].program else next(filter(None, named), None)
    who = systems()[name].title if name and "system" not in facts else None
    return {"program": name, "who": who}


def _names(facts: Facts) -> Derived:
    derived: Derived = {it: base_name(facts.get(it, "")) for it in ("library", "requester", "file")}
    derived["path"] = facts.get("file") or facts.get("requester") or facts.get("library")
    if _HEADER.fullmatch(derived["file"] or ""):
        derived["header"] = derived["file"]
    return derived


def _place(facts: Facts, context: str) -> Derived:
    path = facts.get("path", "")
    cached = _CACHE.search(path) or ("file" in facts and _CACHE_CODE.search(context))
    return {"place": "cache" if cached else "temporary" if _TEMPORARY.search(path) else None}


def _version(text: str) -> tuple[int, ...]:
    """Return a version's numbers, also from `8, 5, 0` and from cuDNN's 7102 or 90100."""
    parts = numbers(re.sub(", ?", ".", text))
    return cudnn_numbers(parts[0]) if len(parts) == 1 and parts[0] >= 1000 else parts


def _versions(facts: Facts) -> Derived:
    have, need = (_version(facts.get(name, "")) for name in ("have", "need"))
    derived: Derived = {
        name: dotted(version)
        for name, version in (("have", have), ("need", need))
        if "." not in facts.get(name, "")  # a driver's `535.54.03` keeps its zero
    }
    if have and need and have != need:
        older = "older" if have < need else "newer"
        derived["order"] = older if have[0] == need[0] else "other-major"
        derived["newer"] = "yes" if have > need else None
    if (number := facts.get("driver_cuda", "")).isdigit() and int(number) >= 1000:
        derived["driver_cuda"] = f"{int(number) // 1000}.{int(number) % 1000 // 10}"
    if "ptx" in facts:
        derived["cuda"] = first_cuda_with_ptx(facts["ptx"])
    return derived


def _driver(facts: Facts) -> Derived:
    needed = native_driver if "ptx" in facts else minimum_driver
    runs, wanted = (_version(facts.get(name, ""))[:2] for name in ("driver_cuda", "cuda"))
    return {
        "driver": needed(facts.get("cuda", ""), os_of(facts)),
        "driver_suffices": "yes" if wanted and runs >= wanted else None,
    }


def _architecture(facts: Facts) -> Derived:
    digits = "".join(re.findall(r"\d", facts.get("arch", "")))
    if len(digits) < 2:
        return {}
    target = facts["arch"] if facts["arch"][0].isalpha() else f"sm_{digits}"
    return {"target": target, **about_capability(f"{digits[:-1]}.{digits[-1]}")}


def about_capability(capability: str) -> Derived:
    """Return a compute capability as a fact, with its generation and the CUDAs that know it."""
    derived: Derived = {"capability": capability}
    if known := architecture(capability):
        derived["generation"] = known.name
        derived.update(first_cuda=known.first_cuda, last_cuda=known.last_cuda)
    return derived


def _bytes(size: str) -> float:
    match = _SIZE.match(size)
    return float(match[1]) * _UNITS[match[2].lower()] if match else 0


def _memory(facts: Facts) -> Derived:
    """Return whether other processes fill the GPU, and whether the program asks for too much."""
    if not {"total", "free", "own"} <= facts.keys():
        return {}
    total, free, own = (_bytes(facts[it]) for it in ("total", "free", "own"))
    asked = _bytes(facts.get("asked", ""))
    others = total - free - own
    # A context and the libraries' kernels, which a framework does not count, take up to 1.5 GiB.
    crowded = others > max(total / 2, 1.5 * _UNITS["g"]) and own + asked < total
    return {
        "others": f"{others / _UNITS['g']:.1f} GiB" if crowded else None,
        "exceeds": "yes" if asked and own + asked > total else None,
    }
