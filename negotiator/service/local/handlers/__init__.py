"""The requests that the service answers.

A handler takes a `Call` and the request's arguments, and returns JSON or raises `NegotiatorError`.
It runs in its client's thread, and holds the pool's lock only for as long as it must.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.service.local.handlers import actions, administration, queries, submission, waiting
from negotiator.service.local.handlers.call import Call

HANDLERS: Mapping[str, Callable[..., object]] = {
    "info": queries.info,
    "configuration": queries.configuration,
    "jobs": queries.jobs,
    "history": queries.history,
    "slots": queries.slots,
    "pending_reasons": queries.pending_reasons,
    "submitters": queries.submitters,
    "accounting": queries.accounting,
    "usage_history": queries.usage_history,
    "negotiator": queries.negotiator,
    "snapshot": queries.snapshot,
    "state": queries.state,
    "site": submission.site,
    "new_cluster": submission.new_cluster,
    "submit": submission.submit,
    "check_submission": submission.check_submission,
    "act": actions.act,
    "signal": actions.signal,
    "prioritize": actions.prioritize,
    "edit": actions.edit,
    "drain": administration.drain,
    "attach": waiting.attach,
    "set_offline": administration.set_offline,
    "wait": waiting.wait,
    "reschedule": waiting.reschedule,
    "edit_ledger": administration.edit_ledger,
    "reconfig": administration.reconfig,
    "next_configuration": administration.next_configuration,
    "stop": administration.stop,
}
_SIGNATURES = {name: inspect.signature(handler) for name, handler in HANDLERS.items()}


def dispatch(call: Call, name: str, arguments: dict[str, Any]) -> object:
    """Run the handler called `name`, if there is one that takes these arguments."""
    try:
        _SIGNATURES[name].bind(call, **arguments)
    except (KeyError, TypeError):
        cause = f"the service does not understand this {name!r} request"
        raise NegotiatorError(f"{cause}; after an upgrade, stop and start it") from None
    return HANDLERS[name](call, **arguments)
