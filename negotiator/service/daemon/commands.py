"""The commands that HTCondor's tools and schedds give a negotiator, and who may give each."""

import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from negotiator.accountant import admin, leases
from negotiator.accountant.ledger import Ledger
from negotiator.config.knobs import INT_MAX
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.server import AuthenticatedPeer, Authenticator, Effect, Gate
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.values import MessageReader, UntypedAd
from negotiator.model.ads import projected
from negotiator.pools.htcondor.offers import SlotKey
from negotiator.service.daemon.accounts import LogKeeper
from negotiator.service.daemon.ads import Advertiser, answering, numbered, with_subtree_sums
from negotiator.service.daemon.config_queries import answer
from negotiator.service.daemon.configurator import SETTING_LEVELS, Configurator, require_settable
from negotiator.service.ledger_edits import Edit
from negotiator.service.log_format import Category
from negotiator.service.loop import Loop

log = logging.getLogger(__name__)

_READ = Gate((Level.READ,))
_ADMINISTER = Gate((Level.ADMINISTRATOR,), Effect.CHANGES_BY_PAYLOAD)
_SET_CONFIG = Gate(SETTING_LEVELS, Effect.CHANGES_BY_PAYLOAD)
_COMMAND = Gate((Level.ADMINISTRATOR,), Effect.CHANGES_WITHOUT_PAYLOAD)


class CommandCall(NamedTuple):
    """One admitted command, and the parts of the daemon that its handler may use."""

    command: Code
    caller: AuthenticatedPeer
    channel: Channel
    loop: Loop
    advertiser: Advertiser
    keeper: LogKeeper
    configurator: Configurator


def _reschedule(call: CommandCall) -> None:
    call.loop.wake()


def _reconfigure(call: CommandCall) -> None:
    log.info("%s asks for a reconfig", call.caller)
    call.loop.reconfig()


def _stop(call: CommandCall) -> None:
    log.info("%s asks us to stop", call.caller)
    call.loop.stop()


def _config_value(call: CommandCall) -> None:
    name = call.channel.receive().string()
    call.channel.send(call.loop.configuration.get(name) or "Not defined")


def _config_query(call: CommandCall) -> None:
    call.channel.send(*answer(call.loop.configuration, call.channel.receive().string()))


def _set_config(call: CommandCall) -> None:
    """Take a persistent or a runtime setting, and reply 0, or -1 for a refusal."""
    payload = call.channel.receive()
    name, line = payload.string(), payload.string()
    persistent = call.command is Code.SET_PERSISTENT_CONFIG
    try:
        require_settable(name, call.caller, call.loop.configuration.knobs)
        call.configurator.set(name, line, persistent=persistent)
    except NegotiatorError:
        call.channel.send(-1)
        raise
    kind = "persistent" if persistent else "runtime"
    log.info("%s %s the %s setting %s", call.caller, "gives" if line else "removes", kind, name)
    call.channel.send(0)


def _priorities(call: CommandCall) -> None:
    ads = call.advertiser.accounting_ads()
    summed = call.command is Code.GET_PRIORITIES_SUMMED
    whole = numbered(with_subtree_sums(ads) if summed else ads)
    call.channel.send(UntypedAd(whole.overlay(call.advertiser.limits_in_use())))


def _slots_held(call: CommandCall) -> None:
    name, snapshot = call.channel.receive().string(), call.loop.snapshot
    claims = [claim for claim in (snapshot.claims if snapshot else ()) if claim.submitter == name]
    held = ClassAd()
    for position, claim in enumerate(claims, start=1):
        # The tool cuts a name at its last `@`.
        held[f"Name{position}"] = "@".join(SlotKey.of(claim.slots[0]))
        held[f"StartTime{position}"] = int(claim.start or 0)
    call.channel.send(UntypedAd(held))


