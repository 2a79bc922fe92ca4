"""`config check --pool`: whether the daemon could take the place of a pool's negotiator.

The running negotiator says what its settings are. On its machine, the files are then read as the
daemon would read them, and the daemon's connections are tried. Whatever cannot be read or tried
is unknown, and a switch is not called safe while anything is.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from negotiator.analysis.readiness import Readiness, assess
from negotiator.analysis.security_readiness import unspoken_by_schedds
from negotiator.config.configuration import Configuration
from negotiator.config.load import SUBSYSTEM, environ_with, load_config
from negotiator.errors import NegotiatorError
from negotiator.htcondor.remote_config import RemoteConfig
from negotiator.htcondor.site import Site, config_path
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import counted
from negotiator.policy.rules import HTCONDOR
from negotiator.pools.htcondor.running_settings import RunningSettings
from negotiator.pools.htcondor.source import HTCondorSource
from negotiator.pools.htcondor.trial_calls import Family, failures
from negotiator.service.daemon.home import switched_with_the_main_one
from negotiator.service.daemon.rehearsal import rehearse

_NOT_TRIED = "the daemon's connections were not tried; run the check as root on the central manager"


@dataclass
class SwitchCheck:
    """One run of the check."""

    collectors: Sequence[Address]
    #: The main configuration file, or None for that of this machine's HTCondor.
    path: Path | None
    warn: Callable[[Sequence[str]], object]
    allow_commands: bool = False
    local_name: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    _found: Readiness = field(default_factory=Readiness, init=False)

    def run(self) -> tuple[Configuration, Readiness]:
        """Return the configuration that the daemon would have, and what stands in its way."""
        tools = self._load(os.environ, self.overrides, self.local_name)
        running = self._running_settings(tools)
        if running is None:
            configuration = tools
            if tools.path:
                self._rehearse(configuration, None)
        elif _could_replace(tools, running):
            configuration = self._as_the_daemon_reads(running)
        else:
            configuration = running.configuration(self.overrides)
            host = running.facts["FULL_HOSTNAME"]
            self._found.unknown.append(f"{_NOT_TRIED}, {host}")
            self._found.unknown += running.unfamiliar(configuration)
        assessed = self._assess(configuration, tools)
        found = self._found + assessed
        for name in () if self.local_name else switched_with_the_main_one(tools.knobs):
            _, own = replace(self, local_name=name, warn=lambda _: None).run()
            found += own.beyond(found, name)
        return configuration, found

    def _load(
        self, environ: Mapping[str, str], overrides: Mapping[str, str], local_name: str | None
    ) -> Configuration:
        usual = config_path(os.environ)
        path = self.path or usual
        return load_config(
            path,
            allow_commands=self.allow_commands,
            # A file from elsewhere must not choose a program for us to run.
            asks_htcondor=self.allow_commands or (path is not None and path == usual),
            environ=environ,
            overrides=overrides,
            local_name=local_name,
            default_rules=HTCONDOR,
        )

    def _running_settings(self, tools: Configuration) -> RunningSettings | None:
        source = HTCondorSource(self.collectors, tools, lambda _: None)
        try:
            daemon = RemoteConfig(source.running_negotiator().address, source.client)
            running = RunningSettings.ask(daemon, also=tools.knobs.names())
        except WireError as error:
            self._found.unknown.append(f"the running negotiator's settings were not read: {error}")
            return None
        if self.local_name and self.local_name.lower() != (running.local_name or SUBSYSTEM).lower():
            self._found.unknown.append(
                f"no running negotiator has the local name {self.local_name}"
            )
            return None
        settings = counted(len(running.knobs), "setting")
        self._found.proved.append(f"read {settings} of the negotiator {running.title}")
        return running

    def _as_the_daemon_reads(self, running: RunningSettings) -> Configuration:
        """Read the files as the daemon would, compare with the running negotiator, and rehearse."""
        environ = environ_with({})
        environ |= running.environment()
        local_name = self.local_name or running.local_name
        configuration = self._load(environ, {}, local_name)
        self._found.lacking += running.differences(configuration)
        self._found.unknown += running.unfamiliar(configuration)
        if self.overrides:
            configuration = self._load(environ, self.overrides, local_name)
        if os.getuid() == 0 or str(os.getuid()) == running.facts["REAL_UID"]:
            family = Family(running.facts["FULL_HOSTNAME"], running.facts["PPID"])
            is_here = family.host == configuration.get("FULL_HOSTNAME")
            self._rehearse(configuration, family if is_here else None)
        else:
            self._found.unknown.append(_NOT_TRIED)
        return configuration

    def _rehearse(self, configuration: Configuration, family: Family | None) -> None:
        try:
            trials, faults, lacking = rehearse(Site.of(configuration), family)
        except NegotiatorError as error:
            self._found.lacking.append(f"the daemon would not start: {error}")
            return
        self._found.lacking += lacking
        self._found.unknown += [*faults, *failures(trials)]
        if reached := Counter(each.kind for each in trials if not each.failure):
            peers = ", ".join(counted(count, kind) for kind, count in reached.items())
            self._found.proved.append(f"the daemon is admitted by {peers}")

    def _assess(self, configuration: Configuration, tools: Configuration) -> Readiness:
        # The tool's own credentials read the pool, under the policy that the daemon would have.
        reading = replace(tools, policy=configuration.policy)
        source = HTCondorSource(self.collectors, reading, self.warn)
        try:
            snapshot = source.state().snapshot
            schedds = source.collectors.query(Code.QUERY_SCHEDDS)
            self._found.unknown += unspoken_by_schedds(configuration.knobs, schedds)
        except WireError as error:
            self._found.unknown.append(f"the pool's slots and jobs were not read: {error}")
            snapshot = Snapshot((), (), ())
        for name in sorted(source.silent_schedds):
            self._found.unknown.append(f"the jobs of schedd {name} were not read")
        return assess(configuration, snapshot, source.now())


def _could_replace(here: Configuration, running: RunningSettings) -> bool:
    """Return whether this machine is the negotiator's, or stands by to take over from it."""
    stands_by = "HAD" in map(str.upper, here.knobs.words("DAEMON_LIST"))
    is_same = here.get("FULL_HOSTNAME") == running.facts["FULL_HOSTNAME"]
    return here.path is not None and (is_same or stands_by)
