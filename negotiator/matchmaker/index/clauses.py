"""The slots' `Requirements`, split into the clauses that must all be true.

A clause that is just the name of an expression in the slot, such as `START`, is split in its turn.
Splitting only ever asks "is it true?", for which the order of the clauses does not matter.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

import numpy as np

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import Literal, Node, Reference, Scope, conjuncts
from negotiator.expr.values import is_true
from negotiator.matchmaker.index.bitsets import Mask
from negotiator.matchmaker.index.table import Grouping, Table

REQUIREMENTS = Reference(Scope.MY, "requirements", "MY.Requirements")

#: So many of the commonest clauses are tested one by one, and the rest in bundles.
COMMON_CLAUSES = 48
_MOST_NAMES_SPLIT = 64


class Clause(NamedTuple):
    """One operand of the `&&` chain that a slot's `Requirements` expands to."""

    node: Node
    #: The attributes that it was found within. It is not the same outside them if it reads one.
    within: frozenset[str]


class Bundle(NamedTuple):
    """Rare clauses that name the same attributes, as when each machine has a list of users."""

    #: By the number of a group of rows that have the same `Requirements`.
    nodes: dict[int, list[Node]]
    within: frozenset[str]


class SlotClauses:
    """The clauses of all slots in a table: the commonest singly, and the rest in bundles."""

    def __init__(self, table: Table) -> None:
        #: The names whose text decides which clauses a row has.
        self.names: set[str] = set()
        clause_sets = self._clause_sets(table)
        self.grouping = Grouping(clause_sets)
        groups, samples = self.grouping.samples(table.every_row)
        sizes = np.bincount(self.grouping.of_row).tolist()
        holders = defaultdict(list)
        for group, row in zip(groups, samples, strict=True):
            for clause in clause_sets[row]:
                holders[clause].append(group)
        ordered = sorted(holders, key=lambda clause: -sum(sizes[g] for g in holders[clause]))
        #: With the rows that have each.
        self.common = [(each, self._rows_in(holders[each])) for each in ordered[:COMMON_CLAUSES]]
        self.bundles = _bundles({each: holders[each] for each in ordered[COMMON_CLAUSES:]})

    def _rows_in(self, groups: list[int]) -> Mask:
        chosen = np.zeros(len(self.grouping), np.bool_)
        chosen[groups] = True
        return chosen[self.grouping.of_row]

    def _clause_sets(self, table: Table) -> list[frozenset[Clause]]:
        """Return each row's clauses. Rows with the same text under `names` share one set."""
        clause_sets, names = [], list[str]()
        known: dict[tuple[str | None, ...], frozenset[Clause]] = {}
        for ad in table.ads:
            attributes = map(ad.attributes.get, names)
            clause_set = known.get(
                key := tuple([each.text if each else None for each in attributes])
            )
            if clause_set is None:
                clause_set = known[key] = frozenset(self._split(ad))
                if len(self.names) > len(names):
                    names, known = list(self.names), {}
            clause_sets.append(clause_set)
        return clause_sets

    def _split(self, ad: ClassAd) -> Iterator[Clause]:
        """Yield the clauses of one slot's `Requirements`, less those that are just `true`."""
        pending, opened = [Clause(REQUIREMENTS, frozenset())], 0
        while pending:
            node, within = clause = pending.pop()
            if type(node) is Literal and is_true(node.value):
                continue
            inner, deeper = None, within
            if _names_own_attribute(node) and node.name not in within:
                self.names.add(node.name)
                inner, deeper = _tree_of(ad.attributes.get(node.name)), within | {node.name}
            if inner is None or (opened := opened + 1) > _MOST_NAMES_SPLIT:
                yield clause
            else:
                pending += [Clause(each, deeper) for each in conjuncts(inner)]


def _tree_of(attribute: Attribute | None) -> Node | None:
    try:
        return attribute.node if attribute else None
    except ClassAdException:
        return None


def _names_own_attribute(node: Node) -> TypeGuard[Reference]:
    return type(node) is Reference and node.scope is not Scope.TARGET


def _bundles(holders: dict[Clause, list[int]]) -> list[Bundle]:
    """Bundle rare clauses by their references. The smallest bundles are merged into one."""
    alike = defaultdict(list)
    for clause in holders:
        node = clause.node
        alike[node.references, node.opaque, node.random, clause.within].append(clause)
    ordered = sorted(alike.values(), key=len, reverse=True)
    rest = [clause for clauses in ordered[COMMON_CLAUSES:] for clause in clauses]
    bundles = []
    for clauses in filter(None, [*ordered[:COMMON_CLAUSES], rest]):
        nodes = defaultdict(list)
        for clause in clauses:
            for group in holders[clause]:
                nodes[group].append(clause.node)
        within = frozenset[str]().union(*(clause.within for clause in clauses))
        bundles.append(Bundle(dict(nodes), within))
    return bundles
