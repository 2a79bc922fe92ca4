"""HTCondor's configuration for the lab's first machine, and for each server that is added."""

import re
from dataclasses import dataclass
from pathlib import Path

from negotiator.config.configuration import Configuration
from negotiator.config.load import POOL_FILE_KNOB
from negotiator.config.macros import literal
from negotiator.config.policy_knobs import DOMINANT
from negotiator.errors import Location, NegotiatorError
from negotiator.htcondor.journal import replace_file
from negotiator.service.move.job_rules import STARTD_LIMITS, job_settings
from negotiator.service.move.membership import membership_settings
from negotiator.service.move.requests import request_settings

MANAGER_FILE, EXECUTE_FILE = "central-manager.config", "execute.config"
#: Beside HTCondor's main configuration file.
NEXT_JOB_FILE = "negotiator-next-job.config"

_HEADER = "# Written by `negotiator move config`. Change pool.yaml, and run that again.\n"
_HOST_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*")
#: The settings of `pool.yaml` that HTCondor's own daemons are to act on.
OF_THE_HARDWARE = re.compile(r"NUM_CPUS|MEMORY|DISK|(OFFLINE_)?MACHINE_RESOURCE_\w+|STARTD_ATTRS")
_OF_EVERY_STARTD = re.compile(r"START|RANK|ASSIGN_CPU_AFFINITY")
_OF_THE_SCHEDD = re.compile(r"SYSTEM_PERIODIC_\w+|MAX_JOBS_\w+|PERIODIC_EXPR_INTERVAL")

_EVERY_MACHINE = """
CONDOR_HOST = {manager}

# The machines have the same users, and the same files under the same paths.
UID_DOMAIN = {domain}
TRUST_UID_DOMAIN = true
FILESYSTEM_DOMAIN = $(UID_DOMAIN)

# Even to read, a daemon must show a token, and a user must be logged in on the same machine.
TRUST_DOMAIN = $(CONDOR_HOST)
{security}
ALLOW_DAEMON = condor@$(TRUST_DOMAIN)
ALLOW_WRITE = $(ALLOW_DAEMON)
ALLOW_NEGOTIATOR = $(ALLOW_DAEMON)
ALLOW_ADVERTISE_MASTER = $(ALLOW_DAEMON)
ALLOW_ADVERTISE_SCHEDD = $(ALLOW_DAEMON)
ALLOW_ADVERTISE_STARTD = $(ALLOW_DAEMON)
ALLOW_ADMINISTRATOR = $(ALLOW_DAEMON) root@$(UID_DOMAIN)
ALLOW_READ = $(ALLOW_DAEMON) *@$(UID_DOMAIN) *@matchsession

# One partitionable slot has all of the machine, with its GPUs.
use FEATURE : GPUs
NUM_SLOTS = 1
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = true
# A claim ends with its job, so that every job passes the quotas and limits.
CLAIM_WORKLIFE = 0
STARTD.STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) Queue ProjectName AllowedExecuteDuration
MachineMaxVacateTime = {grace}
{limits}"""

_MANAGER = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
# Users write only to the queue. At a startd, they could change what its slots weigh.
SCHEDD.ALLOW_WRITE = $(ALLOW_DAEMON) *@$(UID_DOMAIN)
# By the token, root would be a daemon, whom the schedd does not let change users' jobs.
SCHEDD.SEC_WRITE_AUTHENTICATION_METHODS = FS, IDTOKENS

