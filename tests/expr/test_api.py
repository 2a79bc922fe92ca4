"""The names that stand in for `classad2`. Expected texts are those of its version 25.14.1."""

import copy
import io
import pickle
from datetime import UTC, datetime

import pytest

from negotiator.expr import (
    ClassAd,
    ClassAdException,
    ExprTree,
    Parser,
    Value,
    lastError,
    parseAds,
    parseNext,
    parseOne,
    quote,
    unquote,
)
from negotiator.expr.attribute import Attribute


def test_an_ad_is_a_mapping_that_ignores_case():
    ad = ClassAd({"Cpus": 4, "Name": "Cpus + 1"})
    ad["cpus"] = 8
    assert (ad["CPUS"], ad["name"], len(ad), "NAME" in ad) == (8, "Cpus + 1", 2, True)
    del ad["NAME"]
    assert ad.get("Name") is None
    for read in (ad.__getitem__, ad.eval, ad.lookup, ad.__delitem__):
        with pytest.raises(KeyError):
            read("Name")


def test_items_are_python_values_unless_they_need_evaluating():
    ad = ClassAd("[a = 2; b = a * 1.5; c = {a, 1}; d = [e = a]; f = undefined]")
    assert (ad["b"], ad["c"], ad["f"]) == (ExprTree("a * 1.5"), [ExprTree("a"), 1], Value.Undefined)
    assert (ad.eval("b"), ad["b"].eval(), ad.eval("c"), ad["d"].eval("e")) == (3.0, 3.0, [2, 1], 2)
    assert ad.lookup("a") == ExprTree("2")


def test_times_come_back_as_datetimes_and_seconds():
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    assert ExprTree("Then + relTime(60)").eval(ClassAd({"Then": moment})) == moment.replace(
        minute=1
    )
    seconds = ExprTree("relTime(90)").eval()
    assert (seconds, type(seconds)) == (90, float)


def test_matching_asks_the_other_ads_requirements():
    job = ClassAd('[Owner = "ann"; Requirements = TARGET.Cpus >= 2]')
    slot = ClassAd('[Cpus = 4; Requirements = Owner == "bob"]')
    assert (slot.matches(job), job.matches(slot), job.symmetricMatch(slot)) == (True, False, False)
    job["Owner"] = "BOB"
    assert job.symmetricMatch(slot)
    assert not job.matches(ClassAd())


def test_references_are_followed_through_the_ad():
    ad = ClassAd("[e = x && e; n = [z = 1]]")
    tree = ExprTree("TARGET.x + MY.y + e + n.z + foo.bar + CurrentTime + [q = 1; z = q + v].z")
    assert ad.externalRefs(tree) == ["foo.bar", "TARGET.x", "v", "x", "y"]
    assert ad.internalRefs(tree) == ["e", "n"]


def test_ads_and_expressions_print_as_htcondor_prints_them():
    ad = ClassAd("[bb = !x =?= 2.5; A = {1}]")
    assert repr(ad) == "[ A = { 1 }; bb =  !x is 2.500000000000000E+00 ]"
    assert ad.printOld() == "A = { 1 }\nbb =  !x =?= 2.5\n"
    assert str(ClassAd("[a = 1; b = 2]")) == "\n    [\n        a = 1; \n        b = 2\n    ]"
    assert ClassAd({"a": None}).printJson() == '{\n  "a": null\n}'
    assert str(ExprTree("(a+1)*target.b")) == "(a + 1) * target.b"
    assert ExprTree("A[0] + 1").simplify(ad) == ExprTree("2")


def test_quoting_is_reversible():
    assert quote('a"b\\c\né') == r'"a\"b\\c\n\303\251"'
    assert unquote(quote('a"b\\c\né')) == 'a"b\\c\né'
    with pytest.raises(ClassAdException):
        unquote("a + b")


