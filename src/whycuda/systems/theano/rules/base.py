"""What Theano's rules share: findings on a setting, and remedies that change it where it is set."""

from collections.abc import Mapping

from whycuda.sdk.remedies import Remedy, SettingEdit, SetVariable
from whycuda.sdk.rules import Evidence, Finding, Reporter, Severity, Trait, listed, set_in

from ..facts import ConfigEntry, TheanoFacts
from ..flags import read_flags, write_flags


class TheanoContext(Reporter[TheanoFacts]):
    """A Theano system in its snapshot, with the findings and remedies that its rules share."""

    def invalid(
        self,
        subject: str,
        summary: str,
        evidence: list[Evidence],
        *remedies: Remedy,
        severity: Severity = "error",
    ) -> Finding:
        """Return a finding on the configuration. Only an error can make a probe fail."""
        traits: list[Trait] = [] if severity == "error" else ["dormant"]
        return self.finding(
            "config-invalid", subject, summary, evidence, remedies, severity=severity, traits=traits
        )

    def shown(self, entry: ConfigEntry) -> Evidence:
        """Return a setting as it is written, and where."""
        setting, source = f"[{entry.section}] {entry.written} = {entry.value}", entry.source
        if not entry.path:
            setting = f"{entry.written}={entry.value}"
            place = set_in(self.snapshot, source, self.facts.flags)
            source += f", set in {place}" if place else ""
        return Evidence("set", f"{setting}  ({source})")

    def set_keys(self, values: Mapping[str, str | None]) -> Remedy:
        """Return the remedy that sets each key, or with a value of None removes it."""
        facts = self.facts
        spelled = {facts.spelled(key): value for key, value in values.items()}
        steps = (f"remove `{k}`" if it is None else f"set `{k}={it}`" for k, it in spelled.items())
        words = listed(list(steps))
        entries = list(filter(None, map(facts.entry, values)))
        if any(not entry.path for entry in entries):
            return self.set_flags(words, {**(read_flags(facts.flags) or {}), **spelled})
        # Python 3 takes a comment for a part of the value. An edit to the rest alone moves it away.
        bare = [(it.key, it.value.partition(" ;")[0].strip()) for it in entries if " ;" in it.value]
        edits = [SettingEdit(*facts.place_of(key), it) for key, it in (*bare, *values.items())]
        return self.edit(f"{words} in {edits[-1].path}", edits)

    def set_flags(self, words: str, flags: Mapping[str, str | None]) -> Remedy:
        """Return the remedy that makes these the only flags."""
        variable = self.facts.flags_variable
        text = write_flags({key: value for key, value in flags.items() if value is not None})
        return Remedy.fixable(f"{words} in {variable}", SetVariable(variable, text or None))
