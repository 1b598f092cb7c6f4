"""What the name of a library or of a symbol tells: whose it is, and which version is wanted."""

import re

from whycuda.knowledge.libraries import (
    LibraryName,
    cudas_with,
    families,
    family_of_symbol,
    old_release_in,
    parse_name,
)
from whycuda.logs.templates import Facts
from whycuda.model.versions import major
from whycuda.registry.terms import system_by_term, with_terms

_KINDS = {
    "plugin": r"libnccl-(?:net|tuner|profiler|env).*"
    r"|(?:lib)?(?:ibverbs|mlx5|amdhip|tpu).*",
    "driver": r"lib(?:nvidia-|nvcuvid|nvoptix|dxcore).*|nvapi.*|nvcuvid.*|nvencodeapi.*",
    "runtime": r"fbgemm\.dll|(?:msvc[pr]|vcruntime|vcomp|libomp140|api-ms-win).*\.dll"
    r"|libstdc\+\+.*|libgomp.*|ld-linux.*",
    "backend": with_terms(".*(?:cuda|gpu).*|@library"),
}
_KINDS_OF_FAMILIES = {"cuda": "driver", "nvml": "driver"}
# For C++ names, the namespace that appears first is the function's own.
_PROVIDERS = {
    "cudnn": r"_Z[A-Z]{0,4}\d{1,2}cudnn",
    "python": r"_?Py[A-Z_]",
    "runtime": r"_Z[A-Z]{0,4}St|__cxa_",
}
_NVJITLINK_SYMBOL = re.compile(r"__nvJitLink[A-Za-z]+_(\d+)_(\d+)")
_TOOLKIT_FOLDER = re.compile(r"cuda[-/\\]v?(\d{1,2})\.\d")
_COMPONENTS = {"cudart": "cuda_runtime", "nvrtc": "cuda_nvrtc", "cupti": "cuda_cupti"}


def about_library(facts: Facts, lower: str) -> dict[str, str | None]:
    """Return the further facts that follow from the name of a message's library."""
    if "library" not in facts:
        return {}
    name = parse_name(facts["library"])
    if not name.family:
        library = facts["library"]
        kinds = (kind for kind, names in _KINDS.items() if re.fullmatch(names, library, re.I))
        return {"kind": next(kinds, None), "owner": system_by_term("library", library)}
    kind = _KINDS_OF_FAMILIES.get(name.family, "nvidia")
    derived: dict[str, str | None] = {"kind": kind, "family": name.family, "topic": "gpu"}
    if name.family == "cudnn":  # it tries `.so.9.1.0`, `.so.9.1` and `.so.9` in turn
        derived["library"] = re.sub(r"(?<=\.so\.[7-9])\.[.\d]+$", "", facts["library"])
    if kind != "driver":
        derived.update(_wanted(name, name.family, lower))
    return derived


def blamed_libraries(facts: Facts, subject: str) -> set[str]:
    """Return the families and files that a message names, in lower case."""
    if facts.get("kind") == "backend":  # what it lacks is one of its dependencies
        return set()
    named = (facts.get("library"), facts.get("requester"), subject)
    names = {parse_name(name).family for name in named if name}
    names |= {facts.get("provider"), facts.get("library"), subject if subject in families() else ""}
    return {name.lower() for name in names if name}


def _wanted(name: LibraryName, family: str, lower: str) -> dict[str, str | None]:
    title, number = families()[family].title, name.number
    seen = {int(found) for found in _TOOLKIT_FOLDER.findall(lower)}
    if not number:
        return {"wanted": title}
    if families()[family].separate:
        derived: dict[str, str | None] = {"wanted": f"{title} {major(number)}"}
        if family == "cudnn" and major(number) in (8, 9):
            cuda = 11 if seen == {11} or re.search(r"(?:so\.|64_)11", lower) else 12
            derived.update(_wheel(family, cuda, f"=={major(number)}.*"))
        return derived
    if not (cudas := cudas_with(name)):
        return {"wanted": title}
    exact = old_release_in(name)
    spelt = f"CUDA {exact or ' or '.join(map(str, cudas))}"
    wanted = spelt if family == "cudart" else f"{spelt}'s {title}"
    derived = {"wanted": wanted, "old_cuda": "yes" if max(cudas) < 12 else None}
    derived["wanted_cuda"] = exact or str(cudas[0])
    if seen and seen.isdisjoint(cudas):
        derived["seen_cuda"] = " and ".join(map(str, sorted(seen)))
    if "builtins" not in name.stem:  # those belong to one minor release
        derived.update(_wheel(family, max(seen.intersection(cudas) or cudas)))
    return derived


def _wheel(family: str, cuda: int, version: str = "") -> dict[str, str | None]:
    known = families()[family]
    wheel = known.wheel_for(cuda)
    shared = cuda >= 13 and not known.suffixed
    return {
        "requirement": wheel and wheel + version,
        "component": f"cu{cuda}" if shared else _COMPONENTS.get(family, family),
        "dll_folder": r"bin\x86_64" if shared else "bin",
    }


def about_symbol(facts: Facts, lower: str) -> dict[str, str | None]:
    """Return the further facts that follow from the name of a message's symbol."""
    if "symbol" not in facts:
        return {}
    symbol = facts["symbol"]
    providers = (name for name, start in _PROVIDERS.items() if re.match(start, symbol))
    provider = family_of_symbol(symbol) or system_by_term("symbol", symbol)
    provider = provider or next(providers, facts.get("family"))
    if "version libcudnn" in lower and not provider:
        provider = "cudnn"
    derived = {"provider": provider, "caller": parse_name(facts.get("requester", "")).family}
    if provider in families():
        derived["wanted"] = families()[provider].title
    if version := _NVJITLINK_SYMBOL.fullmatch(symbol):
        derived.update(need=f"{version[1]}.{version[2]}", cuda=version[1])
    return derived