def test_ads_are_parsed_from_texts_and_files():
    assert list(map(dict, parseAds(io.StringIO("A = 1\n\nB = 2\n")))) == [{"A": 1}, {"B": 2}]
    assert parseOne("[A = 1] [B = 2; a = 3]") == ClassAd({"A": 3, "B": 2})
    with pytest.raises(ClassAdException, match=r"B in ad 2: .* ends too soon"):
        parseOne("A = 1\n\nB = 2 +\n")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_equal_and_independent(clone):
    ad = ClassAd("[a = 1; b = a + 1; c = undefined]")
    assert ad.eval("b") == 2
    twin = clone(ad)
    assert twin == ad
    twin["a"] = 5
    assert (ad.eval("b"), twin.eval("b"), twin["c"]) == (2, 6, Value.Undefined)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cpus = 4", "unexpected '=' (to compare, write ==) at column 6"),
        ("(1 +\n 2 3)", "unexpected '3' at line 2, column 4"),
        ("a &&", "the expression ends too soon at column 5"),
        ('x == "abc', "a quote is never closed at column 6"),
        ("a ? b : c d", "unexpected 'd' at column 11"),
        ("007", "the integer 007 starts with a zero at column 1"),
        ("", "an expression is missing at column 1"),
    ],
)
def test_a_syntax_error_says_what_and_where(text, message):
    with pytest.raises(ClassAdException) as refusal:
        ExprTree(text)
    assert str(refusal.value) == message


@pytest.mark.parametrize(
    ("value", "error"), [(object(), TypeError), (2**63, ClassAdException), ("\0", ClassAdException)]
)
def test_a_value_that_the_language_lacks_is_refused(value, error):
    with pytest.raises(error):
        ClassAd({"a": value})


@pytest.mark.parametrize(
    "text", ["a\n", 'say "\\x"\r\n' * 20_000, "é\udce9\n" + "a" * 200_000], ids=len
)
def test_a_string_of_several_lines_is_a_literal_however_long(text):
    stored = Attribute("Text", Attribute.of("Text", text).text)
    assert stored.literal() == ClassAd.wrap({"text": stored}).string("Text") == text


@pytest.mark.parametrize(
    ("text", "flat"),
    [
        ("a + 1", 2),
        ("strcat(s, a)", "x1"),
        ("z * (a + 1)", ExprTree("z * 2")),
        ("a == 1 && z && TARGET.a", ExprTree("z && TARGET.a")),
        ("z && a == 2", False),
        ("z || a == 1", True),
        ("a == 1 ? z : y", ExprTree("z")),
        ("z ? a : s", ExprTree('z ? 1 : "x"')),
        ("isUndefined(z) + open", ExprTree("isUndefined(z) + open")),
        ("[a = z; b = a].b", ExprTree("[a = z; b = a].b")),
    ],
)
def test_flatten_works_out_what_the_ad_settles(text, flat):
    assert ClassAd('[a = 1; s = "x"; open = a + z]').flatten(ExprTree(text)) == flat


@pytest.mark.parametrize(
    "text",
    [
        '# one\na = "]"\n\n\n// two\na = 2\n\n/* end */',
        '// one\n[a = "]"] [\na = {2}[0]\n]\n/* end */\n',
    ],
)
def test_parse_next_takes_one_ad_of_a_file_at_a_time(text):
    file = io.StringIO(text)
    assert [parseNext(file).eval("a"), parseNext(file).eval("a")] == ["]", 2]
    assert parseNext(file) is None
    assert parseNext(text)["a"] == "]"


def test_a_parser_that_is_named_is_the_one_that_reads():
    assert parseOne("[a = 1]", Parser.New)["a"] == parseOne("a = 1", Parser.Old)["a"] == 1
    with pytest.raises(ClassAdException, match="expected an ad"):
        parseOne("a = 1", Parser.New)


def test_bytes_are_a_string_and_a_dict_is_no_ad():
    assert ClassAd({"a": b"zo\xc3\xab"})["a"] == "zoë"
    assert ClassAd({"a": 1}) != {"a": 1}


def test_the_last_error_names_the_limit_that_was_passed():
    ad = ClassAd({"a0": 1} | {f"a{n + 1}": ExprTree(f"a{n} + 1") for n in range(3000)})
    assert ad.eval("a3000") is Value.Error
    assert "limit" in lastError()
