"""Reaching the negotiator to be shadowed, and choosing the configuration to compare it by."""

from pathlib import Path

from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.config.load import load_config, parse_overrides
from negotiator.config.version import negotiators_version
from negotiator.errors import NegotiatorError
from negotiator.htcondor.remote_config import RemoteConfig
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.text import some_of
from negotiator.policy.rules import HTCONDOR, STRICT, Rules
from negotiator.pools.htcondor.running_settings import RunningSettings, is_of_machine
from negotiator.pools.htcondor.source import Warn, connect
from negotiator.pools.htcondor.watch import WatchedPool

_MOST_NAMED = 5


def open_pool(
    collectors: str, name: str | None, config: Path | None, allow_commands: bool, warn: Warn
) -> WatchedPool:
    """Reach a pool's negotiator, or the one with this name, and read the configuration afresh.

    That is the file that was named, or on the negotiator's machine the files that our daemon would
    read. Anywhere else it is what the negotiator says of its own.
    """
    source = connect(collectors, config, warn=warn, allow_commands=allow_commands)
    source.negotiator = name
    here, negotiator = source.read_here(), source.running_negotiator()
    if "negotiatorrules" in (ad := negotiator.ad()):
        raise NegotiatorError("the pool's negotiator is negotiator-daemon, not HTCondor's")
    try:
        running = RunningSettings.ask(RemoteConfig(negotiator.address, source.client))
    except WireError as error:
        warn([f"the negotiator does not tell its settings ({error}), so those read here are used"])
        running = None

    def under(rules: Rules) -> Configuration:
        overrides = parse_overrides([], rules.name)
        if running and not (config or is_of_machine(here, running.facts["FULL_HOSTNAME"])):
            return running.configuration(overrides)
        return load_config(
            here.path,
            allow_commands=allow_commands,
            overrides=overrides,
            local_name=running.local_name if running else None,
            version=negotiators_version(ad),
        )

    ours = under(HTCONDOR)
    if running:
        theirs = running.configuration(parse_overrides([], HTCONDOR.name))
        unlike = [str(change) for change in changes(theirs, ours)]
        if unlike and theirs.policy != ours.policy:
            warn([f"the settings here are not the negotiator's: {some_of(unlike, _MOST_NAMED)}"])
    return WatchedPool(source.collectors, source.client, negotiator, ours, under(STRICT).policy)
