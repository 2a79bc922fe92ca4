"""Other ways in which a cycle's ties may fall: among submitters, groups and slots."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.matchmaker.fairshare.pie import TIE_MODULUS
from negotiator.model.ads import string
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.snapshot import schedd_name
from negotiator.pools.source import PoolState

_SHUFFLES = 4
_DEFAULT_GROUP_SORT = (
    'AccountingGroup == "<none>" ? 3.4e38'
    " : GroupQuota > 0 ? GroupResourcesInUse / GroupQuota : 3.3e38"
)
#: Far less than any real difference between two groups' keys.
_NUDGE = 1e-12


def with_other_ties(
    state: PoolState, submitter_ads: Sequence[ClassAd], surplus: Mapping[str, int]
) -> Iterator[PoolState]:
    """Yield the arguments of the same cycle, with ties that fall differently each time.

    The first has equal submitters in the collector's order, as HTCondor leaves a few. The second
    favours the submitters and groups whose `surplus` of our matches over HTCondor's is least.
    """
    listed = [(string(ad, "name"), schedd_name(ad)) for ad in submitter_ads]
    heard = {(each.name, each.schedd): each.last_heard for each in state.snapshot.submitters}
    listed.sort(key=lambda key: heard.get(key, 0) % TIE_MODULUS)
    yield _submitters_in_order(state, listed)
    groups, slots = [group.name for group in state.policy.groups], list(state.snapshot.slots)

    def in_this_order() -> PoolState:
        served = {name.lower(): float(place) for place, name in enumerate(groups)}
        other = state._replace(
            policy=_groups_in_order(state.policy, groups),
            snapshot=replace(state.snapshot, slots=list(slots)),
            ledger=replace(state.ledger, last_served=served),
        )
        return _submitters_in_order(other, listed)

    listed.sort(key=lambda key: surplus.get(key[0], 0))
    groups.sort(key=lambda name: surplus.get(name, 0))
    yield in_this_order()
    slots.reverse()
    yield in_this_order()
    chance = random.Random(0)
    for _ in range(_SHUFFLES):
        for each in (listed, groups, slots):
            chance.shuffle(each)
        yield in_this_order()


def _submitters_in_order(state: PoolState, order: Sequence[tuple[str, str]]) -> PoolState:
    places = {key: place for place, key in enumerate(order)}
    submitters = [
        replace(each, last_heard=places[each.name, each.schedd])
        for each in state.snapshot.submitters
    ]
    return state._replace(snapshot=replace(state.snapshot, submitters=submitters))


def _groups_in_order(policy: Policy, order: Sequence[str]) -> Policy:
    """Return the policy with sort keys that differ just enough to put equal groups in order."""
    if not order:
        return policy
    key = unparse(policy.group_sort) if policy.group_sort else _DEFAULT_GROUP_SORT
    places = ClassAd({name: place for place, name in enumerate(order)})
    nudge = f"{_NUDGE} * ({places!r}[AccountingGroup] ?: 0)"
    return replace(policy, group_sort=parse(f"({key}) * (1 + {nudge}) + {nudge}"))
