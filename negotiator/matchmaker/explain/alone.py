"""Whether a job that is not yet in the queue could ever start."""

from collections.abc import Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.matchmaker.inputs import prepare_cycle
from negotiator.matchmaker.outcome import Reason
from negotiator.matchmaker.services import explainer_before_matching
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


def why_never(
    submitter: Submitter, policy: Policy, slots: Sequence[Slot], ledger: Ledger, now: float
) -> list[Reason]:
    """Return the lasting reasons that `why` would give for the submitter's one request."""
    accounts = Ledger(submitters=ledger.submitters)  # No time passes in it.
    inputs = prepare_cycle(policy, Snapshot(slots, (), [submitter]), accounts, now)
    return explainer_before_matching(inputs).lasting(submitter.requests[0])
