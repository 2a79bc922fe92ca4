"""What differs between two configurations, for a reconfig to report."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from negotiator.config.configuration import Configuration


class SettingChange(NamedTuple):
    """A setting whose text differs between two configurations."""

    #: A knob, or a path in `pool.yaml` such as `limits.each_user.jobs`.
    setting: str
    #: None where it was not set.
    before: str | None
    after: str | None

    def __str__(self) -> str:
        before, after = (" ".join((text or "(not set)").split()) for text in self[1:])
        return f"{self.setting}: {before} -> {after}"


def changes(old: Configuration, new: Configuration) -> list[SettingChange]:
    """Return the settings that differ, by their expanded values. Defaults count as values."""
    knobs = {name.lower(): name for name in (*old.settings, *new.settings)}
    found = [
        SettingChange(name, _knob(old, name), _knob(new, name)) for _, name in sorted(knobs.items())
    ]
    before, after = _entries(old), _entries(new)
    for entry in before | after:
        found += _entry_changes(entry, before.get(entry), after.get(entry))
    return [change for change in found if change.before != change.after]


def _knob(configuration: Configuration, name: str) -> str | None:
    text = configuration.settings.get(name) or configuration.get(name)
    return (text or "").strip() or None


def _entries(configuration: Configuration) -> dict[str, Any]:
    """Return each host, queue, limit and so on by its path."""
    entries: dict[str, Any] = {}
    for name, section in configuration.declarations.sections.items():
        by_name = {host["name"]: host for host in section} if name == "hosts" else section
        entries |= {f"{name}.{key}": entry for key, entry in by_name.items()}
    return entries


def _entry_changes(path: str, before: Any, after: Any) -> list[SettingChange]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        return [
            SettingChange(f"{path}.{key}", _text(before.get(key)), _text(after.get(key)))
            for key in {**before, **after}
        ]
    return [SettingChange(path, _text(before), _text(after))]


def _text(value: object) -> str | None:
    if isinstance(value, Mapping):
        value = {key: item for key, item in sorted(value.items()) if item or item == 0}
    return None if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")
