"""What the readers and writers of ads remember changes only their speed."""

import random

from negotiator.expr import ClassAd, ClassAdException, ExprTree, attribute
from negotiator.expr.forms import format_json, format_long, format_xml, json, parse_ads
from tests.support.damage import damaged

VALUES = [
    *(0, 7, -7, 2**63 - 1, 0.5, 1e300, True, False, None, [], [1, "a", [2]], {"A": {"B": 1}}),
    *("", "it's ~!#[]", 'a",\n  "B": "b', "a\\", "é\t", "/Expr(1)/", "/Expr(", ExprTree("A + 1")),
]


def read(text):
    try:
        ads = list(json.read_json([text], "file"))
    except ClassAdException as error:
        return str(error)
    return [[(key, each, repr(ad.value(key))) for key, each in ad.attributes.items()] for ad in ads]


def test_reading_by_members_changes_nothing(monkeypatch):
    texts = []
    for draw in map(random.Random, range(400)):
        names = ["A", "b_2", "odd name", "É", "Z"]
        ads = [ClassAd({n: draw.choice(VALUES) for n in draw.sample(names, 3)}) for _ in range(3)]
        texts.append(damaged(format_json(ads), draw))
    by_members = list(map(read, texts))
    monkeypatch.setattr(json, "_read_laid_out", lambda table, cursor: None)
    assert by_members == list(map(read, texts))


def test_ads_in_that_layout_are_not_decoded_whole(monkeypatch):
    monkeypatch.delattr(json, "_read_ad")
    assert len(read(format_json([ClassAd({"A": 1, "B": [1, 2], "C": ExprTree("A + 1")})] * 2))) == 2


def test_remembering_what_was_written_changes_nothing(monkeypatch):
    draw = random.Random(1)
    values = [*VALUES, 1, 1.0, "1", "x" * 2000, ExprTree("(1)")]
    ads = [ClassAd({draw.choice("aAb"): draw.choice(values)}) for _ in range(300)]
    ads += parse_ads(format_long(ads))
    remembered = format_json(ads), format_xml(ads)
    monkeypatch.setattr(attribute, "LONGEST_FREE_STRING", -1)
    assert remembered == (format_json(ads), format_xml(ads))