NEGOTIATOR = {daemon}
{knob} = {pool_file}
NEGOTIATOR_RULES = strict
NEGOTIATOR_CAPS_BY_USER = true
NEGOTIATOR_INTERVAL = 5
PERIODIC_EXPR_INTERVAL = 5
{weight}
# `negotiator move accounts` puts the next job id there, so that no old output is written over.
include ifexist : $(CONFIG_ROOT)/{next_job}
"""

#: What HTCondor discovers would win over the GPUs that are declared.
_NO_DISCOVERY = "MACHINE_RESOURCE_INVENTORY_GPUs =\nSTARTD_DETECT_GPUS =\n"

_EXECUTE = """
DAEMON_LIST = MASTER STARTD
"""


@dataclass(frozen=True, slots=True)
class PoolConfigs:
    """What the two files are made from."""

    #: Of `pool.yaml`, with the defaults that the pool of one machine adds.
    configuration: Configuration
    #: The host name by which the other servers reach this machine.
    manager: str
    #: That of the accounts' names.
    domain: str
    daemon: Path

    def write(self, folder: Path) -> None:
        """Write both files into a folder, or neither if one would replace someone else's."""
        shared = _HEADER + self._every_machine()
        texts = {folder / MANAGER_FILE: shared + self._manager(), folder / EXECUTE_FILE: shared}
        texts[folder / EXECUTE_FILE] += _EXECUTE
        for path in texts:
            if path.is_symlink() or (path.exists() and not _is_ours(path)):
                cause = "this command did not write it; move it away, or choose another folder"
                raise NegotiatorError(cause, Location(str(path)))
        if not folder.is_dir():
            folder.mkdir()
            folder.chmod(0o755)  # Every user's tools read the files, whatever root's umask is.
        for path, text in texts.items():
            replace_file(path, text.encode())
            path.chmod(0o644)

    def _every_machine(self) -> str:
        for role, name in (("--manager", self.manager), ("UID_DOMAIN", self.domain)):
            if not _HOST_NAME.fullmatch(name):
                raise NegotiatorError(f"{role}: {name!r} is not a host's or a domain's name")
        levels = ("DEFAULT", "READ", "CLIENT")
        needs = ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
        security = [f"SEC_{level}_{need} = REQUIRED" for level in levels for need in needs]
        security += [f"SEC_{level}_AUTHENTICATION_METHODS = IDTOKENS, FS" for level in levels]
        return _EVERY_MACHINE.format(
            manager=self.manager,
            domain=self.domain,
            security="\n".join(security),
            grace=self.configuration.service.kill_grace,
            limits=STARTD_LIMITS + self._copied(_OF_EVERY_STARTD) + self._weight(of_slots=True),
        )

    def _manager(self) -> str:
        configuration = self.configuration
        assert configuration.path
        own = _MANAGER.format(
            daemon=_value(str(self.daemon)),
            knob=POOL_FILE_KNOB,
            pool_file=_value(str(configuration.path.absolute())),
            weight=self._weight(of_slots=False),
            next_job=NEXT_JOB_FILE,
        )
        attributes = "".join(map(self._setting, configuration.machine.attributes))
        if "gpus" in map(str.lower, configuration.machine.resources):
            attributes += _NO_DISCOVERY
        parts = [
            self._copied(OF_THE_HARDWARE) + attributes + self._copied(_OF_THE_SCHEDD),
            membership_settings(configuration.policy),
            request_settings(configuration),
            job_settings(configuration.policy),
        ]
        return "\n".join(filter(None, [own, *parts]))

    def _weight(self, *, of_slots: bool) -> str:
        """Return the startds' weight, or the negotiator's. Only that knows what is dominant."""
        if self.configuration.policy.dominant_weights:
            return "" if of_slots else f"NEGOTIATOR.SLOT_WEIGHT = {DOMINANT}\n"
        return self._copied(re.compile("SLOT_WEIGHT")) if of_slots else ""

    def _copied(self, shape: re.Pattern[str]) -> str:
        return "".join(map(self._setting, settings_like(shape, self.configuration)))

    def _setting(self, name: str) -> str:
        return f"{name} = {_value(' '.join((self.configuration.get(name) or '').splitlines()))}\n"


def settings_like(shape: re.Pattern[str], configuration: Configuration) -> list[str]:
    """Return the knobs of this shape that the site has set, with or without a daemon's prefix."""
    return [
        name for name in configuration.settings if shape.fullmatch(name.upper().rpartition(".")[2])
    ]


def _value(text: str) -> str:
    """Return what HTCondor reads as just this text."""
    if not text.replace("\t", " ").isprintable() or text.endswith("\\"):
        raise NegotiatorError(f"{text!r} cannot be a value in HTCondor's configuration")
    return literal(text)


def _is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_HEADER.encode())
