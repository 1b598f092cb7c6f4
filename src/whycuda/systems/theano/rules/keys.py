"""Flags and values that stop Theano, and keys that it never reads."""

import re
from collections.abc import Iterator

from whycuda.sdk.remedies import Remedy, SettingEdit
from whycuda.sdk.rules import Evidence, Finding, listed
from whycuda.sdk.versions import numbers

from ..facts import ConfigEntry, TheanoFacts
from ..flags import read_flags
from ..release_table import NEVER_RELEASED
from .base import TheanoContext

_DEVICES = {"cpu": "cpu", "gpu": r"gpu\d*", "cuda": r"cuda\d*", "opencl": r"opencl\d+:\d+"}
_DEVICE_KEYS = ("device", "init_gpu_device")
# A key that was never read was never tried. `fix` puts in force only what it can then verify.
_JUDGED = (*_DEVICE_KEYS, "cuda.", "dnn.", "nvcc.", "cxx")
_SEPARATE_VALUE = re.compile(r"(?<!\S)(-[\w-]+) +(?=[^\s-])")


def findings(theano: TheanoContext) -> Iterator[Finding]:
    of_flags = list(_misread_flags(theano))
    yield from of_flags
    for entry in theano.facts.entries:
        if entry.standing == "read" and (entry.path or not of_flags):
            yield from _wrong_value(theano, entry)
        elif entry.standing == "misplaced":
            yield _misplaced(theano, entry)
        elif entry.standing == "unknown":
            yield _unknown(theano, entry)


def _misread_flags(theano: TheanoContext) -> Iterator[Finding]:
    variable, text = theano.facts.flags_variable, theano.facts.flags
    evidence = [Evidence("variable", f"{variable}={text}")]
    if (read := read_flags(text)) is None:
        summary = f"{theano.name} cannot read {variable}, in which a quote is not closed"
        remedy = Remedy("close the quote, and end no value with a backslash")
        yield theano.invalid(variable, summary, evidence, remedy)
        return
    text, why = text.strip(), ""
    if re.fullmatch(r"""(["'])[^"']*=[^"']*,[^"']*=[^"']*\1""", text):
        text, why = text[1:-1], "its quotes make one value of all its settings"
    elif any(re.search(r"\s[\w.]+=", read.get(key, "")) for key in ("device", "floatX", "mode")):
        text, why = re.sub(r"\s+(?=[\w.]+=)", ",", text), "it has spaces in place of commas"
    meant = read_flags(text, escapes=theano.snapshot.host.os != "windows") or read
    if not why and meant != read and any(re.search(r"[A-Za-z]:[^\\/]", it) for it in read.values()):
        why = "the backslashes in its paths are dropped"
    if why:
        flags = {key: value.replace("\\", "/") for key, value in meant.items()}
        evidence += [Evidence("read as", f"{key} = {value}") for key, value in read.items()]
        summary = f"{theano.name} misreads {variable}: {why}"
        yield theano.invalid(variable, summary, evidence, theano.set_flags("correct that", flags))


def _wrong_value(theano: TheanoContext, entry: ConfigEntry) -> Iterator[Finding]:
    facts, key, value = theano.facts, entry.key, entry.value
    if key == "device" or (key in _DEVICE_KEYS and value):
        yield from _wrong_device(theano, entry)
    elif entry.withdrawn and value:
        summary = f"{theano.name} refuses `{facts.spelled(key)}`, a key of earlier releases"
        yield theano.invalid(key, summary, [theano.shown(entry)], theano.set_keys({key: None}))
    elif entry.allowed and value not in entry.allowed:
        yield _refused(theano, entry, listed(entry.allowed, 6), _meant(facts, entry))
    elif entry.number and not _is_number(value, entry.number):
        takes = "a whole number" if entry.number == "int" else "a number"
        yield _refused(theano, entry, takes, _meant(facts, entry))
    elif key == "nvcc.flags" and not all(word[0] == "-" for word in value.split()):
        joined = _SEPARATE_VALUE.sub(r"\1=", value)
        better = joined if all(word[0] == "-" for word in joined.split()) else None
        yield _refused(theano, entry, "words that start with `-`", better)
    elif key == "cxx" and not value and facts.backend != "cpu":
        summary = f"{theano.name} cannot use the GPU, since `cxx` turns its compiler off"
        yield theano.invalid(key, summary, [theano.shown(entry)], theano.set_keys({key: None}))


def _meant(facts: TheanoFacts, entry: ConfigEntry) -> str | None:
    """Return the value as the release accepts it, where that is plain."""
    plain, backends = _plain(entry.value), facts.backends
    if entry.key in _DEVICE_KEYS:
        device = plain.lower().replace("cuda:", "cuda").replace("gpu:", "gpu")
        device = device if "gpu" in backends else device.replace("gpu", "cuda")
        return device if any(re.fullmatch(_DEVICES[it], device) for it in backends) else None
    if entry.allowed:
        alike = (each for each in entry.allowed if each.lower() == plain.lower())
        return plain if plain in entry.allowed else next(alike, None)
    if entry.number:
        return plain if _is_number(plain, entry.number) else None
    return None if entry.withdrawn else " ".join(entry.value.strip().splitlines())


