"""Any text gives a value or our own error. Set FUZZ_ROUNDS for a longer run."""

import os
from contextlib import suppress
from itertools import product
from random import Random

import pytest

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.forms import parse_ads
from negotiator.expr.operators import BINARY
from negotiator.expr.parser import _from_clauses, _from_tokens, parse
from negotiator.expr.unparse import unparse
from tests.expr import generate
from tests.expr.answers import describe
from tests.expr.test_forms import PRINTED, WRITERS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "400"))
ADS = ClassAd(generate.MY), ClassAd(generate.TARGET)


def parsed(texts, old=False):
    for text in texts:
        try:
            yield parse(text, old=old)
        except ClassAdException:
            continue


@pytest.mark.parametrize("old", [False, True])
def test_a_damaged_expression_is_refused_or_has_a_value(old):
    rng = Random(1)
    texts = [generate.damage(rng, generate.expression(rng)) for _ in range(3 * ROUNDS)]
    kinds = [describe(Evaluator(0).evaluate(node, *ADS))["type"] for node in parsed(texts, old)]
    assert 0 < len(kinds) < len(texts)
    assert None not in kinds


@pytest.mark.parametrize("old", [False, True])
def test_a_conjunction_built_from_its_clauses_is_the_one_that_the_grammar_builds(old):
    rng, built = Random(3), 0
    odd = [
        '"a && (b"',
        '"a\\"',
        "a // b",
        "/* a",
        "b */ c",
        "a || b",
        "a ? b : c",
        "a&&b",
        "-1",
        "",
    ]

    def conjunction(depth):
        if depth == 0:
            return rng.choice(odd) if rng.random() < 0.2 else generate.expression(rng, 1)
        parts = [conjunction(rng.randrange(depth)) for _ in range(rng.randint(1, 3))]
        return " && ".join(rng.choice(["{}", "({})", "({})", "f({})"]).format(p) for p in parts)

    for text in (conjunction(3) for _ in range(3 * ROUNDS)):
        if node := _from_clauses(text, old):
            assert node is _from_tokens(text, old), text
            built += 1
    assert built > ROUNDS


def test_sums_and_products_in_line_are_those_of_the_operators():
    texts = [*generate.INTEGERS, *generate.REALS, *generate.OTHERS[:6]]
    values = {text: Evaluator(0).evaluate(parse(text), *ADS) for text in texts}
    for symbol, left, right in product("+-*", texts, texts):
        found = Evaluator(0).evaluate(parse(f"({left}) {symbol} ({right})"), *ADS)
        assert repr(found) == repr(BINARY[symbol](values[left], values[right]))


@pytest.mark.parametrize("old", [False, True])
def test_unparsed_text_has_the_same_value(old):
    rng = Random(2)
    for node in parsed(generate.expression(rng, 3, "b") for _ in range(ROUNDS)):
        text = unparse(node, old=old)
        again = parse(text, old=old)
        assert unparse(again, old=old) == text
        if "eval(" not in text:  # A string that the old syntax lacks prints differently in a list.
            values = [describe(Evaluator(0).evaluate(each, *ADS)) for each in (node, again)]
            assert values[0] == values[1], text


@pytest.mark.parametrize("form", WRITERS)
def test_a_damaged_file_is_refused_with_its_line_or_loads(form):
    rng = Random(3)
    refusals = 0
    for _ in range(ROUNDS):
        text = generate.damage(rng, PRINTED[form])
        try:
            ads = list(parse_ads(text, "pool"))
        except ClassAdException as error:
            refusals += 1
            assert 1 <= error.location.line <= text.count("\n") + 1
        else:
            assert all(describe(ad)["type"] == "classad" for ad in ads)
            with suppress(ClassAdException):
                rng.choice(list(WRITERS.values()))(ads)
    assert 0 < refusals < ROUNDS
