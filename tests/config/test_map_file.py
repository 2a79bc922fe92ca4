"""Map files, read and searched as HTCondor's `MapFile` does."""

import pytest

from negotiator.config.load import read_knobs
from negotiator.config.map_file import parse_map, read_map_file
from negotiator.errors import NegotiatorError
from negotiator.expr.name_map import Key


@pytest.fixture
def knobs():
    return read_knobs(None, environ={})[0]


@pytest.mark.parametrize(
    ("text", "key", "principal", "canonical"),
    [
        ("* alice cms,atlas", Key.LITERAL, "alice", "cms,atlas"),
        ("* alice cms", Key.LITERAL, "Alice", None),
        ("* alice cms", Key.LITERAL, "malice", None),
        ("* alice first\n* alice second", Key.LITERAL, "alice", "first"),
        ("* bob b\n* /a/ regex\n* alice literal", Key.LITERAL, "alice", "regex"),
        ("  # * alice no\n\n\t*\talice\tyes  more words", Key.LITERAL, "alice", "yes"),
        ('* "Alice \\"Al\\" B" "a b"', Key.LITERAL, 'Alice "Al" B', "a b"),
        ('* "/CN=alice" a', Key.LITERAL, "/CN=alice", "a"),
        ('* alice "no closing quote', Key.LITERAL, "alice", "no closing quote"),
        (r"* /^(.*)@(x|y)\.org$/i \2_\1", Key.LITERAL, "al@X.org", "X_al"),
        (r"* /^\/CN=(\w+) (\w+)/ \0:\3", Key.LITERAL, "/CN=a b c", r"/CN=a b:\3"),
        (r"* /(a)?(b)(c)?/ <\1|\2|\3>", Key.LITERAL, "b", r"<|b|\3>"),
        (r"* /(.+)-(.*?)/U \1+\2", Key.LITERAL, "a-b-c", "a+b-c"),
        (r"* alice \0\\0", Key.LITERAL, "alice", r"alice\\0"),
        (r'* "^/CN=(.*)$" \1@pool', Key.REGEX, "/CN=cm", "cm@pool"),
        ("* /CN=cm/ host", Key.REGEX, "/O=x/CN=cm/y", "host"),
        ("* /CN=cm/ host", Key.REGEX, "CN=cm", None),
        ("* /a short\n* /a/b long", Key.PREFIX, "/a/b/c", "long"),
        ("* /a short", Key.PREFIX, "/b/a", None),
    ],
)
def test_a_principal_is_mapped(knobs, text, key, principal, canonical):
    assert parse_map(text, "map", knobs, key).lookup("*", principal) == canonical
    assert not knobs.warnings


def test_a_method_has_its_own_lines_in_any_case(knobs):
    names = parse_map("SSL alice by_ssl\n* alice by_star", "map", knobs)
    assert [names.lookup(each, "alice") for each in ("ssl", "*", "FS")] == [
        "by_ssl",
        "by_star",
        None,
    ]


def test_a_bad_line_is_named_and_the_others_count(knobs):
    names = parse_map("* alice\n* /(/ x\n@include\n* alice a", "map", knobs)
    assert names.lookup("*", "alice") == "a"
    assert [warning.split(": ")[0] for warning in knobs.warnings] == ["map:1", "map:2", "map:3"]


def test_includes_go_one_level_deep_and_skip_backups(knobs, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/20").write_text("* alice late\n* bob b\n@include ../deep")
    (tmp_path / "d/10").write_bytes(b"\xef\xbb\xbf* alice early\r\n")
    (tmp_path / "d/00~").write_text("* alice backup")
    (tmp_path / "deep").write_text("* carol c")
    (tmp_path / "map").write_text("@include d\n@include missing\n* bob last")
    names = read_map_file(tmp_path / "map", knobs)
    assert [names.lookup("*", each) for each in ("alice", "bob", "carol")] == ["early", "b", None]
    nested, missing = knobs.warnings
    assert "20:3: an included map cannot include another" in nested
    assert "missing: No such file" in missing


def test_a_missing_map_is_an_error(knobs, tmp_path):
    with pytest.raises(NegotiatorError, match="No such file"):
        read_map_file(tmp_path / "map", knobs)
