"""The submitters' queues that one brief cycle leaves to the next.

An `Outcome` goes on reading its cycle's queues, but nobody reads those of a brief cycle. So its
matches are undone, and the next one starts from the same objects and from what is known of them.
"""

from collections.abc import Iterable, Sequence

from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.slots import PoolSlots
from negotiator.matchmaker.submitters import PendingRequest, Queues, SubmitterState

_PART = "queues"


def take_queues(cache: CycleCache, tree: GroupTree, slots: PoolSlots) -> Queues:
    """Take the last cycle's queues out of the cache. There are none if the pool has changed."""
    basis, queues = cache.parts.pop(_PART, (None, {}))
    return queues if basis == _basis(tree, slots) else {}


def leave_queues(
    cache: CycleCache,
    tree: GroupTree,
    slots: PoolSlots,
    submitters: Sequence[SubmitterState],
    served: Iterable[PendingRequest],
) -> None:
    """Undo the matches of the `served` requests, and put the queues that last in the cache."""
    if cache.is_kept:
        for pending in served:
            pending.matched = 0
        queues = {(each.name, each.origin.schedd): each for each in submitters if each.lasts}
        cache.parts[_PART] = _basis(tree, slots), queues


def _basis(tree: GroupTree, slots: PoolSlots) -> object:
    return tree, slots.size, slots.size_for_quotas
