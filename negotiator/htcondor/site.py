"""What the configuration says of the pool around us: whom to ask, and on what terms."""

import logging
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from negotiator.config.configuration import Configuration
from negotiator.config.defaults import BuiltIns
from negotiator.config.knobs import Knobs
from negotiator.config.load import SUBSYSTEM
from negotiator.config.macros import Macros
from negotiator.config.reader import ConfigReader
from negotiator.errors import NegotiatorError
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.settings import Security
from negotiator.htcondor.wire.address import COLLECTOR_PORT, Address
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.network import Network

MAX_TOOL_SECONDS = 60

_SECURITY_KNOBS = (
    "SEC_|ALLOW_|DENY_|TRUST_DOMAIN|UID_DOMAIN|FS_LOCAL_DIR|NO_DNS|DEFAULT_DOMAIN_NAME"
    "|AUTH_SSL_|SSL_SKIP_HOST_CHECK|CERTIFICATE_MAPFILE"
)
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
    return _client(configuration, configuration.knobs)


def _client(configuration: Configuration, security_knobs: Knobs) -> DaemonClient:
    network = Network.read(configuration.knobs)
    return DaemonClient(Security.read(security_knobs), configuration.htcondor.timeout, network)


@dataclass(frozen=True, slots=True)
class Site:
    """A configuration, with the pool's collectors and the client by which to call its daemons."""

    configuration: Configuration
    client: DaemonClient
    #: In the order in which they are asked.
    collectors: tuple[Address, ...]

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        """Read the collectors, and the security settings as the installed HTCondor has them."""
        knobs = _installed_security(configuration) or Knobs(configuration.knobs.macros, [])
        client = _client(configuration, knobs)
        for warning in knobs.warnings:
            log.warning("%s", warning)
        return cls(configuration, client, _collectors(configuration.knobs))


def _installed_security(configuration: Configuration) -> Knobs | None:
    """Return the security settings as this machine's HTCondor reads them, if it has one.

    What `use SECURITY : ...` allows differs from version to version. We must admit nobody whom
    the daemons beside us would refuse.
    """
    tool = Path(configuration.get("BIN") or "", "condor_config_val").absolute()
    if configuration.path is None or not tool.is_file():
        return None
    local_name = configuration.get("LOCALNAME") or SUBSYSTEM
    names = ["-subsystem", SUBSYSTEM, "-local-name", local_name]
    try:
        dump = subprocess.run(
            [tool, *names, "-dump", "-expand", _SECURITY_KNOBS],
            env={**os.environ, "CONDOR_CONFIG": str(configuration.path)},
            capture_output=True,
            text=True,
            timeout=MAX_TOOL_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise NegotiatorError(f"cannot run {tool}: {error}") from error
    if dump.returncode:
        raise NegotiatorError(f"{tool} refuses the configuration: {dump.stderr.strip()}")
    macros = Macros(BuiltIns(), {}, [local_name, SUBSYSTEM])
    ConfigReader(macros).read_text(dump.stdout, f"{tool.name} -dump")
    return Knobs(macros, [])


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