def _wrong_device(theano: TheanoContext, entry: ConfigEntry) -> Iterator[Finding]:
    backends, better = theano.facts.backends, _meant(theano.facts, entry)
    key, plain = entry.key, _plain(entry.value).lower()
    takes_any_cpu = () < numbers(theano.system.version) < (0, 8)
    if better == entry.value or (takes_any_cpu and entry.value.startswith("cpu")):
        return
    if backends == ("cpu",) and plain.startswith(("gpu", "cuda", "opencl")):
        summary = f"{theano.name} has no GPU back end, and refuses `{key}={plain}`"
        remedy = Remedy(f"remove `{key}`, and use the GPU through JAX, with `mode=JAX`")
        yield theano.invalid(key, summary, [theano.shown(entry)], remedy)
    elif better and plain.startswith("gpu") and "gpu" not in backends:
        summary = f"{theano.name} refuses `{key}={plain}`, the old back end's name for the GPU"
        yield theano.invalid(key, summary, [theano.shown(entry)], theano.set_keys({key: better}))
    else:
        yield _refused(theano, entry, f"{listed(backends, 4)}, with a number after a GPU", better)


def _refused(theano: TheanoContext, entry: ConfigEntry, takes: str, better: str | None) -> Finding:
    key = theano.facts.spelled(entry.key)
    evidence = [theano.shown(entry), Evidence("needs", f"`{key}` takes only {takes}")]
    if re.search(r"\s[#;]", entry.value):
        evidence.append(Evidence("because", "the comment counts as a part of the value"))
    by_hand = Remedy(f"correct `{key}` in {entry.source}")
    remedy = theano.set_keys({entry.key: better}) if better else by_hand
    summary = f"{theano.name} refuses the value of `{key}`"
    return theano.invalid(entry.key, summary, evidence, remedy)


def _misplaced(theano: TheanoContext, entry: ConfigEntry) -> Finding:
    facts, evidence = theano.facts, [theano.shown(entry)]
    _, section, option = facts.place_of(entry.key)
    right = f"`{option}` under `[{section}]`" if entry.path else f"`{facts.spelled(entry.key)}`"
    wrong = f"under `[{entry.section}]`" if entry.path else "as it is written"
    summary = f"{theano.name} never reads `{entry.written}` {wrong}, only {right}"
    if in_force := facts.entry(entry.key):
        evidence.append(Evidence("harmless", f"the key is set in {in_force.source} as well"))
        return theano.invalid(entry.written, summary, evidence, severity="note")
    if (value := _meant(facts, entry)) is None:
        remedy = Remedy(f"make it {right} with a value that is accepted, or remove it")
    elif not (entry.allowed or entry.number or entry.key.startswith(_JUDGED)):
        remedy = Remedy(f"make it {right} if its value is still right, or remove it")
    elif entry.path:
        removal = SettingEdit(entry.path, entry.section or "", entry.written, None)
        edits = [removal, SettingEdit(entry.path, section, option, value)]
        remedy = theano.edit(f"make it {right} in {entry.path}", edits)
    else:
        renamed = {entry.written: None, facts.spelled(entry.key): value}
        remedy = theano.set_flags(
            f"make it {right}", {**(read_flags(facts.flags) or {}), **renamed}
        )
    wants_gpu = entry.key == "device" and _plain(entry.value).startswith(("gpu", "cuda"))
    if wants_gpu and facts.backends != ("cpu",):
        evidence.append(Evidence("so", "it runs on the CPU, and does not say so"))
        return theano.invalid(entry.written, summary, evidence, remedy)
    return theano.invalid(entry.written, summary, evidence, remedy, severity="warning")


def _unknown(theano: TheanoContext, entry: ConfigEntry) -> Finding:
    why, remedies = "this release has no such key, and goes on without it", []
    if entry.key == NEVER_RELEASED:
        why = "no release of Theano has this flag, and each goes on without it"
    elif entry.key == "device":
        why = "it has no GPU back end of its own, and goes on with the CPU"
    elif entry.resembles:
        remedies = [Remedy(f"if `{theano.facts.spelled(entry.resembles)}` is meant, write that")]
    evidence = [theano.shown(entry), Evidence("harmless", why)]
    summary = f"`{theano.facts.spelled(entry.key)}` does nothing in {theano.name}"
    return theano.invalid(entry.key, summary, evidence, *remedies, severity="note")


def _plain(value: str) -> str:
    """Return a value without a comment, quotes or a comma from the flags' syntax."""
    return re.split(r"\s[#;]", value)[0].strip(" \t,\xa0").strip("'\"")


def _is_number(value: str, kind: str) -> bool:
    try:
        (int if kind == "int" else float)(value)
    except ValueError:
        return False
    return True
