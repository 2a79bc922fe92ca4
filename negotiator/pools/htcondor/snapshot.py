"""The one way from a real pool's ads to a `Snapshot`, for the daemon and for `--pool`.

Both have the slot ads, the submitter ads and each submitter's requests. Only the daemon also has
claim ids, and matches that are on their way.
"""

from collections.abc import Callable, Iterable, Sequence, Set

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.htcondor.collector import Collectors
from negotiator.htcondor.wire.codes import Code
from negotiator.matchmaker.matching.partitionable import partitioning_of
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.claims import Claim, claims_on
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally
from negotiator.policy.policy import Policy
from negotiator.policy.version import OBEYS_SKIP_MATCHMAKING
from negotiator.pools.htcondor.in_flight import preempting_claims
from negotiator.pools.htcondor.stops import in_whole_cores


def advertised_claim_ids(slot: Slot) -> int:
    """Return how many claim ids a slot has, going by its public ad.

    A startd publishes `NumClaims` for a slot with a consumption policy. Any other has one id.
    """
    return max(0, int(number(slot.ad, attr.NUM_CLAIMS))) if attr.NUM_CLAIMS in slot.ad else 1


def schedd_name(submitter_ad: ClassAd) -> str:
    """Return the name of a submitter's schedd, or failing that its address."""
    return string(submitter_ad, "scheddname") or string(submitter_ad, "scheddipaddr")


def is_bounded(slot: Slot, claim_ids: int) -> bool:
    """Return whether a slot with so many claim ids is anything but good for just one match."""
    attributes = slot.ad.attributes
    return (
        claim_ids == 0
        or slot.partitionable
        or attr.WANT_AD_REEVALUATE in attributes
        or (attr.OFFLINE in attributes and slot.ad.flag(attr.OFFLINE))
    )


class SubmitterReader:
    """Tells from submitter ads who takes part in a cycle, and makes their `Submitter`s."""

    def __init__(self, policy: Policy, now: float) -> None:
        self._grants_leftovers = partitioning_of(policy).grants_leftovers
        self._constraint = policy.submitter_constraint
        self._obeys_skips = not policy.predates(OBEYS_SKIP_MATCHMAKING)
        self._evaluator = Evaluator(now, user_maps=policy.user_maps)

    def takes_part(self, submitter_ad: ClassAd) -> bool:
        """Return whether a submitter has a name and jobs, and nothing leaves it out."""
        return (
            string(submitter_ad, "name") != ""
            and number(submitter_ad, "idlejobs") + number(submitter_ad, "runningjobs") > 0
            and not self.why_left_out(submitter_ad)
        )

    def why_left_out(self, submitter_ad: ClassAd) -> str | None:
        """Return what keeps a submitter's jobs out of the cycle, if anything does."""
        if self._obeys_skips and submitter_ad.flag("skipmatchmaking"):
            return "its schedd advertises SkipMatchmaking"
        constraint = self._constraint
        if constraint and not is_true(self._evaluator.evaluate(constraint, submitter_ad)):
            return "NEGOTIATOR_SUBMITTER_CONSTRAINT leaves its submitter out"
        return None

    def submitter(self, ad: ClassAd, requests: Sequence[Request] | None) -> Submitter:
        """Return the submitter of an ad, with the counts of jobs that its schedd advertises.

        `requests` is None if they could not be had. It then claims no share for its idle jobs.
        """
        if requests and self._grants_leftovers:
            requests = list(map(in_whole_cores, requests))
        return Submitter(
            name=string(ad, "name"),
            requests=requests or (),
            schedd=schedd_name(ad),
            idle=Tally() if requests is None else _tally(ad, "idle"),
            running=_tally(ad, "running"),
            last_heard=int(number(ad, "lastheardfrom")),
        )


class SnapshotBuilder(SubmitterReader):
    """Builds one snapshot, in steps, since requests are fetched only of those who take part."""

    def __init__(
        self,
        policy: Policy,
        slots: Sequence[Slot],
        now: float,
        claims: Iterable[Claim] | None = None,
    ) -> None:
        """One who has the slots' `claims` already gives them, and those that are on their way."""
        super().__init__(policy, now)
        self._slots = slots
        preempting = preempting_claims(slots, now) if policy.rules.charge_preempting else []
        self.claims = [*(claims_on(slots) if claims is None else claims), *preempting]

    def snapshot(
        self,
        submitters: Iterable[Submitter],
        claim_ids: Callable[[Slot], int],
        bounded: Set[Slot] | None = None,
    ) -> Snapshot:
        """Return the snapshot. `claim_ids` says how many of a slot's claim ids can be used now.

        An id delivers one match. If slots are carved, the only id of a partitionable slot delivers
        any number, but all to one submitter. If `bounded` is given, no other slot `is_bounded`.
        """
        deliverable, single = {}, set()
        for slot in self._slots if bounded is None else filter(bounded.__contains__, self._slots):
            ids = 0 if slot.ad.flag(attr.OFFLINE) else claim_ids(slot)
            if ids == 1 and slot.partitionable and self._grants_leftovers:
                single.add(slot.name)
            elif is_bounded(slot, ids):
                deliverable[slot.name] = ids
        ordered = sorted(submitters, key=lambda submitter: (submitter.name, submitter.schedd))
        return Snapshot(self._slots, self.claims, ordered, deliverable, frozenset(single))


def advertised_submitters(collectors: Collectors, policy: Policy, now: float) -> list[Submitter]:
    """Return the submitters that would take part in a cycle, without calling their schedds."""
    reader, ads = SubmitterReader(policy, now), collectors.query(Code.QUERY_SUBMITTERS)
    return [reader.submitter(ad, ()) for ad in ads if reader.takes_part(ad)]


def _tally(submitter_ad: ClassAd, kind: str) -> Tally:
    """Return the advertised count and weight of the "idle" or the "running" jobs."""
    count = max(0, int(number(submitter_ad, f"{kind}jobs")))
    weighted = f"weighted{kind}jobs"
    weight = max(0, number(submitter_ad, weighted)) if weighted in submitter_ad else count
    return Tally(count, weight)
