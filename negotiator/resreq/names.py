"""The names that a request may use: the built-in resources, and those that the pool declares."""

from enum import StrEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from negotiator.errors import did_you_mean
from negotiator.model.layouts import UNUSED
from negotiator.policy.site import ResourceNames
from negotiator.resreq.words import Word


class ResourceType(StrEnum):
    """The type of a resource's value."""

    BOOLEAN = "Boolean"
    NUMBER = "number"
    #: In megabytes.
    SIZE = "size"
    STRING = "string"


class KnownResource(NamedTuple):
    """What a resource's name means in a request: its type, its value, and how it is reserved."""

    kind: ResourceType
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
_GPUS = KnownResource(ResourceType.NUMBER, "TARGET.GPUs", consumes="GPUs")
_SWAP = KnownResource(ResourceType.SIZE, "(TARGET.VirtualMemory / 1024)")
_CORES = KnownResource(ResourceType.NUMBER, "TARGET.TotalCpus", static=True)
_BUILT_IN = {
    "type": KnownResource(ResourceType.STRING, "TARGET.Arch", static=True),
    "model": KnownResource(ResourceType.STRING, "TARGET.Model", static=True),
    "hname": KnownResource(ResourceType.STRING, "TARGET.Machine", static=True),
    "mem": KnownResource(ResourceType.SIZE, "TARGET.Memory", consumes="Memory"),
    "maxmem": KnownResource(ResourceType.SIZE, "TARGET.TotalMemory", static=True),
    "tmp": KnownResource(ResourceType.SIZE, "(TARGET.Disk / 1024)", consumes="Disk", scale=1024),
    "maxtmp": KnownResource(ResourceType.SIZE, "(TARGET.TotalDisk / 1024)", static=True),
    "maxswp": KnownResource(ResourceType.SIZE, "(TARGET.TotalVirtualMemory / 1024)", static=True),
    "slots": KnownResource(ResourceType.NUMBER, "TARGET.Cpus"),
    "ut": KnownResource(ResourceType.NUMBER, f"(real{_BUSY} / TARGET.TotalCpus)", load=True),
    **dict.fromkeys(("swp", "swap"), _SWAP),
    **dict.fromkeys(("maxslots", "ncpus"), _CORES),
    **dict.fromkeys(("ngpus", "gpus", "ngpus_excl_p", "ngpus_physical"), _GPUS),
    **dict.fromkeys(
        ("r15s", "r1m", "r15m", "cpu"), KnownResource(ResourceType.NUMBER, _BUSY, load=True)
    ),
}
_UNMEASURED = ("pg", "io", "it", "idle", "ls", "login", "cpuf")
_KINDS = {bool: ResourceType.BOOLEAN, str: ResourceType.STRING}


class RequestNames:
    """Looks up the resources and hosts that a request names."""

    def __init__(self, declared: ResourceNames) -> None:
        self.declared = declared

    @cached_property
    def entries(self) -> dict[str, KnownResource]:
        """Every resource by its name, which is case-sensitive as in LSF.

        What is declared hides what is built in.
        """
        entries = dict(_BUILT_IN)
        for name, sample in {
            **dict.fromkeys(self.declared.features, True),
            **self.declared.attributes,
        }.items():
            kind = _KINDS.get(type(sample), ResourceType.NUMBER)
            entries[name] = KnownResource(kind, f"TARGET.{name}", static=True)
        for name in self.declared.consumables:
            own = KnownResource(ResourceType.NUMBER, f"TARGET.{name}", consumes=name)
            entries[name] = _GPUS if name.lower() == "gpus" else own
        for name in self.declared.shared:
            entries[name] = KnownResource(
                ResourceType.NUMBER, f"MY.{UNUSED}{name}", name, shared=True, per="job"
            )
        for name in self.declared.scopes.keys() & entries.keys():
            entries[name] = entries[name]._replace(per=self.declared.scopes[name])
        return entries

    def entry(self, name: Word) -> KnownResource:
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
