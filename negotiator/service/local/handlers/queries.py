"""Requests that change nothing. Anyone may make them."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from negotiator.analysis.accounts import measure_accounts
from negotiator.config.load import knob_of_variable, knob_variables
from negotiator.expr import ClassAd
from negotiator.model.devices import GPU_READINGS
from negotiator.model.slots import Slot
from negotiator.pools.local.charging import ACCOUNTING_ATTRIBUTES
from negotiator.pools.local.jobs import alike
from negotiator.pools.local.nvml import Reading
from negotiator.pools.source import JobRun, PendingReason
from negotiator.reports.accounting import accounting_ads
from negotiator.reports.negotiator_ad import negotiator_ad
from negotiator.reports.submitters import submitter_ads
from negotiator.reports.why import short_reasons
from negotiator.service.local.handlers.call import Call
from negotiator.service.local.messages import pack_jobs, texts_of
from negotiator.service.local.selection import Selection
from negotiator.store.accounts import ledger_to_json
from negotiator.submit.submission import Texts

_HISTORY_PAGE = 2000


def info(call: Call) -> dict[str, object]:
    """Return what the service is, and who it takes the caller for."""
    path = call.loop.configuration.path
    return {
        "pid": os.getpid(),
        "home": str(call.options.home.folder),
        "config": path and str(path),
        "overrides": dict(call.options.overrides),
        "variables": _variables(call),
        "machine": call.pool.machine.name,
        "hardware": asdict(call.pool.machine),
        "domain": call.pool.domain,
        "user": call.caller.name,
        "administrator": call.caller.administrator,
        "started": call.loop.started,
        "reconfigured": call.loop.reconfigured,
    }


def _variables(call: Call) -> dict[str, str]:
    """Return our `_CONDOR_` variables. Users get those of the settings that they can see anyway."""
    public = set(map(str.upper, call.loop.configuration.settings))
    return {
        name: text
        for name, text in knob_variables(os.environ).items()
        if call.caller.administrator or knob_of_variable(name.upper()) in public
    }


def configuration(call: Call) -> dict[str, Any]:
    """Return the configuration in force."""
    return call.loop.configuration.to_json()


def jobs(call: Call, selection: list[Any], attributes: list[str] | None = None) -> dict[str, Any]:
    """Return the selected jobs of the queue: whole, or with only these attributes."""
    with call.pool.lock:
        chosen = call.selected(Selection.from_json(selection))
        chosen = [call.pool.with_usage(job) if job.run else job for job in chosen]
    names = None if attributes is None else {"clusterid", *map(str.lower, attributes)}
    return pack_jobs(chosen, call.controls, names)


def history(call: Call, selection: list[Any], before: int | None) -> dict[str, Any]:
    """Return one page of the selected jobs that have left the queue, the newest first."""
    wanted = Selection.from_json(selection)
    with call.pool.lock:
        page, following = call.pool.queue.history(before, _HISTORY_PAGE, wanted.within)
    if before is None:
        call.store.sync()
    return pack_jobs(wanted.among(page), call.controls) | {"next": following}


def slots(call: Call) -> list[Texts]:
    """Return the ads of the slots, as `condor_status` would show them."""
    with call.pool.lock:
        call.pool.look_at_devices()
        call.pool.follow_drain(call.pool.clock())
        readings = call.pool.devices.readings
        ads = [_with_readings(slot, readings) for slot in call.pool.inventory.slots()]
    idle_since = {"EnteredCurrentActivity": str(int(call.loop.started))}
    now = {"MyCurrentTime": str(int(time.time()))}
    return [idle_since | texts_of(ad) | now for ad in ads]


def _with_readings(slot: Slot, readings: Mapping[str, Reading]) -> ClassAd:
    """Add what changes too often to be matched on."""
    if not (readings and slot.partitionable):
        return slot.ad
    listed = [
        {"Id": name, "Load": each.load, "MemoryUsedMb": each.memory_used}
        for name, each in readings.items()
    ]
    return slot.ad.overlay({GPU_READINGS: listed})


def pending_reasons(call: Call) -> Sequence[PendingReason]:
    """Say why jobs wait, as of the last cycle."""
    with call.pool.lock:
        return short_reasons(call.loop.outcome) if call.loop.outcome else []


def submitters(call: Call) -> list[Texts]:
    """Return an ad for each submitter with jobs in the queue."""
    with call.pool.lock:
        queue = list(call.pool.queue)
    runs = (
        JobRun(group[0].ad(), [job.id.proc for job in group])
        for group in alike(queue, ACCOUNTING_ATTRIBUTES)
    )
    return _texts(submitter_ads(runs, call.pool.machine.name))


def accounting(call: Call) -> list[Texts]:
    """Return the accounting ads, with usage charged up to now."""
    loop = call.loop
    with call.pool.lock:
        now, policy, outcome = loop.clock(), loop.policy, loop.outcome
        pool, ledger = call.pool.snapshot(policy, now), loop.charged_ledger(now)
    accounts = measure_accounts(policy, pool, ledger, now)
    return _texts(accounting_ads(accounts, outcome.submitters if outcome else None))


def usage_history(call: Call, seconds: float) -> object:
    """Return what each group and user has used in the last so many seconds."""
    return call.loop.usage().history(seconds).to_json()


def negotiator(call: Call) -> Texts:
    """Return the negotiator ad, with the statistics of the last cycles."""
    loop, machine = call.loop, call.pool.machine.name
    with call.pool.lock:
        cycles = loop.cycles[: loop.policy.stats_length]
    identity: dict[str, object] = {
        "Name": machine,
        "Machine": machine,
        "MyAddress": str(call.options.home.socket),
        "PID": os.getpid(),
        "MyCurrentTime": int(time.time()),
        "DaemonStartTime": int(loop.started),
        "DaemonLastReconfigTime": int(loop.reconfigured),
        "NegotiatorRules": loop.policy.rules.name,
    }
    if loop.reconfig_error:
        identity["LastReconfigError"] = str(loop.reconfig_error)
    return texts_of(negotiator_ad(cycles, identity))


def snapshot(call: Call) -> dict[str, Any]:
    """Return the ads and the configuration of a saved pool, all of one moment."""
    with call.pool.lock:
        queue = list(call.pool.queue)
        others = {part.__name__: part(call) for part in (slots, accounting, configuration)}
    return {"jobs": pack_jobs(queue, call.controls), **others}


def state(call: Call) -> dict[str, Any]:
    """Return what `remote_state` needs."""
    pool, loop = call.pool, call.loop
    with pool.lock:
        now, queue = loop.clock(), list(pool.queue)
        others = {
            "now": now,
            "configuration": configuration(call),
            "machine": asdict(pool.machine),
            "leases": [lease.to_json() for lease in pool.inventory.leases()],
            "with_runs": list(pool.runs.values()),
            "deliverable": pool.snapshot(loop.policy, now).deliverable,
            "drain": pool.drain.pending(now),
            "withheld": pool.inventory.obstacles,
            "reserved": loop.ledger.reserved,
            "spending": loop.ledger.spending,
            "ledger": ledger_to_json(loop.charged_ledger(now)),
        }
    return {"jobs": pack_jobs(queue, call.controls), **others}


def _texts(ads: Iterable[ClassAd]) -> list[Texts]:
    return list(map(texts_of, ads))
