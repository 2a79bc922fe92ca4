"""Usage over time, summed in intervals of three lengths, or grains. Finer ones expire sooner."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from negotiator.store.database import MALFORMED, Store, decode, encode

_HOUR = 3600
_DAY = 24 * _HOUR
#: How many seconds the intervals of each length are kept. An account has under 1,900 rows.
RETENTION = {300: _DAY, _HOUR: 35 * _DAY, _DAY: 732 * _DAY}
_SPAN, _SKEWS = "usage_span", "usage_skews"
_ADD = """
INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (grain, start, is_group, name)
DO UPDATE SET weight = weight + excluded.weight, cpus = cpus + excluded.cpus,
    gpus = gpus + excluded.gpus, entitled = entitled + excluded.entitled,
    owed = owed + excluded.owed,
    longest_short = max(longest_short, excluded.longest_short)
"""

#: Whether it is a group, and its name.
AccountKey = tuple[bool, str]
#: Seconds of weight, cores and GPUs that were held, and of weight that was its quota and that was
#: owed; then its longest spell short. The last two are None if the rules keep no such count.
Seconds = Sequence[Any]


def recorded_span(store: Store) -> tuple[float, float] | None:
    """Return when the record of usage begins and ends, or None if there is none."""
    span: tuple[float, float] | None = store.get(_SPAN, read=_pair)
    return span


def _pair(numbers: Sequence[float]) -> tuple[float, float]:
    first, second = map(float, numbers)
    return first, second


def recorded_skews(store: Store) -> list[tuple[float, float]]:
    """Return pairs of a moment of the record, and how far the system clock led from then on."""
    skews = store.get(_SKEWS, read=lambda pairs: list(map(_pair, pairs)))
    return skews or [(0.0, 0.0)]


def put_times(
    store: Store, span: tuple[float, float], skews: Sequence[tuple[float, float]]
) -> None:
    """Replace what `recorded_span` and `recorded_skews` return."""
    with store.transaction():
        store.put(_SPAN, span)
        store.put(_SKEWS, skews)


def add_usage(
    store: Store,
    intervals: Iterable[tuple[int, int, Mapping[AccountKey, Seconds]]],
    span: tuple[float, float],
) -> None:
    """Add usage to the intervals of these grains and starts, and drop those that have expired."""
    with store.transaction(durable=False) as database:
        for grain, start, accounts in intervals:
            rows = (
                (grain, start, is_group, encode(name), *seconds)
                for (is_group, name), seconds in accounts.items()
            )
            database.executemany(_ADD, rows)
        expired = [(grain, span[1] - kept - grain) for grain, kept in RETENTION.items()]
        database.executemany("DELETE FROM usage WHERE grain = ? AND start <= ?", expired)
        store.put(_SPAN, span)


def copy_usage(old: Store, new: Store) -> None:
    """Replace one store's usage over time with another's."""
    with new.transaction() as database:
        database.execute("DELETE FROM usage")
        database.executemany(_ADD, old.rows("SELECT * FROM usage"))
        if span := recorded_span(old):
            put_times(new, span, recorded_skews(old))


def finest_grain(seconds_back: float) -> int:
    """Return the shortest interval length that is still kept for a moment this long ago."""
    return next((grain for grain, kept in RETENTION.items() if seconds_back <= kept), _DAY)


def usage_since(store: Store, grain: int, start: float) -> dict[AccountKey, Seconds]:
    """Return each account's totals over the intervals of this grain from `start` on.

    In place of what was owed is the fraction of it that was received, where both are known.
    """
    rows = store.rows(
        "SELECT is_group, name, sum(weight), sum(cpus), sum(gpus), sum(entitled),"
        " sum(CASE WHEN owed IS NOT NULL THEN weight END) / sum(owed), max(longest_short)"
        " FROM usage WHERE grain = ? AND start >= ? GROUP BY is_group, name",
        grain,
        start,
    )
    return {(bool(is_group), _name(store, name)): seconds for is_group, name, *seconds in rows}


def intervals_since(
    store: Store, grain: int, start: float, *, groups: bool
) -> dict[str, dict[int, tuple[float, float]]]:
    """Return the weight-seconds held and due, by account name and interval start."""
    rows = store.rows(
        "SELECT name, start, weight, entitled FROM usage"
        " WHERE grain = ? AND start >= ? AND is_group = ?",
        grain,
        start,
        groups,
    )
    intervals: dict[str, dict[int, tuple[float, float]]] = {}
    for name, begins, weight, entitled in rows:
        intervals.setdefault(name, {})[begins] = weight, entitled
    return {_name(store, name): series for name, series in intervals.items()}


def _name(store: Store, text: str) -> str:
    try:
        return str(decode(text))
    except MALFORMED as error:
        removal = "DELETE FROM usage WHERE NOT json_valid(name) OR name GLOB '*[^ -~]*'"
        raise store.damaged("a name in usage over time cannot be read", removal) from error
