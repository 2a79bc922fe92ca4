"""Which attributes change by themselves, as time passes and jobs run."""

from collections.abc import Container

from negotiator.model import attributes as attr

#: How the names begin that HTCondor keeps up to date, in a slot, job or submitter.
_MOVING_PREFIXES = (
    *("activity", "enteredcurrentstate", "enteredcurrentactivity", "currentrank", "jobstart"),
    *("remoteuser", "remoteowner", "remotegroup", "remoteschedd", "remotenegotiatinggroup"),
    *("remoteautoregroup", "preempting", "partitionableslot", "slottype"),
    *("dynamicslot", "numdynamicslots", "child", "totaljobruntime", "totalclaimruntime"),
    *("loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg", "cpubusy", "cpuisbusy"),
    *("keyboardidle", "consoleidle", "clockmin", "clockday", "mycurrenttime", "servertime"),
    *("submitteruser", "submittorprio", "submittergroupresourcesinuse", "submittergroupquota"),
    *("submitternegotiatinggroup", "submitterautoregroup", "idlejobs", "runningjobs"),
)

#: How the names begin that a startd finds at its start, or takes from its configuration.
_FIXED_PREFIXES = (
    *("opsys", "microarch", "utsname", "cpufamily", "cpumodel", "cpucachesize", "has_avx"),
    *("has_sse", "has_ssse", "gpus_", "cuda", "hasfiletransfer", "condorversion", "condorplatform"),
)
_FIXED = frozenset(
    (
        *attr.names(attr.Use.SLOT | attr.Use.DELIVER),
        *(attr.START, "arch", "filesystemdomain", "uiddomain", "slotid", "totalslots"),
        *("isvalidcheckpointplatform", "hasjobdeferral", "hasperfileencryption"),
    )
)
#: What comes before a resource's name, in the names of a slot's amounts and devices of it.
_OF_A_RESOURCE = ("total", "totalslot", "detected", "assigned", *attr.prefixes(attr.Use.SLOT))


def is_kept_up_to_date(name: str) -> bool:
    """Return whether HTCondor itself changes the attribute with this lower-case name."""
    return name == attr.STATE or name.startswith(_MOVING_PREFIXES)


def may_come_from_cron(name: str, resources: Container[str]) -> bool:
    """Return whether a value in a startd's ad could be a cron job's, which no ad marks as such."""
    return not (
        name in _FIXED
        or name.startswith(_FIXED_PREFIXES)
        or any(name.removeprefix(prefix) in resources for prefix in _OF_A_RESOURCE)
    )
