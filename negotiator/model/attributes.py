"""Every attribute of a slot or job that a cycle reads by name, each declared once.

A declaration says what the attribute is used for. The rest follows from that: which attributes are
loaded from a file, which are fetched from the collector, which make slots or jobs differ, and which
are kept of a queued job. An attribute that only expressions mention needs no declaration.

Each constant is the lower-case name, under which an ad files the attribute.
"""

from collections.abc import Iterable
from enum import Flag, auto
from functools import cache
from sys import intern


class Use(Flag):
    """What an attribute is read for."""

    #: In every slot, claimed or not: to name it, count it and charge for it.
    COUNT = auto()
    #: In a slot, to decide what it weighs and whether it is on offer.
    TRIM = auto()
    #: In a slot that is on offer, to match it with a job.
    MATCH = auto()
    #: In a slot, with a job as TARGET. What it mentions of the job is significant.
    AGAINST_JOB = auto()
    #: In a partitionable slot, to tell whether only one schedd can be given it.
    RESTRICT = auto()
    #: In a slot of a real HTCondor pool, to send a match for it, or to check or show the pool.
    DELIVER = auto()
    #: In a job, to match it. Jobs that differ in it are in different autoclusters.
    SIGNIFICANT = auto()
    #: In a job, to decide whether it wants a slot, and whose it is.
    ENQUEUE = auto()
    #: In a job, to put it in order. It stays in the ad that a cycle is given.
    ORDER = auto()
    #: In a job, to tell it from every other job.
    IDENTIFY = auto()
    #: Only by the reader of a saved pool, which loads it itself or has the whole ad.
    SAVED = auto()

    #: Beside another use: it is read only under NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES.
    IF_DISCOUNTING = auto()
    #: Beside another use: it is read only under NEGOTIATOR_CONSIDER_PREEMPTION.
    IF_PREEMPTING = auto()
    #: Beside another use: it is read only under NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD.
    IF_TRIMMING = auto()

    #: All that any cycle reads in a slot.
    SLOT = COUNT | TRIM | MATCH | AGAINST_JOB | RESTRICT


_NO_USE = Use(0)
_USES: dict[str, Use] = {}
_SPELLINGS: dict[str, str] = {}
_FAMILIES: list["PerResource"] = []


def _declare(name: str, use: Use) -> str:
    """Register an attribute, and return its lower-case name."""
    key = intern(name.lower())
    if key in _USES:
        raise ValueError(f"{name} is declared twice")
    _USES[key], _SPELLINGS[key] = use, name
    return key


class PerResource(dict[str, str]):
    """An attribute that each resource has, such as `RequestCpus`. Index it by the resource."""

    def __init__(self, prefix: str, use: Use) -> None:
        self.prefix, self.use, self._spelling = prefix.lower(), use, prefix
        _FAMILIES.append(self)

    def __missing__(self, resource: str) -> str:
        if len(self) > 1000:  # Anyone who writes an ad can make up resources.
            self.clear()
        key = self[resource] = self.prefix + resource.lower()
        return key

    def spelling(self, resource: str) -> str:
        """Return the name to write for this resource."""
        return self._spelling + resource

    def resources_in(self, keys: Iterable[str]) -> list[str]:
        """Return the lower-case resources for which `keys` has this attribute."""
        prefix = self.prefix
        return [key[len(prefix) :] for key in keys if key.startswith(prefix) and key not in _USES]


def spelling(key: str) -> str:
    """Return a declared name as HTCondor writes it."""
    return _SPELLINGS[key]


@cache
def names(use: Use, unless: Use = _NO_USE) -> tuple[str, ...]:
    """Return the declared names that have any of these uses, and none of those in `unless`."""
    return tuple(key for key, own in _USES.items() if own & use and not own & unless)


def names_for(resources: Iterable[str], use: Use) -> list[str]:
    """Return the names that these resources have for any of these uses."""
    families = [family for family in _FAMILIES if family.use & use]
    return [family[resource] for resource in resources for family in families]


@cache
def prefixes(use: Use) -> tuple[str, ...]:
    """Return what comes before a resource in the names that have any of these uses."""
    return tuple(family.prefix for family in _FAMILIES if family.use & use)


