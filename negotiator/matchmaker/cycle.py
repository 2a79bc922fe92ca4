"""One negotiation cycle. It reads no file, clock or global, and changes none of its arguments."""

from collections.abc import Callable, Mapping, Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.fairshare.fill_idle import fill_idle, match_lone_job
from negotiator.matchmaker.fairshare.pie import Pie
from negotiator.matchmaker.fairshare.rounds import Rounds
from negotiator.matchmaker.fairshare.wide_jobs import release_started, serve_wide_jobs
from negotiator.matchmaker.figures import next_ledger, outcome_of
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.matchmaker.kept_queues import leave_queues
from negotiator.matchmaker.outcome import Decision, Outcome, Phase, Reservation
from negotiator.matchmaker.services import Services, begin_cycle, unobserved
from negotiator.matchmaker.state import CycleState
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
        outcome = inputs.evaluator.keep_time(_outcome, inputs, on_phase)
        if len(inputs.evaluator.slot_faults) == len(faults):
            on_inputs(inputs)
            return outcome
        # Some slots proved too costly to match, so the cycle begins again without them.
        faults, cache = inputs.evaluator.slot_faults, None


def decide(
    policy: Policy, snapshot: Snapshot, ledger: Ledger, now: float, *, cache: Cache
) -> Decision:
    """Return the matches and the ledger of `run_cycle`, from a brief cycle.

    That takes the same steps, but leaves out the work that only figures and reasons would show.
    """
    inputs = prepare_cycle(policy, snapshot, ledger, now, cache, is_brief=True)
    decision = inputs.evaluator.keep_time(_decision, inputs)
    if inputs.evaluator.slot_faults:
        outcome = run_cycle(policy, snapshot, ledger, now, cache=cache)
        return Decision(now, outcome.matches, outcome.ledger)
    return decision


def reservations_of(
    policy: Policy, snapshot: Snapshot, ledger: Ledger, now: float
) -> Sequence[Reservation]:
    """Return the reservations of `run_cycle`, from a cycle that ends once it can make none."""
    inputs = prepare_cycle(policy, snapshot, ledger, now)
    reservations = inputs.evaluator.keep_time(_reservations, inputs)
    if inputs.evaluator.slot_faults:
        return run_cycle(policy, snapshot, ledger, now).reservations
    return reservations


def _outcome(inputs: CycleInputs, on_phase: Callable[[int], None]) -> Outcome:
    state, services = begin_cycle(inputs, on_phase)
    _negotiate(inputs, state, services)
    return outcome_of(inputs, state, services)


def _decision(inputs: CycleInputs) -> Decision:
    state, services = begin_cycle(inputs)
    if not match_lone_job(inputs, services):
        _negotiate(inputs, state, services)
    decision = Decision(inputs.evaluator.now, state.matches, next_ledger(inputs, state, services))
    if not inputs.evaluator.budgets:
        leave_queues(inputs.host_cache, inputs.tree, inputs.slots, inputs.submitters, state.served)
    return decision


def _reservations(inputs: CycleInputs) -> Sequence[Reservation]:
    state, services = begin_cycle(inputs)
    serve_wide_jobs(inputs, state, services)
    # Room for a share is held by now or never. A set number may be reserved in any turn.
    if services.checks.reservations or inputs.policy.backfill.reservations:
        _serve_in_turns(inputs, state, services)
    return services.explainer.reservations


def _negotiate(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    serve_wide_jobs(inputs, state, services)
    _serve_in_turns(inputs, state, services)


def _serve_in_turns(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    if inputs.policy.groups:
        Rounds(inputs, state.usage, state.stats, services.checks.caps, services.pies).run()
    else:
        whole_pool = Pie(inputs.tree.root, inputs.slots.size)
        services.pies.serve(whole_pool, inputs.active_submitters())
    release_started(state, services.checks.reservations)
    fill_idle(inputs, state, services)
    state.restore()
