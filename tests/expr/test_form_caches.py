"""What the readers and writers of ads remember changes only their speed."""

import random

from negotiator.expr import ClassAd, ClassAdException, ExprTree, attribute, classad
from negotiator.expr.forms import format_json, format_long, format_xml, json, new, parse_ads
from negotiator.expr.pretty import pretty
from tests.expr.generate import damage, expression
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


def test_reading_by_fields_changes_nothing(monkeypatch):
    def read_both_ways(text):
        readers = lambda: [ClassAd(text)], lambda: new.read_new([text + text], "file")
        for reader in readers:
            try:
                yield [[(key, a, a.node) for key, a in ad.attributes.items()] for ad in reader()]
            except ClassAdException as error:
                yield str(error)

    names = ["A", "a", "b_2", "Long", "Z", "y", "x1", "W", "is", "'odd name'"]
    values = ['"a;]"', '"a\\"" "b"', "[p = 1; q = {[]}]", "f(1; 2)", "4/2", "1 // ;\n", "-1", "=1"]
    texts = ["[]", "[;]", "[a = 1] b", f"[a = {'(' * 1000}1{')' * 1000}]"]
    for draw in map(random.Random, range(500)):
        fields = [
            name + draw.choice(["=", " = "]) + draw.choice([draw.choice(values), expression(draw)])
            for name in draw.sample(names, draw.randint(1, 3))
        ]
        text = f" [{draw.choice([';', '; ', ' ;; ']).join(fields)}{draw.choice(['', ' ', ';'])}]"
        texts.append(draw.choice([text, text, damaged(text, draw), damage(draw, text)]))
    assert sum(new.read_fields(text, 0) is not None for text in texts) > 100
    by_fields = [list(read_both_ways(text)) for text in texts]
    for module in (classad, new):
        monkeypatch.setattr(module, "read_fields", lambda text, start: None)
    assert by_fields == [list(read_both_ways(text)) for text in texts]


def test_an_ad_is_laid_out_as_its_record_is():
    for draw in map(random.Random, range(200)):
        values = [*VALUES, 1.0, "x" * 2000, ExprTree("f({1, [a = 2]})")]
        ad = ClassAd({name: draw.choice(values) for name in draw.sample(["b", "A b", "aa"], 2)})
        assert str(ad) == pretty(ad.node)


def test_remembering_what_was_written_changes_nothing(monkeypatch):
    draw = random.Random(1)
    values = [*VALUES, 1, 1.0, "1", "x" * 2000, ExprTree("(1)")]
    ads = [ClassAd({draw.choice("aAb"): draw.choice(values)}) for _ in range(300)]
    ads += parse_ads(format_long(ads))
    remembered = format_json(ads), format_xml(ads)
    monkeypatch.setattr(attribute, "LONGEST_FREE_STRING", -1)
    assert remembered == (format_json(ads), format_xml(ads))
