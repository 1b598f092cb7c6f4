"""Reads YAML as dictionaries, lists and texts that know their lines.

It works from PyYAML's events: the fast loader crashes on deep nesting, gives no lines, takes
`3.10` for a number, and refuses Compose's own tags.
"""

from typing import Any

import yaml

from whycuda.observe.projects.texts import Malformed

_DEEPEST = 100


class Text(str):
    """A scalar or a key."""

    line = 0


def load_mapping(text: str) -> dict[Text, Any]:
    """Return the first document, which must be a mapping."""
    try:
        root = _load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise Malformed(f"{f'line {mark.line + 1}' if mark else 'it'} is not valid YAML") from None
    except UnicodeError:
        raise Malformed("it is not UTF-8") from None
    if not isinstance(root, dict):
        raise Malformed("it has no keys and values")
    return root


def mapping_at(value: object, *keys: str) -> dict[Text, Any]:
    """Return the mapping under these keys. Anything else counts as empty."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def list_at(value: object, *keys: str) -> list[Any]:
    """Return the list under these keys. Anything else counts as empty."""
    found = mapping_at(value, *keys[:-1]).get(Text(keys[-1]))
    return found if isinstance(found, list) else []


def text_at(value: object, *keys: str) -> Text:
    """Return the scalar under these keys. Anything else counts as empty."""
    found = mapping_at(value, *keys[:-1]).get(Text(keys[-1]))
    return found if isinstance(found, Text) else Text()


def _load(text: str) -> object:
    anchors: dict[str | None, object] = {}
    open_items: list[tuple[str | None, list[object]]] = [(None, [])]
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        value: object
        if isinstance(event, yaml.ScalarEvent):
            anchor, value = event.anchor, Text(event.value)
            value.line = event.start_mark.line + 1 if event.start_mark else 0
        elif isinstance(event, yaml.AliasEvent):
            anchor, value = None, anchors.get(event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, items = open_items.pop()
            value = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
        else:
            if isinstance(event, yaml.CollectionStartEvent):
                open_items.append((event.anchor, []))
            if len(open_items) > _DEEPEST:
                raise Malformed("it is nested too deeply")
            continue
        anchors[anchor] = value
        open_items[-1][1].append(value)
    return next(iter(open_items[0][1]), None)


def _mapping(items: list[object]) -> dict[Text, object]:
    """Return the mapping for alternating keys and values, with what its `<<` merges in."""
    pairs = zip(items[::2], items[1::2], strict=True)
    own = {key: value for key, value in pairs if isinstance(key, Text)}
    bases = own.pop(Text("<<"), [])
    for base in bases[:_DEEPEST] if isinstance(bases, list) else [bases]:
        own = mapping_at(base) | own
    return own
