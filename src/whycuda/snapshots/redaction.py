"""Takes names and secrets out of a snapshot or a report, and leaves what the rules go by."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import msgspec

from whycuda.host.environ import THIS_OS
from whycuda.model.base import Record
from whycuda.model.observed.machine import Host
from whycuda.model.observed.target import Target, Variable
from whycuda.model.snapshot import REDACTED_HOMES, Snapshot
from whycuda.model.systems import System
from whycuda.snapshots.credentials import HIDDEN, SECRET_NAME, takes_a_secret, without_credentials
from whycuda.snapshots.folders import PERSONAL_FOLDER, FolderNames
from whycuda.snapshots.identity import Identity
from whycuda.snapshots.pseudonyms import Pseudonyms
from whycuda.snapshots.vocabulary import Vocabulary

_SHARED_DISK = r"/(?:scratch|home|data|work|projects?|lustre|gpfs|tmp)\w*/"
_SYSTEM_FOLDERS = ("/usr", "/usr/local", "/opt", "/bin", "/dev", "/var", "/etc", "/tmp")
_SHORTEST_NAME, _UNMISTAKABLE = 3, 7
_EMPTY_SNAPSHOT = Snapshot(host=Host(os=THIS_OS), target=Target(kind="program", executable=""))

Result = TypeVar("Result", bound=Record)


def redact(result: Result, identity: Identity, source: Snapshot | None = None) -> Result:
    """Return the result fit for sharing. `source` is the snapshot that a report was made from."""
    from whycuda.snapshots.hosts import HostNames  # its patterns would slow every check

    vocabulary = Vocabulary(_snapshot_of(result, source))
    pseudonyms = Pseudonyms()
    hosts, folders = HostNames(pseudonyms, vocabulary), FolderNames(pseudonyms, vocabulary)
    result = without_own_identity(result, identity, source)
    result = _with_each_text(result, lambda text: hosts.hide(folders.hide(text)))
    # A name that one text gave away may stand in an earlier one, where nothing marked it.
    return _with_each_text(result, lambda text: hosts.hide_learned(folders.hide_learned(text)))


def without_own_identity(
    result: Result, identity: Identity, source: Snapshot | None = None
) -> Result:
    """Return the result without secrets and this user's and machine's names, but with others'."""
    return _with_each_text(result, _cleaner(_snapshot_of(result, source), identity))


def _snapshot_of(result: Record, source: Snapshot | None) -> Snapshot:
    return result if isinstance(result, Snapshot) else source or _EMPTY_SNAPSHOT


def _with_each_text(result: Result, change: Callable[[str], str]) -> Result:
    """Return a record with each text changed, and each value under a secret's name hidden."""
    change = cache(change)

    def walk(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, tuple | list):
            return type(value)(map(walk_item, value, (None, *value)))
        if isinstance(value, dict):
            return {walk(key): walk(_unless_secret(key, inner)) for key, inner in value.items()}
        if isinstance(value, msgspec.Struct):
            fields = {name: walk(getattr(value, name)) for name in _free_fields(type(value))}
            if "value" in fields and SECRET_NAME.search(fields.get("name", "")):
                fields["value"] = HIDDEN
            if isinstance(value, System):
                fields["facts"] = _without_secret_fields(fields["facts"])
            return msgspec.structs.replace(value, **fields)
        return value

    def walk_item(item: Any, before: Any) -> Any:
        are_words = isinstance(before, str) and isinstance(item, str)
        return HIDDEN if are_words and takes_a_secret(before) else walk(item)

    changed: Result = walk(result)
    return changed


