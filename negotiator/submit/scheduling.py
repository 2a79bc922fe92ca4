"""The commands that say what a job needs, who pays for it, and when it runs or runs again."""

import re
from functools import partial

from negotiator.errors import NegotiatorError, nearest
from negotiator.expr import nodes
from negotiator.expr.parser import parse
from negotiator.model.jobs import NICE_GROUP, JobStatus
from negotiator.submit import values
from negotiator.submit.description import Description
from negotiator.submit.requirements import NO_REQUEST, OWN_CLAUSE, operand
from negotiator.submit.submission import Texts, literal

DEFAULT_MAX_RETRIES = 2
_SUBMITTED_ON_HOLD = 15
_NOTIFICATIONS = ("Never", "Always", "Complete", "Error")
_LIMIT = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)?(?::(.*))?", re.ASCII)

_mebibytes = partial(values.size_or_expression, unit=values.MIB)
_kibibytes = partial(values.size_or_expression, unit=values.KIB)


def requests(description: Description) -> Texts:
    """Return the requests for cores, memory and disk, with a limit if memory is asked for."""
    attributes = {}
    for resource, reader in (("Cpus", values.amount), ("Memory", _mebibytes), ("Disk", _kibibytes)):
        tag = resource.lower()
        if wanted := description.read(reader, f"request_{tag}", f"request{tag}"):
            attributes[f"Request{resource}"] = NO_REQUEST if wanted == "undefined" else wanted
            if wanted.startswith('"'):
                cause = f"request_{tag} is text, which matches no slot; leave out the quotes"
                description.warn(cause, f"request_{tag}")
    if attributes.get("RequestMemory", "0") not in ("0", NO_REQUEST):
        attributes["MemoryLimit"] = "RequestMemory"  # A default is not enforced.
    return attributes


def custom_request(name: str, description: Description) -> Texts:
    """Return the attribute for a command such as `request_widgets`, with `name` as spelt."""
    resource = name.partition("_")[2]
    if meant := nearest(resource, ("cpus", "memory", "disk")):
        cause = f"{name} asks for a resource of that name (did you mean request_{meant}?)"
        description.warn(cause, name.lower())
    wanted = description.read(values.amount, name.lower())
    return {f"Request{resource}": wanted} if wanted else {}


def _cuda_version(text: str) -> str:
    """Read a version as the driver reports it, so that 11.2 is 11020, or else an expression."""
    version = re.fullmatch(r"([0-9]{1,3})(?:\.([0-9]{1,2}))?", text)
    if not version:
        return values.expression(text)
    return str(int(version[1]) * 1000 + int(version[2] or 0) * 10)


_GPU_COMMANDS = (
    ("require_gpus", "RequireGPUs", values.expression),
    ("gpus_minimum_capability", "GPUsMinCapability", values.expression),
    ("gpus_maximum_capability", "GPUsMaxCapability", values.expression),
    ("gpus_minimum_memory", "GPUsMinMemory", _mebibytes),
    ("gpus_minimum_runtime", "GPUsMinRuntime", _cuda_version),
)


def gpus(description: Description) -> Texts:
    """Return `RequestGPUs` and the conditions on the devices, which count only beside it."""
    count = description.read(values.amount, "request_gpus", "requestgpus")
    attributes = {"RequestGPUs": count} if count and count != "undefined" else {}
    asks = bool(attributes) or description.given("my.requestgpus")
    for command, attribute, reader in _GPU_COMMANDS:
        if value := description.read(reader, command, attribute.lower()):
            if asks:
                attributes[attribute] = value
            else:
                description.warn(f"{command} has no effect without request_gpus", command)
    return attributes


def own_requirements(description: Description) -> Texts:
    """Return the `requirements` command's clause, to which `matching_attributes` adds the rest."""
    clause = description.read(values.expression, "requirements")
    if clause and description.given("my.requirements"):
        description.warn("+Requirements replaces requirements; remove one", "requirements")
    return {OWN_CLAUSE: clause} if clause else {}


def preferences(description: Description) -> Texts:
    """Return the job's `Rank` of slots, and its `JobPrio` among its owner's jobs."""
    priority = description.read(values.integer, "priority", "jobprio", "prio")
    return {
        "Rank": description.read(values.expression, "rank", "preferences") or "0.0",
        "JobPrio": str(priority or 0),
    }


