"""The settings outside the cycle: of the service, of this machine, and of an HTCondor pool."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from negotiator.config.constants import excerpt, to_number
from negotiator.config.knobs import Knobs
from negotiator.config.schedd_knobs import ScheddSettings, read_schedd
from negotiator.errors import NegotiatorError
from negotiator.expr.nodes import Literal, Node

RESOURCE_PREFIX = "MACHINE_RESOURCE_"
ATTRIBUTE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_MATCH_EXPR_PREFIX = "NegotiatorMatchExpr"
_ADDRESS = re.compile(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):)?([0-9]{1,5})")
_MOST_DISK = 2**53
#: What HTCondor allows a collector.
_QUERY_TIMEOUT = 60


@dataclass(frozen=True, slots=True)
class ServiceSettings:
    """How the service paces its cycles, treats its jobs and is reached."""

    #: Seconds between cycles when nothing asks for one.
    interval: int
    #: The least seconds from a cycle's start, and from its end, to the next. HTCondor pools only.
    min_interval: int
    cycle_delay: int
    #: Seconds between updates of the negotiator's ad in a collector.
    update_interval: int
    #: Seconds between evaluations of the jobs' `periodic_*` expressions.
    periodic_interval: int
    #: The most seconds that a job gets between the polite signal and the final one.
    kill_grace: int
    #: How many finished jobs are remembered.
    history_limit: int
    http_address: tuple[str, int] | None
    #: What travels to the job with each match, by the name that it has there.
    match_exprs: Mapping[str, Node]
    #: UID_DOMAIN, if the site set it.
    domain: str | None


@dataclass(frozen=True, slots=True)
class MachineSettings:
    """The slot that this machine offers, and its rules for jobs. None is left to detection."""

    cpus: int | None
    #: MiB.
    memory: int | None
    #: KiB.
    disk: int | None
    start: Node
    rank: Node
    #: A count, or the ids of devices.
    resources: Mapping[str, int | tuple[str, ...]]
    attributes: Mapping[str, Node]
    schedd: ScheddSettings
    #: Whether jobs are pinned to their cores. With None, they are in a pool of several users.
    pins_jobs: bool | None
    #: The ids of the devices that are not to be given to jobs.
    offline: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TimeBudgets:
    """The most seconds spent on fetching requests, and again on delivering matches."""

    cycle: int
    schedd: int
    #: At each of its schedds. A submitter has one turn, so the budget of a pie spin bounds it too.
    submitter: int


@dataclass(frozen=True, slots=True)
class HTCondorSettings:
    """How the daemon deals with the other daemons of an HTCondor pool."""

    #: Seconds to wait for another daemon.
    timeout: int
    #: Seconds of a schedd's silence after which a cycle goes on without it.
    patience: int
    budgets: TimeBudgets
    advertise_accounting: bool
    request_list_size: int
    #: Whether a match tells the schedd how much of a partitionable slot it may fill.
    bound_leftovers: bool
    #: Whether startds are told to end claims between jobs.
    retire_claims: bool
    #: The seconds that the `Recent` figures of the negotiator's ad cover.
    statistics_window: int
    #: What the site adds to the negotiator's ad.
    attributes: Mapping[str, Node]


def read_service(knobs: Knobs) -> ServiceSettings:
    """Return the service's settings, with a default for each knob that is not set."""
    return ServiceSettings(
        interval=knobs.integer("NEGOTIATOR_INTERVAL", 60, least=1),
        min_interval=knobs.integer("NEGOTIATOR_MIN_INTERVAL", 5),
        cycle_delay=knobs.integer("NEGOTIATOR_CYCLE_DELAY", 20),
        update_interval=knobs.integer("NEGOTIATOR_UPDATE_INTERVAL", 300, least=1),
        periodic_interval=knobs.integer("PERIODIC_EXPR_INTERVAL", 2),
        kill_grace=knobs.integer("KILLING_TIMEOUT", 10),
        history_limit=knobs.integer("MAX_HISTORY_JOBS", 100_000),
        http_address=_http_address(knobs, "NEGOTIATOR_HTTP_ADDRESS"),
        match_exprs={
            _MATCH_EXPR_PREFIX + name.removeprefix(_MATCH_EXPR_PREFIX): node
            for name, node in _listed_expressions(knobs, "NEGOTIATOR_MATCH_EXPRS").items()
        },
        domain=knobs.text("UID_DOMAIN") if knobs.is_set("UID_DOMAIN") else None,
    )


def read_htcondor(knobs: Knobs) -> HTCondorSettings:
    """Return the settings for an HTCondor pool, with a default for each knob that is not set."""
    budgets = TimeBudgets(
        cycle=knobs.integer("NEGOTIATOR_MAX_TIME_PER_CYCLE", 1200),
        schedd=knobs.integer("NEGOTIATOR_MAX_TIME_PER_SCHEDD", 120),
        submitter=min(
            knobs.integer("NEGOTIATOR_MAX_TIME_PER_SUBMITTER", 60),
            knobs.integer("NEGOTIATOR_MAX_TIME_PER_PIESPIN", 120),
        ),
    )
    # To HTCondor, 0 is no timeout. The budgets still hold, and a hung collector must be given up.
    timeout = knobs.integer("NEGOTIATOR_TIMEOUT", 30) or max(budgets.schedd, _QUERY_TIMEOUT)
    patience = knobs.integer("NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT", 5) or timeout
    return HTCondorSettings(
        timeout=timeout,
        patience=min(patience, timeout),
        budgets=budgets,
        advertise_accounting=knobs.flag("NEGOTIATOR_ADVERTISE_ACCOUNTING", True),
        request_list_size=knobs.integer("NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE", 200),
        bound_leftovers=knobs.flag("NEGOTIATOR_BOUND_LEFTOVERS", True),
        retire_claims=knobs.flag("NEGOTIATOR_RETIRE_CLAIMS", True),
        statistics_window=knobs.integer("STATISTICS_WINDOW_SECONDS", 1200, least=1),
        attributes=_negotiator_attributes(knobs),
    )


