"""What the configuration says of the pool around us: whom to ask, and on what terms."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from negotiator.config.configuration import Configuration
from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.settings import Security
from negotiator.htcondor.wire.address import COLLECTOR_PORT, Address
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.network import Network

_USUAL_CONFIGS = (
    "/etc/condor/condor_config",
    "/usr/local/etc/condor_config",
)

log = logging.getLogger(__name__)


def config_path(environ: Mapping[str, str]) -> Path | None:
    """Return the main configuration file of this machine's HTCondor, found as HTCondor finds it."""
    if named := environ.get("CONDOR_CONFIG"):
        return None if named.upper() == "ONLY_ENV" else Path(named)
    return next(filter(Path.is_file, map(Path, _USUAL_CONFIGS)), None)


def negotiator_name(configuration: Configuration, given: str | None = None) -> str:
    """Return the name in a negotiator's ad. One from its command line beats NEGOTIATOR_NAME."""
    host = configuration.get("FULL_HOSTNAME") or "localhost"
    name = given or configuration.get("NEGOTIATOR_NAME") or host
    if name.lower() in (host.lower(), host.lower().partition(".")[0]):
        return host
    return name if "@" in name else f"{name}@{host}"


def client_of(configuration: Configuration) -> DaemonClient:
    """Return a client with the configuration's own security settings and timeout."""
    knobs = configuration.knobs
    return DaemonClient(Security.read(knobs), configuration.htcondor.timeout, Network.read(knobs))


@dataclass(frozen=True, slots=True)
class Site:
    """A configuration, with the pool's collectors and the client by which to call its daemons."""

    configuration: Configuration
    client: DaemonClient
    #: In the order in which they are asked.
    collectors: tuple[Address, ...]

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        """Read the collectors and the security settings, and log what is amiss in them."""
        knobs = Knobs(configuration.knobs.macros, [])
        security, network, collectors = cls.read(knobs)
        for warning in knobs.warnings:
            log.warning("%s", warning)
        client = DaemonClient(security, configuration.htcondor.timeout, network)
        return cls(configuration, client, collectors)

    @staticmethod
    def read(knobs: Knobs) -> tuple[Security, Network, tuple[Address, ...]]:
        """Return all that a site takes from the knobs. The last is its collectors."""
        return Security.read(knobs), Network.read(knobs), _collectors(knobs)


def _collectors(knobs: Knobs) -> tuple[Address, ...]:
    port = knobs.integer("COLLECTOR_PORT", COLLECTOR_PORT)
    try:
        addresses = [Address.parse(word, port) for word in knobs.words("COLLECTOR_HOST")]
    except WireError as error:
        raise knobs.error("COLLECTOR_HOST", error.cause) from None
    if not addresses:
        raise NegotiatorError("neither CONDOR_HOST nor COLLECTOR_HOST names the pool's collector")
    preferred = (knobs.text("COLLECTOR_HOST_FOR_NEGOTIATOR") or "").lower()
    return tuple(sorted(addresses, key=lambda address: address.host != preferred))
