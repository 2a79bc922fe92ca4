"""The manifest: the name of every slot ad in a collector, with stamps that each update changes.

A collector has no feed of changes. But two manifests tell which ads are new, changed or gone, and
need no clock for it, so they hold for ads that another collector has forwarded too.

Only a merge changes an ad and none of its stamps. The collector counts merges in its own ad, and
two manifests are compared only if no merge and no restart lies between them.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress, count
from operator import not_
from typing import NamedTuple

from negotiator.expr import ExprTree, quote
from negotiator.htcondor.collector import Collector
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.lines import END_OF_AD

#: The sender numbers its updates, and the collector counts them for each name and address.
_COUNTS = ("UpdateSequenceNumber", "UpdatesTotal")
_PROJECTION = ExprTree(quote(" ".join(("Name", "MyAddress", "LastHeardFrom", *_COUNTS))))
_COUNT = re.compile(f"(?:{'|'.join(_COUNTS)}) = [0-9]".encode())
#: After the end of its length, a name of ASCII without quotes or escapes.
_NAME = re.compile(rb'Name = "(?<=\0.Name = ")([ !#-&(-\[\]-~]+)"(?:\0|\Z)', re.DOTALL)
_MERGES = "DCCommand_MERGE_STARTD_AD"


class Manifest(NamedTuple):
    """What a collector's slot ads were at one moment."""

    #: Which collector it was, when it started, and how many merges it had made.
    origin: Hashable = None
    #: In the collector's order, and `numbered`.
    names: Sequence[str] = ()
    #: By its bytes in the reply, the name of each ad whose next update is sure to change them.
    stamps: Mapping[bytes, str] = {}
    #: The names with an ad that may not be as it was at the manifest before.
    changed: frozenset[str] = frozenset()


def read_manifest(collector: Collector, last: Manifest) -> Manifest | None:
    """Return the manifest that follows `last`, or None if the ads cannot be followed."""
    if (origin := _origin(collector)) is None:
        return None
    pieces = collector.receive(Code.QUERY_SLOTS, projection=_PROJECTION).split(END_OF_AD)[:-1]
    known = last.stamps if origin == last.origin else {}
    names = [known.get(piece, "") for piece in pieces]
    new = list(compress(count(), map(not_, names)))
    for index in new:
        if not (found := _NAME.search(pieces[index])):
            return None
        names[index] = found[1].decode()
    stamps = dict(zip(pieces, names, strict=True))
    for index in new:
        if not _COUNT.search(pieces[index]):
            stamps.pop(pieces[index], None)
    changed = frozenset([names[index] for index in new])
    names, repeated = numbered(names)
    if repeated:
        stamps = {piece: name for piece, name in stamps.items() if name not in repeated}
    return Manifest(origin, names, stamps, changed | repeated)


def numbered(names: list[str]) -> tuple[list[str], set[str]]:
    """Return the names with a number after each repeat, and all those that are or have a repeat.

    Two startds may use one name. Their ads are then told apart only by their order.
    """
    if len(set(names)) == len(names):
        return names, set()
    unique, repeated, seen = [], set[str](), Counter[str]()
    for name in names:
        unique.append(f"{name}\0{seen[name]}" if name in seen else name)
        if name in seen:
            repeated |= {name, unique[-1]}
        seen[name] += 1
    return unique, repeated


def unnumbered(name: str) -> str:
    """Return a name as the collector has it."""
    return name.partition("\0")[0]


def _origin(collector: Collector) -> Hashable:
    """Return what a restart or a merge changes, or None if the collector does not tell."""
    facts = ("Name", "DaemonStartTime", _MERGES)
    ads = [ad for ad in collector.statistics(facts) if _MERGES in ad]
    told = frozenset(tuple(str(ad.value(name)) for name in facts) for ad in ads)
    return (collector.address, told) if told else None