def accounting(description: Description) -> Texts:
    """Return the group and the user that the job is charged to, if it names either or is nice."""
    group = description.read(_account_name, "accounting_group", "accountinggroup")
    user = description.read(_account_name, "accounting_group_user", "acctgroupuser")
    attributes = {}
    if description.read(values.flag, "nice_user", "niceuser"):
        if group not in (None, NICE_GROUP):
            description.warn("nice_user has no effect beside accounting_group", "nice_user")
        group = group or NICE_GROUP
        attributes["MaxJobRetirementTime"] = "0"
    if group or user:
        user = user or description.context.user
        attributes["AcctGroupUser"] = literal(user)
        attributes["AccountingGroup"] = literal(f"{group}.{user}" if group else user)
    if group:
        attributes["AcctGroup"] = literal(group)
    return attributes


def _account_name(text: str) -> str:
    if re.search(r"\s", text):
        raise NegotiatorError("the name of an account cannot hold a blank")
    return text


def concurrency_limits(description: Description) -> Texts:
    """Return `ConcurrencyLimits`, from a list or from an expression but not both."""
    listed = description.read(partial(_limits, description), "concurrency_limits")
    computed = description.read(values.expression, "concurrency_limits_expr")
    if listed and computed:
        cause = "it cannot be given beside concurrency_limits"
        raise description.refusal(cause, "concurrency_limits_expr")
    limits = literal(listed) if listed else computed
    return {"ConcurrencyLimits": limits} if limits else {}


def _limits(description: Description, text: str) -> str:
    limits = sorted(re.findall(r"[^,\s]+", text.lower()))
    for limit in limits:
        found = _LIMIT.fullmatch(limit)
        if not found:
            raise NegotiatorError(f"{limit} is not of the form name, set.name or name:amount")
        if found[1] is not None and (values.constant_number(found[1]) or 0) <= 0:
            cause = f"the amount in {limit} is not a positive number, so it counts as 1"
            description.warn(cause, "concurrency_limits")
    return ",".join(limits)


def status(description: Description) -> Texts:
    """Return the `JobStatus` that the job starts with: idle, or held with a reason."""
    if not description.read(values.flag, "hold"):
        return {"JobStatus": str(JobStatus.IDLE.value)}
    return {
        "JobStatus": str(JobStatus.HELD.value),
        "HoldReason": literal("submitted on hold at user's request"),
        "HoldReasonCode": str(_SUBMITTED_ON_HOLD),
    }


def notification(description: Description) -> Texts:
    """Return `JobNotification`, HTCondor's number for when to send mail."""
    when = description.read(lambda text: values.choice(text, *_NOTIFICATIONS), "notification")
    return {"JobNotification": str(_NOTIFICATIONS.index(when or "Never"))}


def retries(description: Description) -> Texts:
    """Return `OnExitRemove`, and the retry settings that it reads.

    A job leaves when it has used its retries, has succeeded, or meets its owner's conditions.
    """
    leave = description.read(values.expression, "on_exit_remove", "onexitremove")
    most = description.read(values.integer, "max_retries", "jobmaxretries")
    success = description.read(values.integer, "success_exit_code", "jobsuccessexitcode")
    futile = description.read(_futility, "retry_until")
    if most is None and success is None and futile is None:
        return {"OnExitRemove": leave} if leave else {}
    conditions = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
        *(operand(condition, nodes.Or) for condition in (futile, leave) if condition),
    ]
    return {
        "JobMaxRetries": str(DEFAULT_MAX_RETRIES if most is None else most),
        "OnExitRemove": " || ".join(conditions),
        **({} if success is None else {"JobSuccessExitCode": str(success)}),
    }


def _futility(text: str) -> str:
    """Return the condition for `retry_until`, which is an exit code or a condition itself."""
    if parse(text, old=True).references:
        return values.expression(text)
    return f"ExitCode =?= {values.integer(text)}"


STEPS = (
    requests,
    gpus,
    own_requirements,
    preferences,
    accounting,
    concurrency_limits,
    status,
    notification,
    retries,
)
