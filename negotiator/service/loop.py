"""The loop that runs a pool's cycles, and keeps its configuration and its ledger.

The ledger is stored a little after it changes, not with every cycle. A crash loses nothing by
that: charges follow from the claims and the time, so the next cycle makes them again.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue

from negotiator.accountant.decay import charge, charge_claims
from negotiator.accountant.dominant import with_dominant_weights
from negotiator.accountant.ledger import Ledger
from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.errors import NegotiatorError
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.claims import Claim
from negotiator.model.jobs import Submitter
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.clock import Clock
from negotiator.pools.cycle_record import CycleRecord, Stopwatch, record_cycle
from negotiator.pools.protocol import LivePool
from negotiator.service.cycle_log import log_decisions, log_finish, log_matches
from negotiator.service.pacing import FollowUps, Pacing, prompt_pacing
from negotiator.service.usage_log import UsageLog
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import Store

log = logging.getLogger(__name__)

_SAVE_SECONDS = 1.0
#: After a cycle that failed, the next is due this soon.
_RETRY_SECONDS = 5.0


class Loop:
    """Runs a pool's cycles, and holds its configuration, its ledger and its last outcome.

    Any thread may call any method. The values that it shows are never changed, only replaced.
    """

    def __init__(
        self,
        pool: LivePool,
        store: Store,
        configuration: Configuration,
        load: Callable[[], Configuration],
        *,
        pacing: Callable[[Configuration], Pacing] = prompt_pacing,
        lock: "threading.RLock | None" = None,
        annotate: Callable[[CycleRecord], CycleRecord] = lambda record: record,
        log_matches: Callable[[Outcome], None] = log_matches,
        advertised: Callable[[Policy, float], Iterable[Submitter]] = lambda policy, now: (),
        around_cycle: Callable[[], AbstractContextManager[object]] = nullcontext,
        cache: Cache | None = None,
        clock: Clock | None = None,
        prepare_shift: Callable[[float], Callable[[], None]] = lambda seconds: lambda: None,
    ) -> None:
        """A pool that other threads change gives its `lock`, which is held while it is used.

        A pool that times its own claims gives its `clock`, and the `prepare_shift` that moves them.
        One with schedds gives the submitters as they are `advertised`, without their requests.
        """
        self.clock = clock = clock or Clock(store)
        self.configuration = configuration
        self.ledger = load_ledger(store) or Ledger(last_quotas={})
        #: The newest first.
        self.cycles: list[CycleRecord] = store.get(
            "cycles", [], lambda saved: [CycleRecord(**each) for each in saved]
        )
        self.snapshot: Snapshot | None = None
        self.outcome: Outcome | None = None
        #: The last outcome that was carried out, and its cycle's seconds. Reading it needs no lock.
        self.completed: tuple[Outcome, float] | None = None
        self.started = self.reconfigured = time.time()
        self.reconfig_error: NegotiatorError | None = None
        #: Called after each cycle, edit of the ledger and reconfig.
        self.observers: list[Callable[[], None]] = []
        #: Whoever holds it sees `snapshot` and `outcome` of one cycle, and keeps the next waiting.
        self.cycle_lock = lock or threading.RLock()
        moments = [self.ledger.updated, *(claim.end or claim.start for claim in pool.claims())]
        if latest := max(filter(None, moments), default=None):
            clock.resume(latest)
        self.usage_log = UsageLog(store, clock(), rebooted=clock.rebooted)

        self._pool, self._store, self._load = pool, store, load
        self._pacing, self._annotate, self._prepare_shift = pacing, annotate, prepare_shift
        self._around_cycle, self._log_matches = around_cycle, log_matches
        #: The ledger as the store has it.
        self._stored = self.ledger
        self._cache = cache or Cache()
        self._last_policy = configuration.policy
        #: The claims that cycles have seen end since usage over time was last stored.
        self._unlogged: dict[Claim, None] = {}
        #: The last cycle's, unless the policy has changed or it weighed no resources.
        self._inputs: CycleInputs | None = None
        self._logged: Outcome | None = None
        # A remote pool's cycle mostly waits for peers. The ledger need not wait with it.
        self._ledger_lock = lock or threading.RLock()
        #: `SimpleQueue.put` is safe in a signal handler, which the methods of an `Event` are not.
        self._tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._wanted, self._stopping = True, False
        self._began = self._ended = -math.inf
        self._retry_at = self._save_at = math.inf
        self._follow_ups, self._advertised = FollowUps(), advertised
        self._attempt("store the time", partial(self._shift, clock.step()))

    @property
    def policy(self) -> Policy:
        """The policy of the present configuration."""
        return self.configuration.policy

    @property
    def claims_policy(self) -> Policy:
        """The policy by which claims are weighed: the present, with the last cycle's weights.

        New weights wait for the next cycle, as the last one's slots may lack what they read.
        """
        if self.snapshot is None or self._last_policy is self.policy:
            return self.policy
        return self.policy.with_weights_of(self._last_policy)

    def run(self) -> None:
        """Run cycles until `stop`."""
        while not self._stopping:
            if time.monotonic() >= self._save_at:
                self._attempt("save the ledger", self._save)
            if time.monotonic() >= self._next_cycle():
                self._attempt("complete the cycle", self._cycle_if_due)
            if time.monotonic() >= self._follow_ups.next_look:
                self._attempt("read the submitter ads", self._follow_up)
            with suppress(Empty):
                due = min(self._save_at, self._next_cycle(), self._follow_ups.next_look)
                pause = due - time.monotonic()
                if task := self._tasks.get(timeout=max(0, pause)):
                    self._attempt("do as asked", task)
        self._attempt("save the ledger", self._save)

    def wake(self) -> None:
        """Ask for a cycle, as soon as the pacing allows."""
        if not self._wanted:
            self._wanted = True
            self._tasks.put(None)

    def stop(self) -> None:
        """Make `run` save the ledger and return, once any cycle that is under way has ended."""
        self._stopping = True
        self._tasks.put(None)

    def call_soon(self, task: Callable[[], object]) -> None:
        """Have the loop's thread call this between cycles. For signal handlers."""
        self._tasks.put(task)

    def cycle(self) -> Outcome:
        """Run a cycle now, in this thread."""
        with self.cycle_lock, self._around_cycle():
            self._wanted, self._began = False, time.monotonic()
            self._retry_at = self._began + _RETRY_SECONDS
            try:
                outcome = self._negotiate()
            finally:
                self._ended = time.monotonic()
            self._retry_at = math.inf
            if self.snapshot and self._pacing(self.configuration).is_by_cost:
                matched = (match.submitter for match in outcome.matches)
                self._follow_ups.note_cycle(self.snapshot.submitters, matched, self._ended)
            self._changed()
        return outcome

    def _negotiate(self) -> Outcome:
        if step := self.clock.step():
            log.warning(
                "The system clock has stepped by %+.0f s, for which nobody is charged", step
            )
            self._attempt("follow the clock", partial(self._shift, step))
        stopwatch, began, policy = Stopwatch(), self.clock(), self.policy
        snapshot = self._pool.snapshot(policy, began)
        with self._ledger_lock:
            inputs: list[CycleInputs] = []
            outcome = run_cycle(
                policy,
                snapshot,
                self.ledger,
                self.clock(),
                cache=self._cache,
                on_phase=stopwatch,
                on_inputs=inputs.append,
            )
            self._inputs = None if self.ledger.updated is None else inputs[0]
            previous, self._last_policy = self.outcome, policy
            self.ledger, self.snapshot, self.outcome = outcome.ledger, snapshot, outcome
            self._unlogged |= {claim: None for claim in snapshot.claims if claim.end is not None}
        log_decisions(outcome, previous)
        self._pool.carry_out(outcome)
        self._log_matches(outcome)
        log_finish(outcome)
        record = self._annotate(record_cycle(outcome, stopwatch)._replace(start=began))
        self.cycles = [record, *self.cycles][: policy.stats_length]
        self.completed = outcome, sum(record.durations)
        return outcome

    def inputs(self) -> CycleInputs:
        """Return the last cycle's pool, with its quotas and usage under the present policy."""
        with self._ledger_lock:
            snapshot = self.snapshot or Snapshot((), (), ())
            return self._inputs or prepare_cycle(
                self.claims_policy, snapshot, self.ledger, self.clock()
            )

    def charged_ledger(self, now: float | None = None) -> Ledger:
        """Return the ledger with usage charged up to now."""
        with self._ledger_lock:
            moment = self.clock() if now is None else now
            if self.policy.dominant_weights and not self.snapshot and self.ledger.updated:
                return self.ledger  # The first cycle finds the weights, and charges for this time.
            claims, last = self._pool.claims(), self._inputs
            if last and claims is last.snapshot.claims:
                return charge_claims(self.ledger, last.claim_totals, last.policy, last.tree, moment)
            policy = self._weighing_policy()
            return charge(self.ledger, claims, policy, GroupTree(policy), moment)

    def _weighing_policy(self) -> Policy:
        slots = self.snapshot.slots if self.snapshot else ()
        return with_dominant_weights(self.claims_policy, slots)

    def usage(self) -> UsageLog:
        """Return usage over time, brought up to now."""
        with self._ledger_lock:
            self._log_usage()
            self.usage_log.catch_up(self._pool.claims(), self.clock())
        return self.usage_log

    def edit_ledger(self, edit: Callable[[Ledger], Ledger]) -> None:
        """Change the ledger. When this returns, the change is on disk."""
        with self._ledger_lock:
            ledger = edit(self.charged_ledger())
            save_ledger(self._store, ledger, self.usage_log.reached, self._stored)
            self.ledger = self._stored = ledger
        self._changed()
        self.wake()

    def reconfig(self) -> list[str]:
        """Adopt all of the configuration as it now is, and return what changed; or adopt none."""
        with self.cycle_lock:
            try:
                configuration = self._load()
                adopt = self._pool.prepare(configuration)
            except NegotiatorError as error:
                self.reconfig_error = error
                log.error("The reconfig failed, and the old configuration stays: %s", error)
                self._changed()
                raise
            differences = [str(change) for change in changes(self.configuration, configuration)]
            with self._ledger_lock:
                # The time until now passed under the old half-life, weights and groups.
                self.ledger = self.charged_ledger()
                adopt()
                self.configuration, self.reconfig_error, self._inputs = configuration, None, None
            self.reconfigured = self.clock()
            log.info("Reconfigured: %s", "; ".join(differences) or "nothing changed")
            for warning in configuration.warnings:
                log.warning("%s", warning)
            self._changed()
        self.wake()
        return differences

    def _next_cycle(self) -> float:
        pacing = self._pacing(self.configuration)
        due = -math.inf if self._wanted else min(self._began + pacing.interval, self._retry_at)
        return max(due, pacing.earliest(self._began, self._ended))

    def _cycle_if_due(self) -> None:
        with self.cycle_lock:
            # Another thread may have run it while this one waited for the lock.
            if time.monotonic() >= self._next_cycle():
                self.cycle()

    def _follow_up(self) -> None:
        def advertised() -> Iterable[Submitter]:
            return () if self._wanted else self._advertised(self.policy, self.clock())

        if self._follow_ups.look(advertised):
            self.wake()

    def _changed(self) -> None:
        if self._save_at == math.inf:
            self._save_at = time.monotonic() + _SAVE_SECONDS
            self._tasks.put(None)
        for observer in self.observers:
            self._attempt("tell of a change", observer)

    def _save(self) -> None:
        with self._ledger_lock:
            self._save_at = time.monotonic() + _RETRY_SECONDS
            self._log_usage()
            with self._store.transaction():
                save_ledger(self._store, self.ledger, self.usage_log.reached, self._stored)
                self._store.put("cycles", [record._asdict() for record in self.cycles])
            self._save_at, self._stored = math.inf, self.ledger

    def _log_usage(self) -> None:
        if self.snapshot and self.outcome and self.outcome is not self._logged:
            claims = self._unlogged | dict.fromkeys(self.snapshot.claims)
            last = self._inputs if len(claims) == len(self.snapshot.claims) else None
            policy, totals = self._weighing_policy(), last.claim_totals if last else None
            self.usage_log.record_cycle(policy, claims, self.outcome, totals)
            self._unlogged.clear()
            self._logged = self.outcome

    def _shift(self, seconds: float) -> None:
        """Set the clock forward, and with it every moment that usage is counted from; or none."""
        with self._ledger_lock:
            self._log_usage()
            ledger = self.ledger.shifted(seconds)
            parts = (self.clock.prepare_shift, self.usage_log.prepare_shift, self._prepare_shift)
            with self._store.transaction():
                save_ledger(self._store, ledger, logged=-math.inf, stored=self._stored)
                adoptions = [prepare(seconds) for prepare in parts]
            self.ledger = self._stored = ledger
            for adopt in adoptions:
                adopt()

    def _attempt(self, what: str, action: Callable[[], object]) -> None:
        """Run an action, and log any failure as "Cannot <what>", so that the loop goes on."""
        try:
            action()
        except NegotiatorError as error:
            log.error("Cannot %s: %s", what, error)
        except Exception:
            log.exception("Cannot %s, because of a fault in the negotiator", what)