def _without_secret_fields(facts: Any, is_secret: bool = False) -> Any:
    """Hide each text in a system's own facts whose field, key or pair has a secret's name."""
    if isinstance(facts, tuple | list):
        match facts:
            case (str(name), str()) if name.isidentifier() and SECRET_NAME.search(name):
                return type(facts)((HIDDEN if is_secret else name, HIDDEN))
        return type(facts)(_without_secret_fields(each, is_secret) for each in facts)
    if isinstance(facts, msgspec.Struct):
        fields = {name: getattr(facts, name) for name in _free_fields(type(facts))}
        return msgspec.structs.replace(facts, **_without_secret_fields(fields, is_secret))
    if not isinstance(facts, dict):
        return HIDDEN if is_secret and isinstance(facts, str) else facts
    labels = {key: str(facts.get("name") if key == "value" else key) for key in facts}
    return {
        key: _without_secret_fields(inner, is_secret or bool(SECRET_NAME.search(labels[key])))
        for key, inner in facts.items()
    }


def _unless_secret(name: object, value: object) -> object:
    is_secret = isinstance(value, Variable) and SECRET_NAME.search(str(name))
    return Variable(HIDDEN) if is_secret else value


@cache
def _free_fields(record: type[msgspec.Struct]) -> tuple[str, ...]:
    """Return a record's fields, except those of fixed words, which a person may be named after."""
    fields = msgspec.structs.fields(record)
    return tuple(
        field.name
        for field in fields
        if "Literal" not in str(field.type) or re.search(r"\bstr\b|whycuda", str(field.type))
    )


def _cleaner(snapshot: Snapshot, identity: Identity) -> Callable[[str], str]:
    home = REDACTED_HOMES[snapshot.host.os]
    homes = [h.rstrip("/\\") for h in (snapshot.host.home, *identity.homes)]
    homes = [h for h in homes if len(h) > 3 and h not in _SYSTEM_FOLDERS]
    users = [*identity.users, *(m[2] for h in homes if (m := PERSONAL_FOLDER.search(h)))]
    taken = Vocabulary(snapshot).words
    flags = re.IGNORECASE if snapshot.host.os == "windows" else re.UNICODE
    secrets = (secret for secret in identity.secrets if secret.lower() not in taken)
    own_secrets = _any_of(map(re.escape, _longest_first(secrets)))
    own_homes = _any_of(map(_folder_pattern, _longest_first(homes)), flags)
    # A machine is often named after its owner, so the longer name goes first.
    names = {**dict.fromkeys(identity.hosts, "host"), **dict.fromkeys(users, "user")}
    names = {name.lower(): role for name, role in names.items() if name.lower() not in taken}
    own_names = _any_of(map(_name_pattern, _longest_first(names)), re.IGNORECASE)
    any_user = _any_of(re.escape(user) for user in users if user != "root").pattern
    own_folders = re.compile(rf"({_SHARED_DISK})(?:{any_user})(?=/|$)")

    def clean(text: str) -> str:
        text = without_credentials(own_secrets.sub(HIDDEN, text))
        text = own_homes.sub(lambda _: home, text)
        text = own_names.sub(lambda match: names.get(match[0].lower(), "user"), text)
        return own_folders.sub(r"\1user", text)

    return clean


def _folder_pattern(folder: str) -> str:
    """Return a pattern for a folder, with either kind of slash, doubled or not."""
    parts = re.split(r"[/\\]+", folder)
    pattern = r"(?:/|\\+)".join(map(re.escape, parts)) + r"(?![\w-]|\.\w)"
    # `/root` is also the end of other folders' names.
    return pattern if len(parts) > 2 else rf"(?:(?<![\w.~/-])|(?<=-[A-Z])|(?<=://)){pattern}"


def _name_pattern(name: str) -> str:
    if len(name) < _SHORTEST_NAME or name.isdigit():
        return rf"(?<=[/\\]){re.escape(name)}(?=[/\\]|$)"
    if len(name) < _UNMISTAKABLE:
        return rf"(?<![a-z]){re.escape(name)}(?![a-z]){'(?![0-9])' * name[-1].isdigit()}"
    return re.escape(name)


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(set(texts), key=len, reverse=True)


def _any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(patterns) or "(?!)", flags)
