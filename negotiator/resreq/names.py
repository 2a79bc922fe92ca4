"""The names that a request may use: the built-in resources, and those that the pool declares."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache

from negotiator.errors import did_you_mean
from negotiator.model.layouts import UNUSED
from negotiator.policy.site import ResourceNames
from negotiator.resreq.words import Word


class Kind(StrEnum):
    """The type of a resource's value."""

    BOOLEAN = "Boolean"
    NUMBER = "number"
    #: In megabytes.
    SIZE = "size"
    STRING = "string"


@dataclass(frozen=True, slots=True)
class Entry:
    """What a resource's name means in a request: its type, its value, and how it is reserved."""

    kind: Kind
    #: Its value, as an expression of a job with a slot as TARGET.
    value: str
    #: For what can be reserved, the name of the slot's resource or of the shared one.
    consumes: str | None = None
    #: How many of the slot's units make one of the request's.
    scale: int = 1
    shared: bool = False
    #: What a reserved amount counts for, unless the request says otherwise.
    per: str = "host"
    #: Whether the best host has the least of it.
    load: bool = False
    #: Whether it stays the same while jobs come and go.
    static: bool = False


_BUSY = "(TARGET.TotalCpus - TARGET.Cpus)"
_GPUS = Entry(Kind.NUMBER, "TARGET.GPUs", consumes="GPUs")
_SWAP = Entry(Kind.SIZE, "(TARGET.VirtualMemory / 1024)")
_CORES = Entry(Kind.NUMBER, "TARGET.TotalCpus", static=True)
_BUILT_IN = {
    "type": Entry(Kind.STRING, "TARGET.Arch", static=True),
    "model": Entry(Kind.STRING, "TARGET.Model", static=True),
    "hname": Entry(Kind.STRING, "TARGET.Machine", static=True),
    "mem": Entry(Kind.SIZE, "TARGET.Memory", consumes="Memory"),
    "maxmem": Entry(Kind.SIZE, "TARGET.TotalMemory", static=True),
    "tmp": Entry(Kind.SIZE, "(TARGET.Disk / 1024)", consumes="Disk", scale=1024),
    "maxtmp": Entry(Kind.SIZE, "(TARGET.TotalDisk / 1024)", static=True),
    "maxswp": Entry(Kind.SIZE, "(TARGET.TotalVirtualMemory / 1024)", static=True),
    "slots": Entry(Kind.NUMBER, "TARGET.Cpus"),
    "ut": Entry(Kind.NUMBER, f"(real{_BUSY} / TARGET.TotalCpus)", load=True),
    **dict.fromkeys(("swp", "swap"), _SWAP),
    **dict.fromkeys(("maxslots", "ncpus"), _CORES),
    **dict.fromkeys(("ngpus", "gpus"), _GPUS),
    **dict.fromkeys(("r15s", "r1m", "r15m", "cpu"), Entry(Kind.NUMBER, _BUSY, load=True)),
}
_UNMEASURED = ("pg", "io", "it", "idle", "ls", "login", "cpuf")
_KINDS = {bool: Kind.BOOLEAN, str: Kind.STRING}


class RequestNames:
    """Looks up the resources and hosts that a request names."""

    def __init__(self, declared: ResourceNames) -> None:
        self.declared = declared

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Every resource by its name, which is case-sensitive as in LSF.

        What is declared hides what is built in.
        """
        entries = dict(_BUILT_IN)
        for name, sample in {
            **dict.fromkeys(self.declared.features, True),
            **self.declared.attributes,
        }.items():
            kind = _KINDS.get(type(sample), Kind.NUMBER)
            entries[name] = Entry(kind, f"TARGET.{name}", static=True)
        for name in self.declared.consumables:
            own = Entry(Kind.NUMBER, f"TARGET.{name}", consumes=name)
            entries[name] = _GPUS if name.lower() == "gpus" else own
        for name in self.declared.shared:
            entries[name] = Entry(Kind.NUMBER, f"MY.{UNUSED}{name}", name, shared=True, per="job")
        for name in self.declared.scopes.keys() & entries.keys():
            entries[name] = replace(entries[name], per=self.declared.scopes[name])
        return entries

    def entry(self, name: Word) -> Entry:
        """Return the resource that a word names, or raise an error that points at the word."""
        if name.text in self.entries:
            return self.entries[name.text]
        if name.text in _UNMEASURED:
            raise name.error(f"`{name.text}` is not supported: the pool does not measure it")
        hint = did_you_mean(name.text, self.entries)
        raise name.error(f"`{name.text}` is not a resource that this pool declares{hint}")

    def check_host(self, name: Word) -> None:
        """Raise if the pool declares its hosts, and this is not one of them."""
        if self.declared.hosts and name.text.lower() not in self._lower_case_hosts:
            hint = did_you_mean(name.text, self.declared.hosts)
            raise name.error(f"`{name.text}` is not a host of this pool{hint}")

    @cached_property
    def _lower_case_hosts(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.declared.hosts))


#: Keeps the table of names for as long as the policy stays.
request_names = lru_cache(maxsize=4)(RequestNames)
