"""The drain that is in force on this machine, or is to come."""

from negotiator.model.maintenance import Drain
from negotiator.store.database import Store

_KEY = "drain"


class DrainOrder:
    """Keeps the drain in the store, so that it outlasts the reboot that it may be for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._drain: Drain | None = store.get(_KEY, None, lambda saved: saved and Drain(*saved))

    def set(self, drain: Drain | None) -> None:
        """Replace the drain, or with None cancel it."""
        self._store.put(_KEY, drain)
        self._drain = drain

    def pending(self, now: float) -> Drain | None:
        """Return the drain, unless it is over."""
        drain = self._drain
        return drain if drain and (drain.end is None or now < drain.end) else None

    def begun(self, now: float) -> Drain | None:
        """Return the drain, if it is in force now."""
        drain = self.pending(now)
        return drain if drain and drain.start <= now else None
