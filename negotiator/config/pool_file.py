"""Reading `pool.yaml`. Its `settings` and `groups` become knobs, so both forms read alike."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from negotiator.config.constants import excerpt
from negotiator.config.coverage import misspellings
from negotiator.config.declarations import Declarations, Step
from negotiator.config.knobs import Knobs
from negotiator.config.macros import literal
from negotiator.config.pool_schema import SECTIONS, GroupEntry, PoolDocument
from negotiator.config.yaml_tree import read_yaml
from negotiator.errors import NegotiatorError, did_you_mean

_WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "string": "text",
    "list": "a list",
    "dict": "keys with values",
    "model": "keys with values",
}


class PoolFile:
    """A `pool.yaml` that has been read and checked against its schema."""

    def __init__(self, path: Path) -> None:
        tree = read_yaml(path)
        try:
            self._pool = PoolDocument.model_validate(tree.value)
        except ValidationError as error:
            raise _first_problem(error, Declarations({}, tree.locate)) from None
        self.include = self._pool.include
        self.declarations = Declarations(self._pool.declared(), tree.locate)

    def define_knobs(self, knobs: Knobs) -> None:
        """Set what `settings` and `groups` say, over anything that was included."""
        settings = self._pool.settings
        self._refuse_repeats(settings, ("settings",))
        for name, text in settings.items():
            knobs.macros.override(name, text, self.declarations.location("settings", name))
        groups = list(self._walk(self._pool.groups, "", ("groups",)))
        if groups:
            listed = knobs.words("GROUP_NAMES")
            known = {name.lower() for name in listed}
            listed += [name for name, _, _ in groups if name.lower() not in known]
            place = self.declarations.location("groups")
            knobs.macros.override("GROUP_NAMES", literal(", ".join(listed)), place)
        for name, group, path in groups:
            for key, knob, text in _group_knobs(group):
                knobs.macros.override(
                    f"{knob}_{name}", text, self.declarations.location(*path, key)
                )
        for name, meant in misspellings(knobs):
            if name in settings:
                cause = f"there is no such knob (did you mean {meant}?)"
                raise self.declarations.error(("settings", name), cause)

    def _walk(
        self, groups: Mapping[str, GroupEntry], prefix: str, path: tuple[Step, ...]
    ) -> Iterator[tuple[str, GroupEntry, tuple[Step, ...]]]:
        self._refuse_repeats(groups, path)
        for name, group in groups.items():
            yield prefix + name, group, (*path, name)
            yield from self._walk(group.groups, f"{prefix}{name}.", (*path, name, "groups"))

    def _refuse_repeats(self, names: Mapping[str, object], path: tuple[Step, ...]) -> None:
        spellings: dict[str, str] = {}
        for name in names:
            if (first := spellings.setdefault(name.lower(), name)) != name:
                cause = f"it repeats {first}, since letter case does not count here"
                raise self.declarations.error((*path, name), cause)


def _group_knobs(group: GroupEntry) -> Iterator[tuple[str, str, str]]:
    """Yield each key that the group has, the knob that it stands for, and the knob's text."""
    if quota := group.quota:
        # All are set, so that a quota of another kind in an included file cannot win.
        amount = "" if quota.resources else f"{quota.amount:.15g}"
        yield "quota", "GROUP_QUOTA", amount if quota.static else ""
        yield "quota", "GROUP_QUOTA_DYNAMIC", "" if quota.static else amount
        yield "quota", "GROUP_RESOURCE_QUOTA", literal(quota.resources)
    if group.ceiling:
        yield "ceiling", "GROUP_CEILING", literal(group.ceiling)
    for key, knob in (
        ("accept_surplus", "GROUP_ACCEPT_SURPLUS"),
        ("autoregroup", "GROUP_AUTOREGROUP"),
        ("priority_factor", "GROUP_PRIO_FACTOR"),
    ):
        if (value := getattr(group, key)) is not None:
            yield key, knob, str(value).lower().removesuffix(".0")
    if group.members:
        yield "members", "GROUP_MEMBERS", literal(", ".join(group.members))


def _first_problem(error: ValidationError, places: Declarations) -> NegotiatorError:
    """Return the user's version of one of pydantic's complaints.

    A misspelt key is reported before the missing key that it explains.
    """
    problems = error.errors(include_url=False)
    problem = min(problems, key=lambda problem: problem["type"] == "missing")
    path = [step for step in problem["loc"] if step != "[key]"]
    return places.error(path, _cause(problem, path))


def _cause(problem: Mapping[str, Any], path: list[Step]) -> str:
    kind, given = problem["type"], problem["input"]
    key = str(path[-1]) if path else ""
    keys = list(
        (SECTIONS.get(str(path[0]), PoolDocument) if len(path) > 1 else PoolDocument).model_fields
    )
    # A limit takes any other key as a resource, but never with a list.
    if kind == "extra_forbidden" or (
        path[:1] == ["limits"] and len(path) == 3 and key not in keys and isinstance(given, list)
    ):
        return "there is no such key" + (did_you_mean(key, keys) or f"; use {', '.join(keys)}")
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind in ("missing", "too_short"):
        return "it is missing" if kind == "missing" else "the list is empty"
    if wanted := _WANTED.get(kind.partition("_")[0]):
        found = f", but is {excerpt(given)}" if isinstance(given, str) else ""
        return f"{'it' if path else 'the file'} must be {wanted}{found}"
    return str(problem["msg"]).replace("Input should", "it must")
