"""Who submits, from where, and to what pool."""

import itertools
import os
import pwd
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.files import read_stream, read_text
from negotiator.policy.site import UNSTATED_MIB
from negotiator.submit.site import Site

STDIN = "<stdin>"


@dataclass(frozen=True, slots=True)
class SubmitContext:
    """Who is submitting, from which folder and environment, and to which site."""

    user: str
    folder: Path = field(default_factory=Path.cwd)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    site: Site = field(default_factory=Site)
    #: Reserves the id of a cluster. Without a pool, they count from 1.
    new_cluster: Callable[[], int] = field(default_factory=lambda: itertools.count(1).__next__)
    now: float = field(default_factory=time.time)
    #: Gives the ads of the pool's slots. It is called only where the size of a host matters.
    slots: Callable[[], Iterable[ClassAd]] = tuple
    #: Whether the pool gives a job just one slot, as HTCondor does, so that its parts must be one.
    on_one_host: bool = False

    def hosts(self) -> list[Counter[str]]:
        """Return each host's `Cpus`, `Memory` and `GPUs`, less what is withheld from jobs."""
        hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for slot in self.slots():
            if slot.string("state") != "Owner":
                amounts = {name: int(slot.number(name, 0)) for name in ("Cpus", "Memory", "GPUs")}
                hosts[slot.string("machine")].update(amounts)
        return list(hosts.values())

    def node(self) -> dict[str, int]:
        """Return the amounts that a job is sure of with a host to itself, where they are known."""
        hosts = self.hosts()
        least = {name: min(host[name] for host in hosts) for name in set[str]().union(*hosts)}
        return {name: amount for name, amount in least.items() if 0 < amount < UNSTATED_MIB}


def own_name() -> str:
    """Return the name by which the service knows this process's user."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def read_input(name: str, folder: Path) -> str:
    """Return the text of a file, or of standard input for `-`."""
    from negotiator.config.reader import MAX_LINES

    # Not /dev/stdin, which cannot be opened if it is a socket or another user's pipe.
    text = read_stream(sys.stdin.buffer, STDIN) if name == "-" else read_text(folder / name)
    if text.count("\n") > MAX_LINES:
        cause = f"the input passes the limit of {MAX_LINES:,} lines"
        raise NegotiatorError(cause, Location(STDIN if name == "-" else name))
    return text
