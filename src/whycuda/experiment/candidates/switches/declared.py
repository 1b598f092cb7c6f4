"""Tries the switches of the core's table and of the systems, where a failure shows their signs."""

import ast
import fnmatch
import linecache
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.clues import last_words
from whycuda.experiment.candidates.switches.setting import calling, setting
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.knowledge.tables import lazy_table
from whycuda.model.actions import Install
from whycuda.model.base import Record
from whycuda.model.findings import Evidence
from whycuda.model.repairs import ReplacePackages
from whycuda.model.versions import dotted, release
from whycuda.registry.known import KnownSystem, known_systems
from whycuda.registry.switches import Switch
from whycuda.rules.hardware import capabilities
from whycuda.rules.machine.process_limits import CAUSE as LIMIT
from whycuda.rules.remedies.change_words import change_words, changed_words

_OLDEST_CAPABILITY = "7.5"
"""For a machine with no GPU. Every current toolkit knows it, and its PTX runs on all since."""


class _Table(Record, frozen=True):
    source: str
    switches: tuple[Switch, ...]


_table = lazy_table("switches", _Table)


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    for switch, lead in switches_for(inquiry):
        downloads = inquiry.stager.needs_download(lead.variation.repairs)
        about = switch.call.words if switch.call else f"setting {lead.finding.subject}"
        has_a_price = bool(switch.cost or switch.workaround)
        odds = Odds.EVIDENT if switch.early else Odds.LIKELY
        yield Hypothesis(about, odds, partial(list, [lead]), downloads, has_a_price)


def all_switches() -> Iterator[tuple[Switch, KnownSystem | None]]:
    """Yield the systems' switches, which know best, and then the core's."""
    yield from ((switch, system) for system in known_systems() for switch in system.switches)
    yield from ((switch, None) for switch in _table().switches)


def switches_for(inquiry: Inquiry) -> Iterator[tuple[Switch, Lead]]:
    """Yield each switch whose signs the failure shows, and that is not in force, with its lead."""
    failure = inquiry.failure
    imported = {
        it.module
        for each in failure.trace.processes
        for it in each.imports
        if it.succeeded or it.file
    }
    said = "\n".join((last_words(failure), *failure.trace.nvidia_log))
    stuck = "\n".join((said, *map(str, failure.frames))) if failure.kind == "hang" else ""
    for switch, system in all_switches():
        modules = switch.imported or (system.modules if system else ())
        is_shown = re.search(switch.when, said) or (switch.hangs and re.search(switch.hangs, stuck))
        if not is_shown or (modules and imported.isdisjoint(modules)):
            continue
        if switch.call:
            lead = calling(switch.call, switch.says, switch.cause, switch.cost)
            if lead.variation.repairs[0] not in inquiry.kept_repairs:
                yield switch, lead._replace(workaround=switch.workaround)
        elif values := _values(inquiry, switch):
            evidence = [Evidence("first used", it) for it in _first_use(failure, modules)]
            evidence += _limits_behind(inquiry, switch)
            lead = setting(values, switch.says, evidence, switch.cause, switch.cost)
            lead = _with_packages(inquiry, lead, switch, system) if switch.install else lead
            yield switch, lead._replace(workaround=switch.workaround)


def _values(inquiry: Inquiry, switch: Switch) -> dict[str, str]:
    """Return the variables to set. A pattern stands for unset ones that were asked for."""
    process, environ = inquiry.failure.process, inquiry.environ
    asked = [name for name in (process.variables_read if process else ()) if name not in environ]
    capability = next(iter(capabilities(inquiry.stager.snapshot)), _OLDEST_CAPABILITY)
    values: dict[str, str] = {}
    for pattern, template in switch.set.items():
        value = template.replace("{capability}", capability)
        value = value.replace("{sm}", capability.replace(".", ""))
        names = fnmatch.filter(asked, pattern) if "*" in pattern else [pattern]
        values |= {name: value for name in names if environ.get(name) != value}
    return values


def _limits_behind(inquiry: Inquiry, switch: Switch) -> Iterator[Evidence]:
    """Yield the suspected limits, if the switch only makes the program stay within them."""
    for it in inquiry.suspicions:
        if it.cause == switch.cause == LIMIT:
            yield Evidence("because", f"{it.summary} ({it.subject})")


def _with_packages(
    inquiry: Inquiry, lead: Lead, switch: Switch, system: KnownSystem | None
) -> Lead:
    snapshot = inquiry.stager.snapshot
    found = snapshot.system(system.id if system else None)
    series = dotted(release(found.version)) if found and found.version else "*"
    packages = tuple(it.replace("{release}", series).removesuffix("==*.*") for it in switch.install)
    (remedy,) = lead.finding.remedies
    actions = (Install(packages, with_dependencies=False), *remedy.actions)
    installing = change_words(snapshot, packages)
    remedy = replace(remedy, summary=f"{installing}, and {remedy.summary}", actions=actions)
    repairs = (ReplacePackages(packages), *lead.variation.repairs)
    variation = Variation(
        f"{lead.variation.words} and {changed_words(snapshot, packages)}", repairs
    )
    step = f"{installing}, and {lead.step}"
    return Lead(variation, replace(lead.finding, remedies=(remedy,)), step)


def _first_use(failure: Failure, modules: Collection[str]) -> Iterator[str]:
    """Yield the first line of the failing file that calls into one of the modules, if one does."""
    if not (place := failure.place):
        return
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(place.file)))))
        names = set()
        for node in (it for it in nodes if isinstance(it, ast.Import | ast.ImportFrom)):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] in modules:
                    names.add(alias.asname or alias.name.partition(".")[0])
        calls = (it for it in nodes if isinstance(it, ast.Call))
        lines = [it.lineno for it in calls if ast.unparse(it.func).partition(".")[0] in names]
        if lines and min(lines) != place.line:
            yield f"{place.file}:{min(lines)}"
