"""What follows from the declarations of a policy's fields."""

import ast
from dataclasses import fields

import pytest

from negotiator.expr.parser import parse
from negotiator.policy.policy import Evaluated, Policy
from negotiator.policy.rules import Rules
from tests.support import ROOT


def test_every_expression_says_where_it_is_evaluated():
    nodes = {each.name: parse(each.name) for each in fields(Policy) if "Node" in str(each.type)}
    assert len(nodes) >= 10
    assert Policy(**nodes).expressions(~Evaluated(0)) == list(nodes.values())


def test_only_the_weights_are_taken_from_another_policy():
    old = Policy(slot_weight=parse("Memory"), discount_suspended=True, default_factor=5)
    mixed = Policy().with_weights_of(old)
    assert (mixed.slot_weight, mixed.discount_suspended) == (old.slot_weight, True)
    assert mixed.default_factor == Policy().default_factor


@pytest.mark.parametrize("switch", [each.name for each in fields(Rules)][1:])
def test_each_switch_of_the_rules_is_read_once(switch):
    trees = (
        ast.parse(path.read_text())
        for path in (ROOT / "negotiator").rglob("*.py")
        if switch in path.read_text()
    )
    reads = [
        node
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr == switch
    ]
    assert len(reads) == 1


def test_one_module_of_the_cycle_knows_whether_preemption_is_considered():
    files = (ROOT / "negotiator" / "matchmaker").rglob("*.py")
    assert [f.name for f in files if "consider_preemption" in f.read_text()] == ["preemption.py"]
