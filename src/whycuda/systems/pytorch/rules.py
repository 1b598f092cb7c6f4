"""Settings of PyTorch's allocator that it cannot read. Recent releases abort in their import."""

import re
from collections.abc import Iterator

from whycuda.sdk.records import System
from whycuda.sdk.remedies import variable_remedy
from whycuda.sdk.rules import Evidence, Finding, Snapshot, new_finding, titled, variable_evidence
from whycuda.sdk.versions import release

# In order of precedence, each with the first release that is sure to read it strictly.
_VARIABLES = {"PYTORCH_CUDA_ALLOC_CONF": (2, 0), "PYTORCH_ALLOC_CONF": (2, 10)}
_FIRST_TO_SKIP_LINE_ENDS = (2, 9)
_NUMBER = r"\+?\.?\d[^,:\[\]]*"  # whatever follows the digits is ignored
# Releases add options, so an unknown name passes.
_OPTION = (
    rf"expandable_segments:(?:True|False)|max_split_size_mb:{_NUMBER}"
    r"|(?!expandable_segments:|max_split_size_mb:)"
    rf"\w+:(?:\[[^\[\]]*\]|{_NUMBER}|(?!{_NUMBER})[^,:;=\[\]]+)"
)
_OPTIONS = rf"(?:(?:{_OPTION})(?:,|\Z))*"


def findings(snapshot: Snapshot, system: System) -> Iterator[Finding]:
    name = next((name for name in _VARIABLES if name in snapshot.variables), None)
    if not (name and system.gpu_build):
        return
    given = snapshot.variables[name].value
    version = release(system.version)
    as_read = "".join(given.split()) if version >= _FIRST_TO_SKIP_LINE_ENDS else given
    if version < _VARIABLES[name] or _is_readable(as_read):
        return
    meant = _corrected(given)
    summary = "write it as PyTorch reads it" if meant else f"unset {name}"
    remedy = variable_remedy(snapshot, name, meant, summary)
    example = Evidence(
        "expected", "a list such as `expandable_segments:True,max_split_size_mb:128`"
    )
    yield new_finding(
        system.id,
        "config-invalid",
        name,
        f"{titled(system)} cannot read the value of {name}",
        [variable_evidence(snapshot, name), example],
        [remedy],
        stage="start",
        traits=["aborts"],
    )


def _is_readable(value: str) -> bool:
    return bool(re.fullmatch(_OPTIONS, value.replace(" ", "")))


def _corrected(given: str) -> str | None:
    """Return the value with its punctuation put right, if that makes it readable."""
    value = re.sub(r" ?[:=] ?", ":", " ".join(given.strip("\r\n\t '\"").split()))
    value = re.sub(r"[ ;,]+", ",", value)
    value = re.sub(r"(?i)(?<=expandable_segments:)(true|1)\b", "True", value)
    value = re.sub(r"(?i)(?<=expandable_segments:)(false|0)\b", "False", value)
    return value if value and _is_readable(value) else None
