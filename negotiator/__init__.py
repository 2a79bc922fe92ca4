"""A fair-share matchmaker for batch pools.

    pool = SavedPool.open(Path("saved"))
    outcome = run_cycle(pool.policy, pool.snapshot(), pool.ledger, time.time())

The names are imported on first use, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from negotiator.accountant.ledger import Ledger
    from negotiator.config.load import load_config
    from negotiator.errors import NegotiatorError
    from negotiator.matchmaker.cycle import run_cycle
    from negotiator.matchmaker.outcome import Outcome
    from negotiator.model.snapshot import Snapshot
    from negotiator.policy.policy import Policy
    from negotiator.pools.saved import SavedPool

__all__ = [
    "Ledger",
    "NegotiatorError",
    "Outcome",
    "Policy",
    "SavedPool",
    "Snapshot",
    "load_config",
    "run_cycle",
]

_HOMES = {
    "Ledger": "accountant.ledger",
    "NegotiatorError": "errors",
    "Outcome": "matchmaker.outcome",
    "Policy": "policy.policy",
    "SavedPool": "pools.saved",
    "Snapshot": "model.snapshot",
    "load_config": "config.load",
    "run_cycle": "matchmaker.cycle",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
