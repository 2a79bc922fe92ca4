"""The settings of a pool's running negotiator, and how they compare with what we would read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from negotiator.config.configuration import Configuration
from negotiator.config.constants import excerpt
from negotiator.config.coverage import is_accounted_for, is_acted_on
from negotiator.config.defaults import FACTS, BuiltIns
from negotiator.config.dynamic import RUNTIME_SOURCE
from negotiator.config.knobs import Knobs
from negotiator.config.load import SUBSYSTEM, VARIABLE_SOURCE
from negotiator.config.macros import Macros, literal
from negotiator.config.settings import read_machine
from negotiator.errors import Location, NegotiatorError
from negotiator.htcondor.remote_config import DEFAULT_SOURCE, RemoteConfig, RemoteKnob
from negotiator.htcondor.site import Site
from negotiator.policy.rules import HTCONDOR

_QUESTIONS_AT_ONCE = 4
_FACTS = ("FULL_HOSTNAME", "LOCALNAME", "CONDOR_VERSION", "PPID", "REAL_UID")
_NOT_THE_SITES = (DEFAULT_SOURCE, "<Detected>")
#: What comes from the master or the command line, and so would come to our daemon too.
_HANDED_DOWN = ("<Environment>", "<Over>", VARIABLE_SOURCE, "the command line")
#: HTCondor's negotiator does not act on these, so they may be set ahead of the switch.
_OURS = ("negotiator_rules", "condor_version")


@dataclass(frozen=True, slots=True)
class RunningSettings:
    """What a running negotiator says of its configuration."""

    #: By lower-case name, without the daemon's own prefixes. Only those that the site has set.
    knobs: Mapping[str, RemoteKnob]
    #: By upper-case name, a few that the daemon has found out for itself.
    facts: Mapping[str, str]

    @classmethod
    def ask(cls, daemon: RemoteConfig, also: Iterable[str] = ()) -> Self:
        """Read them. The daemon lists none that is set to its default, so name any in `also`."""
        facts = {name: daemon.value(name) for name in _FACTS}
        prefixed = Macros(prefixes=[facts["LOCALNAME"] or SUBSYSTEM, SUBSYSTEM])
        plain = map(prefixed.unprefixed, (*also, *daemon.changed_names()))
        names = {name.lower(): name for name in plain if name.lower() not in FACTS}
        with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as threads:
            answers = list(filter(None, threads.map(daemon.knob, names.values())))
        sites = (each for each in answers if each.location.source not in _NOT_THE_SITES)
        return cls({each.name.lower(): each for each in sites}, facts)

    @property
    def local_name(self) -> str | None:
        """The daemon's `-local-name`, if it has one."""
        name = self.facts["LOCALNAME"]
        return name if name and name != SUBSYSTEM else None

    @property
    def title(self) -> str:
        """Which of a pool's negotiators this is."""
        return " ".join(filter(None, [self.local_name, "on", self.facts["FULL_HOSTNAME"]]))

    def environment(self) -> dict[str, str]:
        """Return the variables that would give a daemon the settings that this one was handed."""
        return {
            f"_CONDOR_{each.name}": literal(each.value)
            for each in self.knobs.values()
            if each.location.source.startswith(_HANDED_DOWN)
        }

    def configuration(self, overrides: Mapping[str, str]) -> Configuration:
        """Return these settings as a configuration, with `overrides` on top."""
        macros = Macros(BuiltIns(**{k.lower(): v for k, v in self.facts.items()}), environ={})
        macros.define("CONDOR_VERSION", self.facts["CONDOR_VERSION"])
        for each in self.knobs.values():
            macros.define(each.name, literal(each.value), each.location)
        for name, text in overrides.items():
            macros.override(name, text, Location("the command line"))
        return Configuration.of(Knobs(macros, []), default_rules=HTCONDOR)

    def differences(self, configuration: Configuration) -> Iterator[str]:
        """Say which of the settings that we act on would change if we read this configuration."""
        ours, startds = configuration.knobs, _consulted(configuration, read_machine)
        for key, name in sorted(self._acted_on(configuration).items()):
            theirs = self.knobs.get(key)
            if key in _OURS or (key in startds and not (theirs and theirs.uses)):
                continue
            if theirs and "$RANDOM_" in theirs.raw:
                continue
            default = ours.macros.expand(ours.macros.defaults.get(key) or "")
            now, then = theirs.value if theirs else default, ours.macros.get(name) or ""
            if now.split() == then.split():
                continue
            remedy = "run condor_reconfig, and check again"
            if theirs and theirs.location.source == RUNTIME_SOURCE:
                remedy = "a restart forgets what -rset gave, so use -set or a file"
            where = f" ({location})" if (location := ours.location(name)) else ""
            yield (
                f"{name} is {_shown(now)} in the running negotiator, and would be"
                f" {_shown(then)}{where}; {remedy}"
            )

    def unfamiliar(self, configuration: Configuration) -> Iterator[str]:
        """Name the site's settings that the daemon has read, and that we know nothing of."""
        known = self._acted_on(configuration)
        for key, each in sorted(self.knobs.items()):
            if each.uses and each.value and key not in known and not is_accounted_for(key):
                yield (
                    f"the running negotiator has read {each.name} ({each.location}), which we"
                    " do not act on, and whose effect we do not know"
                )

    def _acted_on(self, configuration: Configuration) -> dict[str, str]:
        """Return the knobs that either side sets and we act on, by lower-case name."""
        read = _consulted(configuration, Site.read) | set(map(str.lower, configuration.settings))
        names = (*(each.name for each in self.knobs.values()), *configuration.knobs.names())
        return {name.lower(): name for name in names if name.lower() in read or is_acted_on(name)}


def is_of_machine(configuration: Configuration, host: str) -> bool:
    """Return whether a configuration was read from files, on the machine of this name."""
    return configuration.path is not None and configuration.get("FULL_HOSTNAME") == host


def _consulted(configuration: Configuration, read: Callable[[Knobs], object]) -> set[str]:
    """Return the lower-case names of the site's settings that `read` reads."""
    knobs = Knobs(configuration.knobs.macros, [])
    with suppress(NegotiatorError):
        read(knobs)
    return set(map(str.lower, knobs.consulted))


def _shown(value: str) -> str:
    return excerpt(" ".join(value.split())) if value.strip() else "empty"