# For each resource.
AMOUNT = PerResource("", Use.COUNT | Use.MATCH)
AVAILABLE = PerResource("Available", Use.COUNT | Use.MATCH)
CONSUMPTION = PerResource("Consumption", Use.MATCH | Use.AGAINST_JOB)
REQUEST = PerResource("Request", Use.SIGNIFICANT)
REQUIRE = PerResource("Require", Use.SIGNIFICANT)

# In both slots and jobs.
REQUIREMENTS = _declare("Requirements", Use.TRIM | Use.MATCH | Use.AGAINST_JOB | Use.SIGNIFICANT)
RANK = _declare("Rank", Use.TRIM | Use.MATCH | Use.AGAINST_JOB | Use.SIGNIFICANT)
ACCOUNTING_GROUP = _declare("AccountingGroup", Use.COUNT | Use.ENQUEUE)
CONCURRENCY_LIMITS = _declare("ConcurrencyLimits", Use.COUNT | Use.SIGNIFICANT)
QUEUE = _declare("Queue", Use.COUNT | Use.SIGNIFICANT)
PROJECT = _declare("ProjectName", Use.COUNT | Use.SIGNIFICANT)
#: The seconds that a job may run. HTCondor counts file transfers towards the second one too.
TIME_LIMIT = _declare("AllowedExecuteDuration", Use.COUNT | Use.SIGNIFICANT)
JOB_DURATION = _declare("AllowedJobDuration", Use.COUNT | Use.SIGNIFICANT)
#: It begins with the name of the job's schedd.
GLOBAL_JOB_ID = _declare("GlobalJobId", Use.IDENTIFY | Use.SAVED)

# What a slot is, and has.
NAME = _declare("Name", Use.COUNT)
MACHINE = _declare("Machine", Use.COUNT)
PARTITIONABLE = _declare("PartitionableSlot", Use.COUNT)
MACHINE_RESOURCES = _declare("MachineResources", Use.COUNT)
CPUS = _declare("Cpus", Use.COUNT | Use.TRIM)
MEMORY = _declare("Memory", Use.COUNT)
DISK = _declare("Disk", Use.COUNT)
GPUS = _declare("GPUs", Use.COUNT)
SLOT_WEIGHT = _declare("SlotWeight", Use.COUNT | Use.TRIM | Use.MATCH)
MY_CURRENT_TIME = _declare("MyCurrentTime", Use.TRIM | Use.IF_TRIMMING | Use.SAVED)
WITHIN_LIMITS = _declare("WithinResourceLimits", Use.MATCH | Use.AGAINST_JOB)
#: Marks a slot whose devices the cycle chooses, under either set of rules.
ASSIGNS_DEVICES = _declare("NegotiatorAssignsDevices", Use.MATCH)
#: Marks a slot of a host that our own configuration describes, and that has no startd.
IS_DECLARED = _declare("NegotiatorDeclaredHost", Use.MATCH)
#: In a dynamic slot that stands for a device which no job may have just now: why not.
UNAVAILABLE = _declare("UnavailableBecause", Use.COUNT)
#: Marks a dynamic slot that holds only common files.
IS_DATA_SLOT = _declare("IsDataSlot", Use.COUNT)

# A slot's claim.
STATE = _declare("State", Use.COUNT)
ACTIVITY = _declare("Activity", Use.COUNT | Use.IF_DISCOUNTING)
REMOTE_USER = _declare("RemoteUser", Use.COUNT)
REMOTE_SCHEDD = _declare("RemoteScheddName", Use.RESTRICT)
JOB_ID = _declare("JobId", Use.COUNT)
JOB_START = _declare("JobStart", Use.COUNT)
ENTERED_STATE = _declare("EnteredCurrentState", Use.COUNT)
PREEMPTING_USER = _declare("PreemptingUser", Use.COUNT)
PREEMPTING_GROUP = _declare("PreemptingAccountingGroup", Use.COUNT)
PREEMPTING_LIMITS = _declare("PreemptingConcurrencyLimits", Use.COUNT)

