"""Releases of HTCondor, and those in which its negotiator's decisions changed."""

import re
from typing import NamedTuple

_NUMBERS = re.compile(r"(?:\$CondorVersion: )?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?: .*)?")


class Version(NamedTuple):
    """A release of HTCondor. It compares with a plain tuple, such as `(25, 10, 1)`."""

    major: int
    minor: int
    patch: int = 0

    @classmethod
    def parse(cls, text: str) -> "Version | None":
        """Read `23.9.6`, or an ad's `CondorVersion`. Return None for anything else."""
        found = _NUMBERS.fullmatch(text)
        return cls(*map(int, found.groups("0"))) if found else None

    def __str__(self) -> str:
        return ".".join(map(str, self))


#: Since then, the negotiator reads FORCE_NEGOTIATOR_SLOT_WEIGHT.
FORCES_SLOT_WEIGHT = Version(25, 5)
#: Since then, expressions can read `RemoteUserFloor` in a claimed slot.
GIVES_REMOTE_USER_FLOOR = Version(25, 8)
#: Since then, a preempted submitter stays charged for the slot until the next cycle.
CHARGES_PREEMPTED = Version(25, 10)
#: Since then, a submitter whose ad has `SkipMatchmaking` is left out of the cycle.
OBEYS_SKIP_MATCHMAKING = Version(25, 11)
