"""What the ads of slots, jobs and submitters have in common."""

import json

#: The text of an expression, a number or a bool, by the name of its attribute.
Attributes = dict[str, object]

NOW = 1_760_000_000
FAR_FUTURE = 2_100_000_000
DOMAIN = "example"
STARTD_PORT = 9700
VERSION = '"$CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 $"'


def each(names: str, value: object) -> Attributes:
    """Give one value to each of the names, which spaces separate."""
    return dict.fromkeys(names.split(), value)


def quote(text: str) -> str:
    """Return text as a string literal."""
    return json.dumps(text)