# Whether a slot is on offer.
NEGOTIATOR_REQUIREMENTS = _declare("NegotiatorRequirements", Use.TRIM | Use.AGAINST_JOB)
CURRENT_RANK = _declare("CurrentRank", Use.TRIM | Use.AGAINST_JOB)
PREEMPTING_RANK = _declare("PreemptingRank", Use.TRIM | Use.AGAINST_JOB)
RETIREMENT_LEFT = _declare("RetirementTimeRemaining", Use.TRIM | Use.IF_PREEMPTING)
WANT_MATCHING = _declare("WantMatching", Use.TRIM)
WORKING_CM = _declare("WorkingCM", Use.TRIM)
SHUTDOWN = _declare("DaemonShutdown", Use.TRIM)
FAST_SHUTDOWN = _declare("DaemonShutdownFast", Use.TRIM)

# A slot in a real pool.
STARTD_ADDRESS = _declare("StartdIpAddr", Use.DELIVER)
DYNAMIC = _declare("DynamicSlot", Use.DELIVER)
NUM_DYNAMIC_SLOTS = _declare("NumDynamicSlots", Use.DELIVER)
NUM_CLAIMS = _declare("NumClaims", Use.DELIVER)
OFFLINE = _declare("Offline", Use.DELIVER)
DRAINING = _declare("Draining", Use.DELIVER)
DRAIN_REASON = _declare("DrainReason", Use.DELIVER)
WANT_AD_REEVALUATE = _declare("WantAdRevaluate", Use.DELIVER)
WANT_CLAIMING = _declare("WantClaiming", Use.DELIVER)
DEDICATED_SCHEDULER = _declare("DedicatedScheduler", Use.DELIVER)
MATCHED_LIMITS = _declare("MatchedConcurrencyLimits", Use.DELIVER)
LAST_RECONFIG = _declare("DaemonLastReconfigTime", Use.DELIVER)
#: Where the daemon has set `CLAIM_WORKLIFE`: the startd's last reconfig at that time.
WORKLIFE_AS_OF = _declare("NegotiatorWorklifeAsOf", Use.DELIVER)

# A job.
LAYOUTS = _declare("Layouts", Use.SIGNIFICANT)
#: The names and the ids of its catalogs of common files. Neither is the request of a resource.
REQUESTED_CATALOGS = _declare("RequestedCatalogs", Use.SIGNIFICANT)
REQUESTED_CATALOG_IDS = _declare("RequestedCatalogIDs", Use.SIGNIFICANT)
JOB_STATUS = _declare("JobStatus", Use.ENQUEUE)
JOB_UNIVERSE = _declare("JobUniverse", Use.ENQUEUE)
USER = _declare("User", Use.ENQUEUE)
NICE_USER = _declare("NiceUser", Use.ENQUEUE)
#: An idle job that has it asks for no slot yet. It names the jobs that come first.
WAITING_FOR = _declare("WaitingFor", Use.ENQUEUE)
OWNER = _declare("Owner", Use.ENQUEUE | Use.ORDER)
CLUSTER_ID = _declare("ClusterId", Use.IDENTIFY | Use.ORDER)
PROC_ID = _declare("ProcId", Use.IDENTIFY | Use.ORDER)
#: In the order in which they count.
JOB_PRIORITIES = tuple(
    _declare(name, Use.ENQUEUE | Use.ORDER)
    for name in ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
)
JOB_PRIO = JOB_PRIORITIES[2]

# A saved pool: a slot that was written by hand, the time of the save, and a running job.
START = _declare("Start", Use.SAVED)
SERVER_TIME = _declare("ServerTime", Use.SAVED)
REMOTE_HOST = _declare("RemoteHost", Use.SAVED)
CURRENT_START = _declare("JobCurrentStartDate", Use.SAVED)
ENTERED_STATUS = _declare("EnteredCurrentStatus", Use.SAVED)

#: All that HTCondor's negotiator asks the collector for of a claimed slot that it cannot preempt.
ASKED_OF_CLAIMED = (
    *(NAME, "mytype", STATE, ACTIVITY, STARTD_ADDRESS, ACCOUNTING_GROUP, OWNER, REMOTE_USER),
    *(REQUIREMENTS, SLOT_WEIGHT, CONCURRENCY_LIMITS),
)
