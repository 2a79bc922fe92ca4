"""The families of one cycle's jobs. They have none where a slot can be preempted."""

from collections.abc import Hashable
from functools import cached_property

from negotiator.matchmaker.families.proofs import Families, Member, kept_families
from negotiator.matchmaker.index.match_cache import MOST_SLOTS
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: With more slots than this for each request, studying the slots costs more than it saves,
#: unless the pool is small and later cycles will gain too.
SLOTS_PER_REQUEST = 4
#: With fewer requests than this, so it does in any pool.
LEAST_REQUESTS = 8


class Membership:
    """Gives jobs their places in families. All is worked out on first use."""

    def __init__(self, inputs: CycleInputs) -> None:
        self._inputs = inputs
        self._families: Families | None = None

    def __bool__(self) -> bool:
        return self._pays

    def of(self, pending: PendingRequest) -> Member | None:
        """Return a job's place in its family, if that tells all about its search."""
        if not self._pays or pending.concurrency_limits is None:
            return None
        return self.families.of(pending.request)

    def audience(self, submitter: SubmitterState) -> Hashable:
        """Return what is equal for the submitters to which the same slots are open."""
        are_kept = self._inputs.snapshot.single_submitter_slots or self.families.slots.are_kept
        return submitter if are_kept else submitter.origin.schedd

    @property
    def families(self) -> Families:
        """The families, for this cycle's slots even if a later cycle has had them since."""
        inputs, slots = self._inputs, self._inputs.slots.matchable
        if self._families is None or self._families.slots.latest is not slots:
            self._families = kept_families(inputs.cache, inputs.policy, slots, self._requests)
            self._families.keep_only(inputs.snapshot.submitters)
        return self._families

    @cached_property
    def all_slots_are_free(self) -> bool:
        """Whether no job could preempt."""
        return not any(self._inputs.slots.preemptable)

    @cached_property
    def _requests(self) -> int:
        return sum([len(submitter.requests) for submitter in self._inputs.submitters])

    @cached_property
    def _pays(self) -> bool:
        most = max(self._requests * SLOTS_PER_REQUEST, MOST_SLOTS * self._inputs.cache.is_kept)
        is_small = len(self._inputs.slots.matchable) <= most
        return is_small and self._requests >= LEAST_REQUESTS and self.all_slots_are_free
