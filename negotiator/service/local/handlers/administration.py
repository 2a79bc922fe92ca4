"""Requests that only an administrator may make."""

import logging
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.model.maintenance import Drain
from negotiator.pools.local import lifecycle
from negotiator.service.ledger_edits import ledger_edit
from negotiator.service.local.configuring import (
    configuration_warnings,
    read_configuration,
    reconfigure,
)
from negotiator.service.local.control import Waiting
from negotiator.service.local.handlers.actions import MAX_REASON_LENGTH
from negotiator.service.local.handlers.call import Call
from negotiator.service.local.handlers.waiting import until

log = logging.getLogger(__name__)


def edit_ledger(call: Call, action: str, arguments: list[Any]) -> None:
    """Make the named change to an account, or to all, and store it."""
    call.require_administrator("change priorities and usage")
    call.loop.edit_ledger(ledger_edit(action, arguments, call.loop.policy, call.pool.domain))
    log.info("%s changed the ledger: %s %r", call.caller.name, action, arguments)


def set_offline(call: Call, device: str, reason: str | None) -> str:
    """Take a device offline, or with no reason bring it back. A job that has it runs on."""
    call.require_administrator("take a device offline or bring it back")
    pool = call.pool
    with pool.lock:
        name = pool.devices.set_offline(device, reason, pool.inventory.device_ids())
        pool.look_at_devices()
    log.info("%s set %s %s", call.caller.name, name, "online" if reason is None else "offline")
    return name


def drain(call: Call, order: list[Any] | None) -> list[str]:
    """Set the machine's drain, or with None cancel it. Return the jobs that would run into it."""
    call.require_administrator("drain the machine")
    pool = call.pool
    with pool.lock:
        now = pool.clock()
        wanted = None if order is None else _drain(order, now)
        if not (wanted or pool.drain.pending(now)):
            raise NegotiatorError("there is no drain to cancel")
        pool.drain.set(wanted)
        pool.follow_drain(now)
        pool.on_change()
        running = [pool.queue[job] for job in sorted(pool.runs.values())]
    log.info("%s: %s", call.caller.name, wanted.sentence(now) if wanted else "the drain is over")
    return [str(job.id) for job in running if wanted and job.runs_past(wanted.start)]


def _drain(order: object, now: float) -> Drain:
    match order:
        case [int() | float() as start, int() | float() | None as end, str(reason), bool(requeue)]:
            if end is not None and end <= max(start, now):
                raise NegotiatorError("the drain would be over before it begins")
            if len(reason) > MAX_REASON_LENGTH:
                raise NegotiatorError(f"the reason is longer than {MAX_REASON_LENGTH} characters")
            return Drain(start, end, reason, requeue)
    raise NegotiatorError("a drain is a start, an end, a reason, and whether to requeue")


def reconfig(call: Call) -> dict[str, list[str]]:
    """Adopt the configuration as it now is, and return its `changes` and `warnings`."""
    call.require_administrator("reconfigure the pool")
    return reconfigure(call.pool, call.loop)


def next_configuration(call: Call) -> dict[str, Any]:
    """Read the configuration as a reconfig would, and adopt none of it."""
    call.require_administrator("read the configuration anew")
    configuration = read_configuration(call.options, call.pool.machine)
    call.pool.prepare(configuration)
    warnings = configuration_warnings(configuration, call.pool)
    return {"configuration": configuration.to_json(), "warnings": warnings}


def stop(call: Call, kill_jobs: bool) -> Waiting[int]:
    """Stop the service. Killed jobs go back to the queue, as when an HTCondor machine is off."""
    call.require_administrator("stop the service")
    pool = call.pool
    with pool.lock:
        running = [pool.queue[job] for job in pool.runs.values()]
        if kill_jobs:
            pool.apply([lifecycle.vacate(job, pool.clock()) for job in running])
        pool.draining = True
    call.session.afterwards = call.loop.stop
    if kill_jobs:
        yield from until(call, lambda: not pool.runs)
    return len(running)
