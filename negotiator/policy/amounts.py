"""Amounts by resource, as quotas and ceilings may be written: `gpus=4, memory=64GB`."""

import re
from collections.abc import Mapping

from negotiator.errors import NegotiatorError, did_you_mean

_RESOURCES = {"cpus": "cpus", "cores": "cpus", "memory": "memory", "mem": "memory", "gpus": "gpus"}
_ENTRY = re.compile(
    r"\s*(\w+)\s*[=:]\s*([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*(?:([MGT])(?:i?B)?)?\s*", re.IGNORECASE
)


def read_amounts(text: str) -> dict[str, float]:
    """Return the amounts by `cpus`, `memory` (MiB) and `gpus`. YAML's `{gpus: 4}` reads too."""
    amounts: dict[str, float] = {}
    for entry in text.strip().removeprefix("{").removesuffix("}").split(","):
        found = _ENTRY.fullmatch(entry)
        if not found:
            raise NegotiatorError(f"{entry.strip()[:40]!r} is not an amount such as gpus=4")
        name, number, unit = found.groups()
        if (resource := _RESOURCES.get(name.lower())) is None:
            raise NegotiatorError(
                f"{name[:40]} is not cpus, memory or gpus{did_you_mean(name, _RESOURCES)}"
            )
        if resource in amounts:
            raise NegotiatorError(f"{resource} is given twice")
        if unit and resource != "memory":
            raise NegotiatorError(f"{resource} takes no unit")
        amounts[resource] = float(number) * 1024 ** "MGT".index((unit or "M").upper())
    return amounts


def write_amounts(amounts: Mapping[str, float]) -> str:
    """Return amounts as `read_amounts` takes them."""
    return ", ".join(f"{resource}={amount:.15g}" for resource, amount in amounts.items())
