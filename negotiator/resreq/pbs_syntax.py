"""The grammar of a PBS resource list, such as `nodes=2:ppn=4+1:big,walltime=1:00:00`."""

from typing import Any, NamedTuple

from negotiator.resreq.grammar import Grammar
from negotiator.resreq.words import Setting, Word, Written


class Item(NamedTuple):
    """`name=value`, where the value is chunks joined by `+`, each of fields joined by `:`."""

    name: Word
    chunks: list[list[Setting]]


def parse_pbs(written: Written) -> list[Item]:
    """Return the items of one `-l` list, or raise an error that points into it."""
    items: list[Item] = _PbsGrammar.parse(written)
    return items


class _PbsGrammar(Grammar):
    """PLY's rules for `-l` lists. The docstring of each method is its rule."""

    start = "items"
    literals = "+:,="
    tokens = ("WORD", "QUOTED")

    t_WORD = r"[\w.\-/%]+"

    def p_first_of_list(self, p: Any) -> None:
        """items : item
        chunks : fields
        fields : field"""
        p[0] = [p[1]]

    def p_rest_of_list(self, p: Any) -> None:
        """items : items ',' item
        chunks : chunks '+' fields
        fields : fields ':' field"""
        p[0] = p[1]
        p[0].append(p[3])

    def p_item(self, p: Any) -> None:
        "item : WORD '=' chunks"
        p[0] = Item(p[1], p[3])

    def p_switch(self, p: Any) -> None:
        "item : WORD"
        if p[1].text != "wd":
            raise p[1].error(f"`{p[1].text}` needs a value, as in name=value")
        p[0] = Item(p[1], [])

    def p_field(self, p: Any) -> None:
        """field : WORD
        | QUOTED
        | WORD '=' WORD
        | WORD '=' QUOTED"""
        p[0] = Setting(*p[1::2])
