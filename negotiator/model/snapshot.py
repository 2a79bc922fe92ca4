"""A pool at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from negotiator.model.claims import Claim
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot


@dataclass(frozen=True, slots=True)
class Snapshot:
    """All that a cycle is told of a pool: slots, claims, and submitters with their requests."""

    #: Static, partitionable and dynamic slots, claimed or not.
    slots: Sequence[Slot]
    #: The live claims, those on their way, and those that ended since the last snapshot.
    claims: Sequence[Claim]
    submitters: Sequence[Submitter]
    #: By slot name, the most matches that the pool can deliver, where it has such a bound.
    #: With 0 a slot counts towards the pool's size but is not on offer.
    deliverable: Mapping[str, int] = field(default_factory=dict)
    #: Names of partitionable slots whose matches must all go to one submitter of one schedd.
    single_submitter_slots: frozenset[str] = frozenset()
    #: Idle jobs that their schedds would not offer to a cycle. The `fault` of each says why.
    left_out: Sequence[Submitter] = ()
    #: Idle jobs that a drain keeps out of the cycle. The `fault` of each says until when, and why.
    barred: Sequence[Submitter] = ()
    #: The pool with no job running, if only jobs change it. Its partitionable slots are then what
    #: is left of these, in this order, and all others were carved from them. It changes only speed.
    hosts: tuple[Slot, ...] = ()
