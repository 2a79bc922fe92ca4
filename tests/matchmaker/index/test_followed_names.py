"""Remembering which expressions have been followed changes no class of slots."""

import random

from negotiator.expr import ClassAd, ExprTree
from negotiator.matchmaker.index import classes
from negotiator.matchmaker.index.classes import SlotClasses

TEXTS = ["1", "2", "A", "B + 1", "TARGET.C", "D + E", "random(2)", 'eval("A")']


class Forgetful(set):
    def add(self, expressions):
        pass


def test_classes_are_those_of_following_every_ad(monkeypatch):
    for draw in map(random.Random, range(60)):
        monkeypatch.setattr(classes, "MOST_NAMES", draw.choice([5, 512]))
        ads = [
            ClassAd(
                {name: ExprTree(draw.choice(TEXTS)) for name in draw.sample([*"ABCDE", "My"], 3)}
            )
            for _ in range(40)
        ]
        quick, plain = SlotClasses(["a"]), SlotClasses(["a"])
        plain._followed = Forgetful()
        assert list(map(quick.of_ad, ads)) == list(map(plain.of_ad, ads))
        assert quick.names == plain.names
