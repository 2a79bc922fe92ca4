"""Files of ads. `data/slots.*` is what `condor_status` 23.9.6 printed for `SLOTS`."""

from pathlib import Path

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ClassAdException, ExprTree, Value, forms
from negotiator.expr.forms import parse_ads, read_ads

DATA = Path(__file__).parent / "data"
WRITERS = {
    "long": forms.format_long,
    "new": forms.format_new,
    "json": forms.format_json,
    "xml": forms.format_xml,
}
PRINTED = {form: (DATA / f"slots.{form}").read_text(encoding="utf-8") for form in WRITERS}
SLOTS = [
    ClassAd(
        r"""[Name = "slot1@n1"; Cpus = 4; Load = 0.25; Busy = false; Hole = undefined; Bad = error;
        Note = "say \"é\" <&> C:\\dir \t x"; Start = KeyboardIdle > 15 * 60 && Owner isnt "a\\b";
        Gpus = {1, "two", x + 1}; Card = [Id = "g0"]; Looks = "/Expr(1)/"]"""
    ),
    ClassAd({"Name": "slot2@n1", "Cpus": -1}),
]
BANNER = "\n\n-- Schedd: head : <10.0.0.1:9618?sock=x> @ 01/02/26 03:04:05\n"

each_form = pytest.mark.parametrize("form", WRITERS)


def load(tmp_path, text):
    path = tmp_path / "slots.ads"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(read_ads(path))


@each_form
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.rstrip(),
        lambda text: BANNER + text,
    ],
    ids=["clean", "crlf", "bom", "trailing blanks", "no last newline", "banner"],
)
def test_reads_what_htcondor_prints_however_it_is_saved(tmp_path, form, save):
    assert load(tmp_path, save(PRINTED[form])) == SLOTS
    assert list(parse_ads(save(PRINTED[form]))) == SLOTS


@each_form
def test_reads_one_document_for_each_schedd(tmp_path, form):
    parts = [WRITERS[form]([]), PRINTED[form], WRITERS[form]([]), PRINTED[form]]
    assert load(tmp_path, "".join(parts)) == SLOTS * 2
    assert load(tmp_path, BANNER.join(parts)) == SLOTS * 2


@each_form
@pytest.mark.parametrize("length", [70, 71, 97, 256])
def test_the_size_of_the_pieces_changes_nothing(tmp_path, monkeypatch, form, length):
    monkeypatch.setattr(forms, "_CHUNK_LENGTH", length)
    monkeypatch.setattr(forms.stream, "_LOOKAHEAD", 120)
    text = (PRINTED[form] + BANNER) * 5
    assert load(tmp_path, text.replace("\n", "\r\n")) == SLOTS * 5
    with pytest.raises(ClassAdException) as refusal:
        load(tmp_path, text + "junk\n")
    assert refusal.value.location.line == text.count("\n") + 1


@pytest.mark.parametrize("form", ["long", "new", "xml"])
def test_writes_what_htcondor_prints(form):
    assert sorted(WRITERS[form](SLOTS).split()) == sorted(PRINTED[form].split())


def test_writes_the_json_that_htcondor_prints():
    slots = [ClassAd({name: ad.lookup(name) for name in ad if name != "Looks"}) for ad in SLOTS]
    assert forms.format_json(slots) == PRINTED["json"].replace('  "Looks": "/Expr(1)/",\n', "")


@each_form
@pytest.mark.parametrize(
    "text",
    ['x"\nOwner = "root', "a\r\n\nb", "C:\\dir\\", '\\"', "/Expr(1 + 1)/", "</s></c>]}", "\udcff"],
)
def test_a_users_text_stays_text(form, text):
    ad = ClassAd({"Alone": text, "Inside": [text, text], "odd name é": 1})
    (copy,) = parse_ads(WRITERS[form]([ad]))
    assert {name: copy.eval(name) for name in copy} == dict(ad)


