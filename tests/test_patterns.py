"""In early Python 3.11, `(?:...)*+` keeps what its last, failed try has read. `(?>...)*+` does not.

Debian 12 has 3.11.2, where that misreads text silently. So every possessive group is atomic.
"""

import ast
import re

from tests.support.manual import ROOT

POSSESSIVE = re.compile(r"\)[*+?]\+")
PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\((?:\?[:>])?|\)(?:[*+?]\+)?")


def unsafe_groups(pattern):
    opened = []
    for piece in PIECE.finditer(pattern):
        if piece[0].startswith("("):
            opened.append(piece)
        elif piece[0].startswith(")"):
            start = opened.pop()
            if piece[0] != ")" and start[0] != "(?>":
                yield pattern[start.start() : piece.end()]


def patterns_in(source):
    for node in ast.walk(ast.parse(source)) if POSSESSIVE.search(source) else ():
        if isinstance(node, ast.Constant | ast.JoinedStr) and POSSESSIVE.search(ast.unparse(node)):
            text = ast.get_source_segment(source, node)
            if text.startswith("r"):
                yield text


def test_the_check_finds_a_plain_possessive_group():
    assert list(unsafe_groups(r"(?>[(]|\))*+(?:a(b))++")) == ["(?:a(b))++"]


def test_every_possessive_group_is_atomic():
    sources = [path.read_text() for path in (ROOT / "negotiator").rglob("*.py")]
    patterns = [pattern for source in sources for pattern in patterns_in(source)]
    assert patterns
    assert [group for pattern in patterns for group in unsafe_groups(pattern)] == []
