"""What the matchmaker relies on."""

import subprocess
import sys

import pytest

from negotiator.expr import ClassAd, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Scope, conjuncts
from negotiator.expr.parser import parse
from tests.support import ROOT

EMPTY = ClassAd()


def test_equal_trees_are_one_object_and_equal_numbers_of_other_types_are_not():
    assert parse("a+1") is parse("a + 1 // again")
    assert len({parse(text) for text in ("1", "1.0", "true", "0.0", "-0.0", '"1"')}) == 6


def test_a_node_knows_the_names_that_it_reads():
    assert parse("MY.A + target.B + f(C)").references == {
        (Scope.MY, "a"),
        (Scope.TARGET, "b"),
        (Scope.UNSCOPED, "c"),
    }


@pytest.mark.parametrize(
    ("text", "traits"),
    [
        ("formatTime(0) + MY.a", set()),
        ('1 + eval("a")', {"opaque"}),
        ('MY["a"]', {"opaque"}),
        ("{random(2)}", {"random"}),
        ("time() - 1", {"timed"}),
        ("TARGET.CurrentTime", {"timed"}),
        ("formatTime()", {"timed"}),
    ],
)
def test_a_node_knows_what_else_its_value_depends_on(text, traits):
    assert {name for name in ("opaque", "random", "timed") if getattr(parse(text), name)} == traits


def test_conjuncts_are_found_through_parentheses():
    clauses = conjuncts(parse("(a && (b || c)) && ((d))"))
    assert list(clauses) == [parse("a"), parse("b || c"), parse("d")]


def test_the_clock_and_the_random_numbers_are_the_evaluators_own():
    times = parse("{time(), CurrentTime, int(absTime()), int(dayTime()), int(timeZoneOffset())}")
    assert Evaluator(90_000.5).evaluate(times, EMPTY) == [90_000, 90_000, 90_000, 3600, 0]
    draws = [Evaluator(0, seed).evaluate(parse("random()"), EMPTY) for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


def test_an_overlay_leaves_the_ad_as_it_was():
    ad = ClassAd("[Cpus = 4; Half = Cpus / 2]")
    assert ad.overlay({"CPUS": 10}).number("half") == 5
    assert (ad.number("Half"), ad.string("Cpus", "none"), ad.flag("Cpus")) == (2, "none", True)


def test_a_malformed_attribute_is_an_error_with_a_reason():
    ad = ClassAd.wrap({"rank": Attribute("Rank", "1 +"), "cpus": Attribute("Cpus", "1")})
    evaluator = Evaluator(0)
    assert evaluator.evaluate(parse("Rank + 1"), ad) is Value.Error
    assert evaluator.failure.startswith("Rank cannot be parsed: the expression ends too soon")
    assert (evaluator.lookup("cpus", ad), evaluator.failure) == (1, None)


def test_an_attribute_that_two_ads_share_is_not_taken_for_a_loop():
    rank = Attribute("Rank", "Base + (Base == 1 ? TARGET.Rank : 0)")
    one, other = [ClassAd.wrap({"rank": rank}).overlay({"Base": base}) for base in (1, 2)]
    assert Evaluator(0).lookup("rank", one, other) == 3


@pytest.mark.parametrize("value", [0.1 + 0.2, 1e300, -0.0, "a\\", 'a\\"', "a\nb", ["a\\", 1]])
def test_an_attributes_text_means_its_value(value):
    reread = ClassAd.wrap({"a": Attribute("a", Attribute.of("a", value).text)})
    assert repr(reread.eval("a")) == repr(value)


def test_libraries_load_only_when_needed_and_ply_writes_no_file(tmp_path):
    script = """if True:
        import sys
        from negotiator.expr import ExprTree, parseOne
        assert parseOne("A = 1")["A"] == 1 and "ply" not in sys.modules
        assert ExprTree("size({1}) + 1").eval() == 2
        assert not {"regex", "pickle", "xml"} & set(sys.modules)
    """
    root = ROOT
    environment = {"PYTHONPATH": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert not [*tmp_path.iterdir(), *(root / "negotiator").rglob("parsetab*")]


def test_what_the_ads_around_a_nested_one_have_is_not_unresolved():
    """As `classad2` 25.14.1 answers."""
    my = ClassAd("[One = 1; Box = [Up = One; Out = TARGET.Both; Far = Theirs]]")
    calls = parse("{unresolved(Box.Up), unresolved(Box.Out), unresolved(Box.Far)}")
    other = ClassAd("[Both = 2; Theirs = 3]")
    assert Evaluator(0).evaluate(calls, my, other) == ["", "", "Theirs"]