def _usage_history(call: CommandCall) -> None:
    seconds = call.channel.receive().real()
    if not 0 < seconds < math.inf:
        raise NegotiatorError(f"{call.caller} asks for the usage of {seconds} seconds")
    call.channel.send(json.dumps(call.loop.usage().history(seconds).to_json()))


def _query(call: CommandCall) -> None:
    query, advertiser = call.channel.receive().ad(), call.advertiser
    accounts = call.command is Code.QUERY_ACCOUNTING
    ads = answering(
        query, advertiser.accounting_ads() if accounts else [advertiser.negotiator_ad()]
    )
    if names := query.string("projection", "").replace(",", " ").split():
        ads = [projected(ad, [*names, "MyType"]) for ad in ads]
    call.channel.send(*(value for ad in ads for value in (1, ad)), 0)


def _edit(
    change: Callable[..., Ledger], *readers: Callable[[MessageReader], object]
) -> Callable[[CommandCall], None]:
    """Return the handler that passes a command's payload to a function of `accountant.admin`."""

    def handle(call: CommandCall) -> None:
        payload = call.channel.receive() if readers else None
        _apply(call, change, [read(payload) for read in readers] if payload else [])

    return handle


def _apply(call: CommandCall, change: Callable[..., Ledger], arguments: Sequence[object]) -> None:
    edit = Edit(time.time(), change.__name__, arguments)
    call.keeper.edit(edit)
    call.advertiser.note_edit(map(str, arguments[:1]))
    log.info("%s: %s", call.caller, edit)


def _set_factor(call: CommandCall) -> None:
    """Set a priority factor, for an administrator, and reply with success or the error.

    Anyone who may write is let in, so that a refusal can say why.
    """
    payload = call.channel.receive()
    name, factor = payload.string(), payload.real()
    try:
        if not call.caller.has(Level.ADMINISTRATOR):
            raise NegotiatorError(f"{call.caller} is not an administrator, so may not set a factor")
        _apply(call, admin.set_factor, [name, factor])
    except NegotiatorError as error:
        call.channel.send(ClassAd({"ErrorCode": 1, "ErrorString": str(error)}))
        raise
    call.channel.send(ClassAd({"ErrorCode": 0}))


def _lease(setting: str, call: CommandCall) -> None:
    """Set a factor, ceiling or floor for a time, or cancel that, and reply with how it went."""
    request = call.channel.receive().ad()
    name, action = request.string("submitter"), request.string("action", "").lower()
    attribute = leases.ATTRIBUTES[setting]
    value, seconds = request.number(attribute.lower()), request.number("duration", 0)
    try:
        if not name or action not in ("set", "cancel"):
            raise NegotiatorError("the request needs a Submitter, and the Action set or cancel")
        if action == "cancel":
            _apply(call, admin.cancel_lease, [name, setting])
        elif value is None or not 0 < seconds <= INT_MAX:
            raise NegotiatorError(f"a lease needs a {attribute}, and a positive Duration")
        else:
            _apply(call, admin.lease, [name, setting, value, math.ceil(time.time() + seconds)])
    except NegotiatorError as error:
        call.channel.send(ClassAd({"Success": False, "ErrorString": str(error)}))
        raise
    call.channel.send(ClassAd({"Success": True}))