def read_machine(knobs: Knobs) -> MachineSettings:
    """Return this machine's slot, as the knobs of HTCondor's startd describe it."""

    def amount(name: str) -> int | None:
        knob = _startd(knobs, name)
        return (knobs.integer(knob, 0, most=_MOST_DISK) or None) if knobs.is_set(knob) else None

    pinning = _startd(knobs, "ASSIGN_CPU_AFFINITY")
    return MachineSettings(
        cpus=amount("NUM_CPUS"),
        memory=amount("MEMORY"),
        disk=amount("DISK"),
        start=knobs.expression(_startd(knobs, "START")) or Literal(True),
        rank=knobs.expression(_startd(knobs, "RANK")) or Literal(0.0),
        resources=_resources(knobs),
        attributes=_listed_expressions(knobs, _startd(knobs, "STARTD_ATTRS")),
        schedd=read_schedd(knobs),
        pins_jobs=knobs.flag(pinning, True) if knobs.is_set(pinning) else None,
        offline=tuple(
            word.strip('"')
            for knob in knobs.names(f"OFFLINE_{RESOURCE_PREFIX}")
            for word in knobs.words(knob)
        ),
    )


def _startd(knobs: Knobs, name: str) -> str:
    """Return `STARTD.name` if that is set, since in HTCondor the startd reads these knobs."""
    return f"STARTD.{name}" if knobs.macros.definition(f"STARTD.{name}") else name


def _http_address(knobs: Knobs, knob: str) -> tuple[str, int] | None:
    text = knobs.text(knob)
    if text is None:
        return None
    found = _ADDRESS.fullmatch(text)
    if not found or int(found[3]) > 65535:
        raise knobs.error(knob, f"{excerpt(text)} is not PORT or HOST:PORT")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _listed_expressions(knobs: Knobs, knob: str) -> dict[str, Node]:
    """Return the expressions of the knobs that `knob` lists."""
    expressions = {}
    for name in knobs.words(knob):
        if not ATTRIBUTE_NAME.fullmatch(name):
            raise knobs.error(knob, f"{excerpt(name)} cannot be an attribute's name")
        if (node := knobs.expression(name)) is not None:
            expressions[name] = node
        else:
            knobs.warn(knob, f"it lists {name}, which is not set")
    return expressions


def _negotiator_attributes(knobs: Knobs) -> dict[str, Node]:
    """Return what NEGOTIATOR_ATTRS and its kin list. As in HTCondor, a bad one is only left out.

    For a daemon with the local name GPU, `GPU_Site` comes before `Site`.
    """
    prefix = f"{knobs.macros.get('LOCALNAME')}_"
    is_named = prefix != "NEGOTIATOR_"
    lists = ["NEGOTIATOR_ATTRS", "NEGOTIATOR_EXPRS"]
    lists += ["SYSTEM_NEGOTIATOR_ATTRS", *(prefix + knob for knob in lists if is_named)]
    attributes, listed = {}, {name: knob for knob in lists for name in knobs.words(knob)}
    for name, knob in listed.items():
        source = prefix + name if is_named and knobs.text(prefix + name) else name
        try:
            if not ATTRIBUTE_NAME.fullmatch(name):
                raise knobs.error(knob, f"{excerpt(name)} cannot be an attribute's name")
            if (node := knobs.expression(source)) is None:
                raise knobs.error(knob, f"it lists {name}, which is not set")
            attributes[name] = node
        except NegotiatorError as error:
            knobs.warnings.append(f"{error}; it is left out of the negotiator's ad")
    return attributes


def _resources(knobs: Knobs) -> dict[str, int | tuple[str, ...]]:
    wanted = {name.lower() for name in knobs.words(f"{RESOURCE_PREFIX}NAMES")}
    resources: dict[str, int | tuple[str, ...]] = {}
    for knob in knobs.names(RESOURCE_PREFIX):
        name = knob[len(RESOURCE_PREFIX) :]
        if re.fullmatch("names|inventory_.*", name.lower()) or not knobs.is_set(knob):
            continue
        if not ATTRIBUTE_NAME.fullmatch(name) or name.lower() in ("cpus", "memory", "disk"):
            raise knobs.error(knob, f"{excerpt(name)} cannot be the name of a custom resource")
        if wanted and name.lower() not in wanted:
            knobs.warn(knob, f"it is ignored, since {RESOURCE_PREFIX}NAMES does not list {name}")
        else:
            resources[name] = _count_or_devices(knobs, knob)
    return resources


def _count_or_devices(knobs: Knobs, knob: str) -> int | tuple[str, ...]:
    if to_number(knobs.text(knob) or "") is not None:
        return knobs.integer(knob, 0)
    devices = tuple(word.strip('"') for word in knobs.words(knob))
    if "#" in "".join(devices):
        raise knobs.error(knob, "a comment needs a line of its own")
    if re.fullmatch(r"[0-9.]+\s*[KMGT]i?B?", " ".join(devices), re.IGNORECASE):
        raise knobs.error(knob, "write the number without a unit")
    if len(set(devices)) < len(devices):
        raise knobs.error(knob, "a device is listed twice")
    return devices
