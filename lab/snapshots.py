"""A case's snapshot against its live check, and against the snapshot of its healthy twin."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lab import trees
from lab.bench import Bench
from lab.case import Case
from lab.trials import Diagnosis

_FIELDS = ("cause", "severity", "certainty", "system", "subject", "summary")
_PACKAGE_RECORD = re.compile(r"([^/]+?)-\d[^/]*\.dist-info$|conda-meta/(.+)-[^-]+-[^-]+\.json$")


@dataclass(frozen=True)
class Saved:
    case: Case
    snapshot: str
    variables: dict[str, str]
    files: dict[str, tuple[str | None, int]]


def save(case: Case, bench: Bench, whycuda: Path) -> Saved:
    ran = bench.run([str(whycuda), "snapshot", *case.whycuda_options(bench)])
    listing = trees.list_tree(bench.files)
    files = {path: (entry.link, entry.size) for path, entry in listing.items()}
    return Saved(case, ran.stdout or ran.last_words, bench.own_variables(), files)


def replay_problem(saved: Saved, bench: Bench, whycuda: Path, live: Diagnosis) -> str | None:
    path = bench.home / "case.json"
    path.write_text(saved.snapshot)
    named = ("--for", saved.case.system) if saved.case.system else ()
    ran = bench.run([str(whycuda), "check", "--from", str(path), "--json", *named])
    if not ran.stdout:
        return f"no report: {ran.last_words}"
    found, wanted = _findings(ran.stdout), _findings(live.report)
    return None if found == wanted else f"{found} in place of {wanted}"


def _findings(report: str) -> list[tuple[str, ...]]:
    """Without folders, since a snapshot's are redacted."""
    findings = json.loads(report)["findings"]
    return [tuple(re.sub(r"\S*/", "", each[field]) for field in _FIELDS) for each in findings]


def diff_problem(twin: Saved, saved: Saved, bench: Bench, whycuda: Path) -> str | None:
    paths = [bench.home / "twin.json", bench.home / "case.json"]
    for path, side in zip(paths, (twin, saved), strict=True):
        path.write_text(side.snapshot)
    named = ("--for", saved.case.system) if saved.case.system else ()
    ran = bench.run([str(whycuda), "diff", *map(str, paths), "--json", *named])
    differences = json.loads(ran.stdout)["differences"] if ran.stdout else []
    if not differences:
        return f"no difference: {ran.last_words}"
    first = differences[0]
    if first["cause"] != saved.case.cause or first["subject"] not in _planted(twin, saved):
        return f"it starts with {first['topic']} {first['subject']}, for {first['cause']}"
    return None


def _planted(twin: Saved, saved: Saved) -> set[str]:
    """What the lab itself changed, from its own view of the files and variables."""
    names = {name for name, _ in twin.variables.items() ^ saved.variables.items()}
    names |= {"GPUs"} if twin.case.gpu != saved.case.gpu else set()
    names |= {"driver"} if twin.case.driver != saved.case.driver else set()
    for path, _ in twin.files.items() ^ saved.files.items():
        record = _PACKAGE_RECORD.search(path)
        package = record and (record[1] or record[2]).lower().replace("_", "-")
        file = os.path.basename(path)
        names |= {package or file, re.sub(r"(\.so\.\d+)[\d.]*$", r"\1", file)}
    return names