_COMMANDS: dict[Code, tuple[Gate, Callable[[CommandCall], None]]] = {
    Code.RESCHEDULE: (
        Gate((Level.DAEMON, Level.ADVERTISE_SCHEDD, Level.ADMINISTRATOR)),
        _reschedule,
    ),
    Code.GET_PRIORITIES: (_READ, _priorities),
    Code.GET_PRIORITIES_SUMMED: (_READ, _priorities),
    Code.GET_SLOTS_HELD: (_READ, _slots_held),
    Code.GET_USAGE_HISTORY: (_READ, _usage_history),
    Code.QUERY_ACCOUNTING: (_READ, _query),
    Code.QUERY_NEGOTIATORS: (_READ, _query),
    Code.CONFIG_VALUE: (_READ, _config_value),
    Code.DAEMON_CONFIG_VALUE: (_READ, _config_query),
    Code.SET_PERSISTENT_CONFIG: (_SET_CONFIG, _set_config),
    Code.SET_RUNTIME_CONFIG: (_SET_CONFIG, _set_config),
    Code.SET_FACTOR: (Gate((Level.WRITE,), Effect.CHANGES_BY_PAYLOAD), _set_factor),
    Code.SET_PRIORITY: (
        _ADMINISTER,
        _edit(admin.set_priority, MessageReader.string, MessageReader.real),
    ),
    Code.SET_ACCUMULATED_USAGE: (
        _ADMINISTER,
        _edit(admin.set_accumulated, MessageReader.string, MessageReader.real),
    ),
    Code.SET_CEILING: (
        _ADMINISTER,
        _edit(admin.set_ceiling, MessageReader.string, MessageReader.integer),
    ),
    Code.SET_FLOOR: (
        _ADMINISTER,
        _edit(admin.set_floor, MessageReader.string, MessageReader.integer),
    ),
    Code.SET_BEGIN_TIME: (
        _ADMINISTER,
        _edit(admin.set_begin_time, MessageReader.string, MessageReader.integer),
    ),
    Code.SET_LAST_TIME: (
        _ADMINISTER,
        _edit(admin.set_last_time, MessageReader.string, MessageReader.integer),
    ),
    Code.RESET_USAGE: (_ADMINISTER, _edit(admin.reset_usage, MessageReader.string)),
    Code.DELETE_ACCOUNT: (_ADMINISTER, _edit(admin.delete, MessageReader.string)),
    Code.LEASE_CEILING: (_ADMINISTER, partial(_lease, "ceiling")),
    Code.LEASE_FLOOR: (_ADMINISTER, partial(_lease, "floor")),
    Code.LEASE_FACTOR: (_ADMINISTER, partial(_lease, "factor")),
    Code.RESET_ALL_USAGE: (_COMMAND, _edit(admin.reset_all)),
    Code.RECONFIG: (_COMMAND, _reconfigure),
    Code.RECONFIG_FULL: (_COMMAND, _reconfigure),
    Code.OFF_GRACEFUL: (_COMMAND, _stop),
    Code.OFF_FAST: (_COMMAND, _stop),
    Code.OFF_PEACEFUL: (_COMMAND, _stop),
}
#: The commands that do nothing, which `condor_ping` asks about in place of a level.
_LEVELS: dict[int, Level] = {
    60011: Level.READ,
    Code.NOP_READ: Level.READ,
    Code.NOP_WRITE: Level.WRITE,
    Code.NOP_NEGOTIATOR: Level.NEGOTIATOR,
    60023: Level.ADMINISTRATOR,
    60024: Level.ADMINISTRATOR,
    60025: Level.CONFIG,
    60026: Level.DAEMON,
    60027: Level.ADVERTISE_STARTD,
    60028: Level.ADVERTISE_SCHEDD,
    60029: Level.ADVERTISE_MASTER,
}
GATES = {int(code): gate for code, (gate, _) in _COMMANDS.items()}
GATES |= {number: Gate((level,)) for number, level in _LEVELS.items()}


def serve_client(
    channel: Channel,
    authenticator: Authenticator,
    loop: Loop,
    advertiser: Advertiser,
    keeper: LogKeeper,
    configurator: Configurator,
) -> None:
    """Admit one client, and carry out its command."""
    number, caller = authenticator.admit(channel)
    Category.SECURITY.log.debug("admitted %s for command %d", caller, number)
    if number == Code.MAY_I:
        channel.send(ClassAd({"AuthorizationSucceeded": True}))
    elif number not in _LEVELS:
        command = Code(number)
        Category.COMMAND.log.debug("%s from %s", command.name, caller)
        _, handle = _COMMANDS[command]
        handle(CommandCall(command, caller, channel, loop, advertiser, keeper, configurator))
