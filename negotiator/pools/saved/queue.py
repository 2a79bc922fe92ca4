"""Reading a file of jobs, most of them without parsing them.

In a large queue, most ads differ from an earlier one only in a few lines that matching never reads.
So the text of a parsed ad becomes a *template*, with holes for those values that have been seen to
vary within a cluster, and that play no part for this job. An ad that fits a template has the same
text in every line that matters, so it is the same job under another number.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from itertools import groupby, repeat
from pathlib import Path

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.forms import read_ads, read_blocks
from negotiator.expr.forms.long import LineTable, read_long
from negotiator.expr.values import from_bytes, to_bytes
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import (
    QueuedJob,
    Significance,
    job_id,
    queued,
    schedd_of,
    significant_in,
    stripped,
    submitters_of_runs,
    wants_slot,
)
from negotiator.model.jobs import JobId, Submitter
from negotiator.pools.saved.sparse import complete_job, job_warning

_REMEMBERED_TEMPLATES = 5000
_REMEMBERED_LINES = 10_000
_LONGEST_AD = 2**20
#: What tells the jobs of a cluster apart.
_NUMBERS = frozenset(attr.names(attr.Use.IDENTIFY)) - {attr.CLUSTER_ID}
#: What decides whether and where a job is queued, and so is never a hole.
_PLACING = frozenset({*attr.names(attr.Use.ENQUEUE), attr.CLUSTER_ID})

Progress = Callable[[int], object] | None


class SavedQueue:
    """The jobs of a file. Of two ads with the same schedd and id, the later counts."""

    def __init__(self) -> None:
        #: By schedd and cluster, and then by `ProcId`: a representative job that is like it,
        #: or None for one that wants no slot.
        self.clusters: defaultdict[tuple[str, int], dict[int, QueuedJob | None]] = defaultdict(dict)
        self.ads = 0
        #: A warning for each ad that was left out.
        self.warnings: list[str] = []

    def __len__(self) -> int:
        return sum(map(len, self.clusters.values()))

    def add(self, ad: ClassAd, job: QueuedJob | None) -> None:
        """Count an ad, and file `job` under its id: None if it wants no slot."""
        cluster, proc = job_id(ad)
        self.clusters[schedd_of(ad), cluster][proc] = job
        self.ads += 1

    def submitters(self) -> list[Submitter]:
        """Return the idle jobs as requests, by submitter and schedd."""
        return submitters_of_runs(
            (representative, _ids(cluster, procs))
            for (_, cluster), jobs in sorted(self.clusters.items())
            for representative, procs in groupby(sorted(jobs), jobs.__getitem__)
            if representative
        )


def _ids(cluster: int, procs: Iterable[int]) -> list[JobId]:
    """Return the ids of these jobs of a cluster, in a third of the time of calling `JobId`."""
    return list(map(tuple.__new__, repeat(JobId), zip(repeat(cluster), procs)))


def read_queue(
    path: Path, significance: Significance, progress: Progress = None, *, lean: bool = False
) -> SavedQueue:
    """Read a file of jobs, by templates where its form allows. `lean` strips the ads."""
    try:
        return _TemplateReader(path, significance, lean).read(read_blocks(path, progress))
    except ClassAdException:
        # The file is in another form, or damaged, in which case the plain reader says where.
        return queue_of(read_ads(path, progress), path, significance, lean=lean)


def queue_of(
    ads: Iterable[ClassAd], path: Path, significance: Significance, *, lean: bool = False
) -> SavedQueue:
    """Return the queue of ads that are parsed already. `path` names them in errors."""
    queue = SavedQueue()
    for ad in ads:
        if warning := job_warning(ad):
            queue.warnings.append(warning)
        else:
            queue.add(ad, _idle_job(ad, path, significance, lean))
    return queue


def _idle_job(ad: ClassAd, path: Path, significance: Significance, lean: bool) -> QueuedJob | None:
    if not wants_slot(ad := complete_job(ad, path)):
        return None
    job = queued(ad, significance)
    return stripped(job) if lean else job


class _Template:
    """The text of one parsed job, with holes where other jobs of its cluster may differ."""

    __slots__ = ("_cluster", "_job", "_number_at", "_pieces", "_queue")

    def __init__(
        self,
        text: bytes,
        ad: ClassAd,
        job: QueuedJob | None,
        varying: Iterable[str],
        queue: SavedQueue,
    ) -> None:
        self._job, self._queue, schedd = job, queue, schedd_of(ad)
        self._cluster = queue.clusters[schedd, job_id(ad).cluster]
        holes, lines = {}, b"\n" + text
        for name in varying:
            lead = f"\n{ad.attributes[name].name} = "
            spelt = to_bytes(f'{lead}"{schedd}#' if name == attr.GLOBAL_JOB_ID else lead)
            if (found := lines.find(spelt)) >= 0:
                holes[found + len(spelt) - 1] = name
        pieces, position, self._number_at = list[bytes](), 0, 0
        for hole in sorted(holes):
            if holes[hole] == attr.PROC_ID:
                self._number_at = 2 * len(pieces) + 1
            pieces.append(text[position:hole])
            position = text.index(b"\n", hole) + 1
        #: The text around the holes, each of which is the rest of a line.
        self._pieces = (*pieces, text[position:])

    def take(self, stream: BytesIO) -> bool:
        """SavedQueue the next ads for as long as they fit, and return whether any did."""
        pieces, at, start, numbers = self._pieces, self._number_at, stream.tell(), list[int]()
        readers: list[Iterator[bytes]] = [stream] * (2 * len(pieces) - 1)
        readers[::2] = [map(stream.read, repeat(len(piece))) for piece in pieces]
        for ad in zip(*readers, strict=False):  # a piece, the rest of a line, a piece...
            if ad[::2] != pieces or (number := _number(ad[at])) is None:
                break
            numbers.append(number)
            start = stream.tell()
        stream.seek(start)
        self._cluster |= zip(numbers, repeat(self._job))
        self._queue.ads += len(numbers)
        return bool(numbers)

    def names_unlike_in(self, text: bytes) -> list[str]:
        """Return the lower-case names of another ad's lines that are not among these."""
        lines = set(text.split(b"\n")).difference(b"\n".join(self._pieces).split(b"\n"))
        return [from_bytes(line.partition(b" = ")[0]).lower() for line in lines]