@pytest.mark.parametrize("form", ["new", "json", "xml"])
def test_a_file_cut_anywhere_is_refused(form):
    text = PRINTED[form].rstrip()
    for length in range(1, len(text), 7):
        with pytest.raises(ClassAdException) as refusal:
            list(parse_ads(text[:length], "pool"))
        assert refusal.value.location.source == "pool"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("A = 1\n\nB = 2\nC 3\n", 4, "expected 'Name = value', but found 'C 3'"),
        ('Name = "a"\nCpus = 1\nName = "b"\nCpus = 2\n', 3, "put a blank line between ads"),
        ("A = 1\nB =\n", 2, "expected 'Name = value'"),
        ("A = 1\nB == 2\n", 2, "expected 'Name = value'"),
        ('A = 1\nB = "half', 2, "cut short in B: a quote is never closed"),
        ("A = 1\n".encode("utf-16"), 1, "not UTF-8"),
        ("[A = 1;\n B = 2 3;\n C = 4]", 2, "unexpected '3'"),
        ("[A = 1]\n[B = 2", 2, "cut short"),
        ('[\n{"A": 1,\n "B" 2, "Other": "and so on"}]', 3, "not valid JSON"),
        ('[{"A": 1}\n', 1, "never closed"),
        ('[{"A": 1},\n 7]', 2, "expected an ad, but found '7]'"),
        ('[{"A": 99999999999999999999}]', 1, "64 bits"),
        ('[{"A": "\\u0000"}]', 1, "U+0000"),
        ('{"A":' + "[" * 100_000, 1, "nested deeper"),
        ('<classads>\n<c>\n<a n="A"><i>1</r></a></c>', 3, "mismatched tag"),
        ('<classads>\n<c><a n="A"><i>x</i></a></c>', 2, "<i> cannot hold 'x'"),
        ('<!DOCTYPE c [<!ENTITY a "b">]><c/>', 1, "expected an ad"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_damage_is_named_with_its_file_and_line(tmp_path, text, line, cause):
    with pytest.raises(ClassAdException) as refusal:
        load(tmp_path, text)
    assert str(refusal.value).startswith(f"{tmp_path / 'slots.ads'}:{line}: ")
    assert cause in refusal.value.cause


@pytest.mark.parametrize(
    "text",
    [
        "A = 1\nB = 2 +\n",
        '{"A": 1, "B": "\\/Expr(2 +)\\/"}',
        '<c><a n="A"><i>1</i></a><a n="B"><e>2 +</e></a></c>',
    ],
)
def test_a_malformed_value_spoils_only_itself(text):
    (ad,) = parse_ads(text)
    assert (ad.eval("A"), ad.eval("B"), ad.number("B", 7)) == (1, Value.Error, 7)


def test_reads_the_long_form_of_old_versions_and_history_files(tmp_path):
    text = b'# saved\nOn=TRUE\n\tDir  =  "C:\\tmp\\"\n*** Offset = 0\nOld = "caf\xe9\r"\n'
    assert list(map(dict, load(tmp_path, text))) == [
        {"On": True, "Dir": "C:\\tmp\\"},
        {"Old": "caf\udce9\r"},
    ]


def test_json_that_another_tool_rewrote_keeps_its_expressions():
    (ad,) = parse_ads('{"Rank": "/Expr(Cpus + 1)/"}')
    assert ad["Rank"] == ExprTree("Cpus + 1")


@each_form
def test_ads_share_equal_attributes(form):
    first, second = parse_ads(WRITERS[form]([SLOTS[1]] * 2))
    assert first.attributes["cpus"] is second.attributes["cpus"]


def test_a_file_is_read_only_as_far_as_it_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(forms, "_CHUNK_LENGTH", 100)
    (tmp_path / "jobs.ads").write_text("A = 1\n\n" * 1000)
    lengths = []
    ads = read_ads(tmp_path / "jobs.ads", lengths.append)
    assert (dict(next(ads)), lengths) == ({"A": 1}, [100])
    assert (len(list(ads)), sum(lengths)) == (999, 7000)


def test_an_empty_file_has_no_ads_and_a_missing_one_is_named(tmp_path):
    assert load(tmp_path, "") == load(tmp_path, BANNER) == load(tmp_path, "[\n]\n") == []
    with pytest.raises(NegotiatorError, match=r"gone\.ads: No such file"):
        list(read_ads(tmp_path / "gone.ads"))
