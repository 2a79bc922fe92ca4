"""One negotiation cycle. It reads no file, clock or global, and changes none of its arguments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat

from negotiator.accountant.ledger import Ledger
from negotiator.config.policy import Policy
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.catalogue import MOST_ROWS, CatalogueMarket
from negotiator.matchmaker.columns.market import ColumnMarket
from negotiator.matchmaker.exchange import Exchange
from negotiator.matchmaker.leftovers import deal_leftovers
from negotiator.matchmaker.market import Market, OpenMarket
from negotiator.matchmaker.offers import Judge
from negotiator.matchmaker.opening import Opening, open_cycle
from negotiator.matchmaker.outcome import Outcome, Phase
from negotiator.matchmaker.pie import Pie, serve
from negotiator.matchmaker.rounds import negotiate_groups
from negotiator.matchmaker.seniority import serve_reserved
from negotiator.matchmaker.summary import sum_up
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot


def _unobserved(phase: int) -> None:
    pass


def run_cycle(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    *,
    cache: Cache | None = None,
    on_phase: Callable[[int], None] = _unobserved,
) -> Outcome:
    """Decide who gets which slot.

    A `cache` that the caller keeps between cycles changes only their speed. `on_phase` hears
    each `Phase` begin, perhaps many times, so that the caller can time them.
    """
    faults: Mapping[str, str] = {}
    while True:
        on_phase(Phase.ACCOUNTING)
        opening = open_cycle(policy, snapshot, ledger, now, cache, faults)
        # Explanations open further markets, and a cache serves one.
        markets = partial(_market, chain([cache], repeat(None)))
        outcome = opening.evaluator.keep_time(negotiate, opening, markets, on_phase)
        if len(opening.evaluator.slot_faults) == len(faults):
            return outcome
        # Some slots proved too costly to match, so the cycle begins again without them.
        faults, cache = opening.evaluator.slot_faults, None


def _market(caches: Iterator[Cache | None], slots: Sequence[Slot], judge: Judge) -> Market:
    cache = next(caches)
    columns = ColumnMarket(slots, judge, cache)
    if cache is None or len(slots) > MOST_ROWS:
        return columns
    return CatalogueMarket(slots, judge, cache, columns)


def negotiate(
    opening: Opening, open_market: OpenMarket, on_phase: Callable[[int], None] = _unobserved
) -> Outcome:
    exchange = Exchange(opening, open_market, on_phase)
    serve_reserved(exchange)
    if opening.policy.groups:
        negotiate_groups(exchange)
    else:
        serve(exchange, Pie(opening.tree.root, opening.census.size), opening.active_bidders())
    if opening.policy.rules.deal_leftovers:
        deal_leftovers(exchange)
    return sum_up(exchange)
