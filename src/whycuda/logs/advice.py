"""Remedies for a cause, written for the log's system with the log's facts."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict, replace

from whycuda.actions.commands import write_commands
from whycuda.actions.context import WritingContext
from whycuda.knowledge.causes import causes
from whycuda.knowledge.steps import ActionEntry, Step, action_of
from whycuda.logs.indexes import with_usable_index
from whycuda.logs.installing import for_shown_python
from whycuda.logs.signatures import Advice, advice
from whycuda.logs.templates import Facts, fill, fill_prose, holds, os_of
from whycuda.model.actions import Action, RunWhycuda, Script
from whycuda.model.findings import Evidence, Remedy

# A log is untrusted. The writer quotes every word, but an odd one, or an option, stays out.
_SAFE_WORD = re.compile(r"[\w/.][\w .:/\\+=<>*,@()\[\]~-]*")


def remedies(cause: str, facts: Facts, own: tuple[Advice, ...] = ()) -> tuple[Remedy, ...]:
    """Return the message's own remedies, then those that use the facts, or else the page's."""
    found = _filled(_fitting(own, facts), facts)
    if not any(remedy.commands for remedy in found):
        found += _filled(_fitting(advice().get(cause, ()), facts), facts)
    page = causes()[cause].fix
    return found or _filled(page, facts)


def deciding_step(cause: str, facts: Facts, own: tuple[ActionEntry, ...] = ()) -> Evidence:
    """Return the evidence that ends every `possible` finding: the command that would decide."""
    os = os_of(facts)
    actions = _with_facts(map(action_of, own), facts)
    if not actions or (os == "windows" and any(map(_is_only_for_bash, actions))):
        actions = list(causes()[cause].confirm.actions_on(os))
    line = "; ".join(write_commands(actions, WritingContext(os)).commands)
    first = actions[0]
    awaits_place = first if isinstance(first, RunWhycuda) and first.target else None
    return Evidence("decide with", line, role="decision", action=awaits_place)


def _is_only_for_bash(action: Action) -> bool:
    return isinstance(action, Script) and not action.cmd


def _fitting(steps: Iterable[Advice], facts: Facts) -> list[Advice]:
    return [step for step in steps if holds(step.when, facts)]


def _filled(steps: Iterable[Step], facts: Facts) -> tuple[Remedy, ...]:
    filled = (remedy for step in steps if (remedy := _remedy(step, facts)))
    return tuple({remedy.summary: remedy for remedy in filled}.values())


def _remedy(step: Step, facts: Facts) -> Remedy | None:
    """Return the step as a remedy, if it suits the log's system and all its facts are known."""
    os = os_of(facts)
    if "language" in facts:  # a bare check examines a Python
        step = replace(step, exact_by_check=False)
    summary, actions = fill_prose(step.say, facts), _with_facts(step.actions_on(os), facts)
    if not (summary and actions and step.suits(os)):
        return None
    only_on = os if step.linux or step.windows or step.only else None
    remedy = with_usable_index(Remedy(summary, tuple(actions), os=only_on), facts)
    return for_shown_python(remedy, facts)


def _with_facts(actions: Iterable[Action], facts: Facts) -> list[Action]:
    """Return the actions with the facts put into their texts, or none if a fact is lacking."""
    lacking = []

    def filled(value: Any) -> Any:
        if isinstance(value, str):
            text = fill(value, facts, lambda word: word if _SAFE_WORD.fullmatch(word) else None)
            lacking.extend([value] * (text is None))
            return text
        if isinstance(value, dict):
            return {name: filled(each) for name, each in value.items()}
        return tuple(map(filled, value)) if isinstance(value, tuple) else value

    done = [replace(action, **filled(asdict(action))) for action in actions]
    return [] if lacking else done