@lru_cache(maxsize=2**14)
def _number(line: bytes) -> int | None:
    return int(line) if re.fullmatch(rb"(?:0|[1-9][0-9]{0,9})\n", line) else None


class _TemplateReader:
    """Reads a file of jobs, and parses only the ads that fit no template."""

    def __init__(self, path: Path, significance: Significance, lean: bool) -> None:
        self._path = path
        self._lean = lean
        self._significance = significance
        self._queue = SavedQueue()
        self._lines = LineTable(_REMEMBERED_LINES)
        #: By cluster and status, for files in which a cluster's jobs are not next to one another.
        self._templates: dict[tuple[bytes, bytes], _Template] = {}
        #: By status, the names whose values have differed within some cluster.
        self._varying: defaultdict[bytes, set[str]] = defaultdict(lambda: set(_NUMBERS))

    def read(self, blocks: Iterable[bytes]) -> SavedQueue:
        """Return the queue in the text. Raises ClassAdException unless it is in long form."""
        template = None
        for text in _whole_ads(blocks):
            stream = BytesIO(text)
            while True:
                if template:
                    template.take(stream)
                if (start := stream.tell()) == len(text):
                    break
                blank = text.find(b"\n\n", start)
                template = self._take_unlike(stream.read(-1 if blank < 0 else blank + 2 - start))
        return self._queue

    def _take_unlike(self, text: bytes) -> _Template | None:
        """Read an ad that is not like the one before, and return a template for the next."""
        key = (_line(text, b"\nClusterId = "), status := _line(text, b"\nJobStatus = "))
        sibling = self._templates.get(key)
        if sibling and sibling.take(BytesIO(text)):
            return sibling
        template = None
        for ad in read_long([from_bytes(text)], str(self._path), 1, self._lines):
            if warning := job_warning(ad):
                self._queue.warnings.append(warning)
                continue
            job = _idle_job(ad, self._path, self._significance, self._lean)
            self._queue.add(ad, job)
            if sibling:
                self._varying[status].update(sibling.names_unlike_in(text))
            if _is_plain(text, ad):
                template = _Template(text, ad, job, self._holes(ad, job, status), self._queue)
                if len(self._templates) >= _REMEMBERED_TEMPLATES:
                    self._templates.clear()
                self._templates[key] = template
        return template

    def _holes(self, ad: ClassAd, job: QueuedJob | None, status: bytes) -> set[str]:
        """Return the names that vary within clusters, and do not matter to this job."""
        significant = significant_in(job) if job else ()
        return (self._varying[status] & ad.attributes.keys()).difference(_PLACING, significant)


def _is_plain(text: bytes, ad: ClassAd) -> bool:
    """Whether the text is just this ad, and nothing that places it in the queue can read a hole."""
    placing = (_PLACING | _NUMBERS) & ad.attributes.keys()
    return (
        text.count(b"\n") == len(ad) + 1
        and text.endswith(b"\n\n")
        and all(ad.attributes[name].literal() is not None for name in placing)
    )


def _whole_ads(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a text in pieces that end after a blank line."""
    rest = b""
    for block in blocks:
        if (end := block.rfind(b"\n\n") + 2) > 1:
            yield rest + memoryview(block)[:end]
            rest = block[end:]
        elif len(rest := rest + block) > _LONGEST_AD:
            raise ClassAdException("no blank line parts the ads")
    yield rest


def _line(text: bytes, lead: bytes) -> bytes:
    start = text.find(lead) + 1
    return text[start : text.find(b"\n", start)]
