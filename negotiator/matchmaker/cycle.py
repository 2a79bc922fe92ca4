"""One negotiation cycle. It reads no file, clock or global, and changes none of its arguments."""

from collections.abc import Callable, Mapping

from negotiator.accountant.ledger import Ledger
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.fairshare.fill_idle import fill_idle
from negotiator.matchmaker.fairshare.pie import Pie
from negotiator.matchmaker.fairshare.rounds import Rounds
from negotiator.matchmaker.fairshare.wide_jobs import release_started, serve_wide_jobs
from negotiator.matchmaker.figures import outcome_of
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.matchmaker.outcome import Outcome, Phase
from negotiator.matchmaker.services import begin_cycle, unobserved
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


def run_cycle(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    *,
    cache: Cache | None = None,
    on_phase: Callable[[int], None] = unobserved,
    on_inputs: Callable[[CycleInputs], None] = lambda inputs: None,
) -> Outcome:
    """Decide who gets which slot.

    A `cache` that the caller keeps between cycles changes only their speed. `on_phase` hears
    each `Phase` begin, perhaps many times, so that the caller can time them. `on_inputs` gets the
    quotas and usage that the cycle began with, so that the caller need not count them again.
    """
    faults: Mapping[str, str] = {}
    while True:
        on_phase(Phase.ACCOUNTING)
        inputs = prepare_cycle(policy, snapshot, ledger, now, cache, faults)
        outcome = inputs.evaluator.keep_time(_negotiate, inputs, on_phase)
        if len(inputs.evaluator.slot_faults) == len(faults):
            on_inputs(inputs)
            return outcome
        # Some slots proved too costly to match, so the cycle begins again without them.
        faults, cache = inputs.evaluator.slot_faults, None


def _negotiate(inputs: CycleInputs, on_phase: Callable[[int], None]) -> Outcome:
    state, services = begin_cycle(inputs, on_phase)
    serve_wide_jobs(inputs, state, services)
    if inputs.policy.groups:
        Rounds(inputs, state.usage, state.stats, services.checks.caps, services.pies).run()
    else:
        whole_pool = Pie(inputs.tree.root, inputs.slots.size)
        services.pies.serve(whole_pool, inputs.active_submitters())
    release_started(state, services.checks.reservations)
    fill_idle(inputs, state, services)
    state.restore()
    return outcome_of(inputs, state, services)
