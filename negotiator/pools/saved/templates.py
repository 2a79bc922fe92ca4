"""The text of a parsed job, with holes for the values that vary within a cluster.

In a large queue, most ads differ from an earlier one only in a few lines. An ad that fits a
template has the same text in every other line, so only what fills the holes need be kept of it.
"""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import repeat

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attributes
from negotiator.expr.values import from_bytes, to_bytes
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import schedd_of
from negotiator.model.references import expression_of
from negotiator.pools.saved.job_forms import JobForm

REMEMBERED_TEMPLATES = 5000
#: What tells the jobs of a cluster apart.
NUMBERS = frozenset(attr.names(attr.Use.IDENTIFY)) - {attr.CLUSTER_ID}
#: What decides whether and where a job is queued, and so is never a hole.
_PLACING = frozenset({*attr.names(attr.Use.ENQUEUE), attr.CLUSTER_ID})
#: What may fill the holes of `NUMBERS`. That of `GlobalJobId` begins after the schedd's name.
_PATTERNS = {attr.PROC_ID: rb"(0|[1-9][0-9]{0,9}+)", attr.GLOBAL_JOB_ID: rb'[^"\\\n\0]*+"'}


class Template:
    """A parsed job. This one has no holes, and stands for no other."""

    #: The lower-case names whose values other jobs may change, in the order of the text.
    holes: tuple[str, ...] = ()
    #: The lines that fill the holes in the job itself.
    values = b""

    def __init__(self, ad: ClassAd) -> None:
        self.ad = ad

    def filled(self, values: bytes) -> ClassAd:
        """Return the whole ad of the job that has these lines in the holes."""
        return self.ad

    def in_holes(self, values: bytes, names: Container[str]) -> Attributes:
        """Return the attributes of these lower-case names that are among such lines."""
        return {}


class TextTemplate(Template):
    """A parsed job with its text, in which each hole is the rest of a line."""

    def __init__(self, ad: ClassAd, text: bytes, form: JobForm, holes: dict[int, str]) -> None:
        """`holes` has the name for each place in the text where one begins, in their order."""
        super().__init__(ad)
        self._form = form
        self.holes = tuple(holes.values())
        self.lines = text.count(b"\n")
        ends = [text.index(b"\n", start) + 1 for start in holes]
        self.values = b"".join([text[start:end] for start, end in zip(holes, ends, strict=True)])
        around = zip([0, *ends], [*holes, None], strict=True)
        self._pieces = tuple([text[start:end] for start, end in around])
        self._fits = _pattern(self.holes, form.value, form.line_end).fullmatch

    def take(self, stream: BytesIO) -> tuple[list[int], list[bytes]]:
        """Read ads for as long as they fit, and return their `ProcId`s and their values."""
        pieces, fits, start = self._pieces, self._fits, stream.tell()
        procs, values = [], []
        readers: list[Iterator[bytes]] = [stream] * (2 * len(pieces) - 1)
        readers[::2] = [map(stream.read, repeat(len(piece))) for piece in pieces]
        for ad in zip(*readers, strict=False):  # a piece, the rest of a line, a piece...
            if ad[::2] != pieces or not (found := fits(b"".join(ad[1::2]))):
                break
            procs.append(int(found[1]))
            values.append(found[0])
            start = stream.tell()
        stream.seek(start)
        return procs, values

    def filled(self, values: bytes) -> ClassAd:
        """Return the whole ad of the job that has these lines in the holes."""
        if values == self.values:
            return self.ad
        return ClassAd.wrap(self.ad.attributes | self.in_holes(values, self.holes))

    def in_holes(self, values: bytes, names: Container[str]) -> Attributes:
        """Return the attributes of these lower-case names that are among such lines."""
        holes = zip(self.holes, self._leads, values.split(b"\n"), strict=False)
        lines = [from_bytes(lead + value) for name, lead, value in holes if name in names]
        return dict(self._form.entries(lines))

    @cached_property
    def _leads(self) -> list[bytes]:
        """What precedes each hole in its line."""
        return [piece[piece.rfind(b"\n") + 1 :] for piece in self._pieces]

    def names_unlike_in(self, text: bytes) -> list[str]:
        """Return the lower-case names of another ad's lines that are not among these."""
        lines = set(text.split(b"\n")).difference(b"\n".join(self._pieces).split(b"\n"))
        return [
            from_bytes(line.lstrip(b' "').partition(self._form.sign)[0]).lower() for line in lines
        ]


def template_of(ad: ClassAd, text: bytes, form: JobForm, varying: Iterable[str]) -> Template:
    """Return the template of a job, with holes for the `varying` names where its text allows."""
    placing = map(ad.attributes.get, _PLACING | NUMBERS)
    if not form.is_plain(text, ad) or any(map(expression_of, placing)):
        return Template(ad)
    holes, lines = {}, b"\n" + text
    for name in (ad.attributes.keys() & varying) - _PLACING:
        lead = form.lead(ad.attributes[name].name)
        lead += to_bytes(f'"{schedd_of(ad)}#') if name == attr.GLOBAL_JOB_ID else b""
        start = lines.find(lead) + len(lead) - 1
        own = _pattern((name,), form.value, form.line_end)
        if start >= len(lead) - 1 and own.match(text, start) and form.names_once(text, name):
            holes[start] = name
    if attr.PROC_ID not in holes.values():
        return Template(ad)
    return TextTemplate(ad, text, form, dict(sorted(holes.items())))


@lru_cache(maxsize=256)
def _pattern(holes: tuple[str, ...], value: bytes, line_end: bytes) -> re.Pattern[bytes]:
    return re.compile(b"".join([_PATTERNS.get(name, value) + line_end for name in holes]))
