"""Reading a file of jobs, most of them without parsing them.

Each parsed ad becomes a template, with holes for the values that have been seen to vary within a
cluster. Only an ad that fits none is parsed. From where the text is not as HTCondor writes it, the
plain reader takes over, and says what is wrong if anything is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.forms import decoded, form_of, parse_chunks, read_blocks
from negotiator.expr.values import from_bytes
from negotiator.pools.saved.job_forms import JobForm, JsonForm, LongForm
from negotiator.pools.saved.runs import Run
from negotiator.pools.saved.templates import (
    NUMBERS,
    REMEMBERED_TEMPLATES,
    Template,
    TextTemplate,
    template_of,
)

_FORMS: dict[str, Callable[[str], JobForm]] = {"long": LongForm, "json": JsonForm}
_LONGEST_AD = 2**20

Progress = Callable[[int], object] | None


def read_runs(path: Path, progress: Progress = None) -> Iterator[Run]:
    """Yield the jobs of a file in any form. It is read only once, so it may be a pipe."""
    blocks = read_blocks(path, progress)
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if form := _FORMS.get(form_of(from_bytes(first))):
        return _TemplateReader(form(str(path))).read(blocks)
    return one_by_one(parse_chunks(decoded(blocks), str(path)))


def one_by_one(ads: Iterable[ClassAd]) -> Iterator[Run]:
    """Yield a run for each of these parsed jobs."""
    return map(Run.of, map(Template, ads))


class _TemplateReader:
    """Reads a file of jobs, and parses only the ads that fit no template."""

    def __init__(self, form: JobForm) -> None:
        self._form = form
        self._line = 1
        self._last: TextTemplate | None = None
        #: By cluster and status, for files in which a cluster's jobs are not next to one another.
        self._templates: dict[tuple[bytes, ...], TextTemplate] = {}
        self._leads = form.lead("ClusterId"), form.lead("JobStatus")
        #: By status, the names whose values have differed within some cluster.
        self._varying: defaultdict[bytes, set[str]] = defaultdict(lambda: set(NUMBERS))

    def read(self, blocks: Iterator[bytes]) -> Iterator[Run]:
        """Yield the jobs in the text."""
        rest = b""
        for block in blocks:
            stream = BytesIO(text := rest + block)
            try:
                yield from self._whole_ads(text, stream)
            except ClassAdException:
                rest = stream.read()
                break
            if len(rest := stream.read()) > _LONGEST_AD:
                break
        yield from one_by_one(self._form.read_rest(decoded(chain([rest], blocks)), self._line))

    def _whole_ads(self, text: bytes, stream: BytesIO) -> Iterator[Run]:
        """Yield the jobs up to the last end of an ad, and leave the stream after those yielded."""
        ad_end = self._form.ad_end
        while True:
            if self._last and (run := self._fitting(self._last, stream)):
                yield run
            start = stream.tell()
            if (end := text.find(ad_end, start)) < 0:
                return
            yield from self._unlike(text[start : end + len(ad_end)])
            stream.seek(end + len(ad_end))

    def _fitting(self, template: TextTemplate, stream: BytesIO) -> Run | None:
        procs, values = template.take(stream)
        self._line += len(procs) * template.lines
        return Run(template, procs, values) if procs else None

    def _unlike(self, text: bytes) -> list[Run]:
        """Read a piece that does not fit the last template."""
        key = _, status = tuple([_line(text, lead) for lead in self._leads])
        self._last = sibling = self._templates.get(key)
        if sibling and (run := self._fitting(sibling, BytesIO(text))):
            return [run]
        ads = list(self._form.read_piece(text, self._line))
        self._line += text.count(b"\n")
        if len(ads) != 1:
            return list(one_by_one(ads))
        if sibling:
            self._varying[status].update(sibling.names_unlike_in(text))
        template = template_of(ads[0], text, self._form, self._varying[status])
        if isinstance(template, TextTemplate):
            if len(self._templates) >= REMEMBERED_TEMPLATES:
                self._templates.clear()
            self._last = self._templates[key] = template
        return [Run.of(template)]


def _line(text: bytes, lead: bytes) -> bytes:
    start = text.find(lead) + 1
    return text[start : text.find(b"\n", start)]
