"""What passes over the control socket: a line of JSON each way.

    request   {"call": NAME, "arguments": {...}}
    reply     {"result": ...}  or  {"error": MESSAGE}

An ad is an object of expressions' texts. Jobs travel as they are kept: each cluster's ad once,
then for each run of alike jobs what they add to it, and their numbers.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from negotiator.expr import ClassAd
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.local.jobs import EXTENTS, Job, QueuedCluster, alike
from negotiator.submit.arguments import SCRIPT
from negotiator.submit.submission import Texts

MAX_REQUEST_BYTES = 128 * 2**20
#: Only a job's owner and the administrators see these.
_PRIVATE = ("environment", "env", SCRIPT.lower(), EXTENTS.lower())
#: And arguments that may be code: one of several words or lines, or after `-c` or `-e`.
_INLINE_SCRIPT = re.compile(r"""'|^eval\(|[" ]-[a-z]*[ce]""")


def encode(message: object) -> bytes:
    """Return a request or a reply as one line of JSON."""
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def texts_of(ad: ClassAd) -> Texts:
    """Return an ad as it travels: the text of each expression, by name."""
    return {attribute.name: attribute.text for attribute in ad.attributes.values()}


def pack_jobs(
    jobs: Iterable[Job],
    may_see_all: Callable[[QueuedCluster], bool],
    names: Collection[str] | None = None,
) -> dict[str, Any]:
    """Return jobs as they travel, less what the caller may not see.

    With `names`, in lower case, no other attribute is sent.
    """

    def shown(texts: Texts, cluster: QueuedCluster) -> Texts:
        whole = may_see_all(cluster)
        if names is None and whole:
            return texts
        return {
            name: text
            for name, text in texts.items()
            if (names is None or name.lower() in names) and (whole or not _is_private(name, text))
        }

    clusters: dict[int, list[Any]] = {}
    batches = []
    for group in alike(jobs, names):
        _, status, own, cluster, _ = group[0]
        if cluster.id not in clusters:
            clusters[cluster.id] = [
                cluster.id,
                cluster.uid,
                cluster.gid,
                shown(cluster.texts, cluster),
            ]
        batches.append([cluster.id, status, shown(own, cluster), [job.id.proc for job in group]])
    return {"clusters": list(clusters.values()), "batches": batches}


def _is_private(name: str, text: str) -> bool:
    key = name.lower()
    return key in _PRIVATE or (key in ("args", "arguments") and bool(_INLINE_SCRIPT.search(text)))


def unpack_batches(packed: dict[str, Any]) -> Iterator[tuple[Job, list[int]]]:
    """Yield the first job of each run of alike ones, with the numbers of them all."""
    clusters = {fields[0]: QueuedCluster(*fields) for fields in packed["clusters"]}
    for cluster, status, own, procs in packed["batches"]:
        yield Job(JobId(cluster, procs[0]), JobStatus(status), own, clusters[cluster]), procs


def unpack_jobs(packed: dict[str, Any]) -> Iterator[Job]:
    """Yield each of the jobs that `pack_jobs` packed."""
    for (first, status, own, cluster, _), procs in unpack_batches(packed):
        for proc in procs:
            yield Job(JobId(first.cluster, proc), status, own, cluster)
