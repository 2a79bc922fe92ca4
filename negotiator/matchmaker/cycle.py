"""One negotiation cycle. It reads no file, clock or global, and changes none of its arguments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat

from negotiator.accountant.ledger import Ledger
from negotiator.matchmaker.backfill.reserved_jobs import serve_reserved
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.fairshare.fill_idle import fill_idle
from negotiator.matchmaker.fairshare.pie import Pie, serve
from negotiator.matchmaker.fairshare.rounds import negotiate_groups
from negotiator.matchmaker.index.match_cache import MOST_ROWS, CatalogueMarket
from negotiator.matchmaker.index.slot_index import ColumnMarket
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.matchmaker.market import Market, OpenMarket
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.outcome import Outcome, Phase
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.summary import sum_up
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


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
        inputs = prepare_cycle(policy, snapshot, ledger, now, cache, faults)
        # Explanations open further markets, and a cache serves one.
        markets = partial(_market, chain([cache], repeat(None)))
        outcome = inputs.evaluator.keep_time(negotiate, inputs, markets, on_phase)
        if len(inputs.evaluator.slot_faults) == len(faults):
            return outcome
        # Some slots proved too costly to match, so the cycle begins again without them.
        faults, cache = inputs.evaluator.slot_faults, None


def _market(caches: Iterator[Cache | None], slots: Sequence[Slot], matcher: Matcher) -> Market:
    cache = next(caches)
    columns = ColumnMarket(slots, matcher, cache)
    if cache is None or len(slots) > MOST_ROWS:
        return columns
    return CatalogueMarket(slots, matcher, cache, columns)


def negotiate(
    inputs: CycleInputs, open_market: OpenMarket, on_phase: Callable[[int], None] = _unobserved
) -> Outcome:
    exchange = CycleState(inputs, open_market, on_phase)
    serve_reserved(exchange)
    if inputs.policy.groups:
        negotiate_groups(exchange)
    else:
        serve(exchange, Pie(inputs.tree.root, inputs.pool_slots.size), inputs.active_submitters())
    if inputs.policy.rules.fill_idle:
        fill_idle(exchange)
    return sum_up(exchange)
