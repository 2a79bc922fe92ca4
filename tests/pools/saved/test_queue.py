"""Reading jobs with templates gives what parsing every ad gives."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.forms import read_ads
from negotiator.model.autoclusters import Significance
from negotiator.model.slots import Slot
from negotiator.pools.saved.queue import queue_of, read_queue

SIGNIFICANCE = Significance([Slot.of(ClassAd("[Requirements = TARGET.Size < 2]"))], [])
USUAL = {
    "AccountingGroup": '"a.ann"',
    "Args": '"{proc}"',
    "ClusterId": "{cluster}",
    "GlobalJobId": '"one#{cluster}.{proc}#7"',
    "JobPrio": "0",
    "JobStatus": "1",
    "Note": "0",
    "ProcId": "{proc}",
    "Rank": "0",
    "Size": "1",
}
CHANGES = [
    ("AccountingGroup", '"a.ben"'),
    ("AccountingGroup", "Args"),
    ("ClusterId", "Note + 1"),
    ("GlobalJobId", '"two#{cluster}.{proc}#7"'),
    ("GlobalJobId", None),
    ("JobPrio", "1"),
    ("JobPrio", "Note"),
    ("JobStatus", "2"),
    ("Note", "{proc}"),
    ("Note", "1\nSize = 5"),
    ("Note", None),
    ("ProcId", "{proc} "),
    ("ProcId", "0{proc}"),
    ("ProcId", "{proc} + 100"),
    ("Rank", "Note"),
    ("Rank", "ProcId"),
    ("Rank", "ClusterId"),
    ("Size", "1.0"),
    ("Size", "{proc}"),
    ("Size", "Note"),
    ("Rank", "1 +"),
    ("Size", "1\n# a remark"),
    ("Size", "1\n\n-- Schedd: two"),
]
changes = st.lists(st.sampled_from(CHANGES), max_size=2).map(dict)


def text_of(cluster, proc, changed):
    lines = [f"{name} = {text}\n" for name, text in (USUAL | changed).items() if text]
    return "".join(lines).format(cluster=cluster, proc=proc) + "\n"


def jobs_in(queue):
    return {
        (schedd, cluster, proc): job
        for (schedd, cluster), jobs in queue.clusters.items()
        for proc, job in jobs.items()
    }


def summary(read, *arguments):
    try:
        queue = read(*arguments)
    except NegotiatorError as refusal:
        return str(refusal)
    jobs = jobs_in(queue)
    return queue.ads, {key: job and job._replace(id=None, ad=None) for key, job in jobs.items()}


@settings(max_examples=100)
@given(
    changes,
    st.lists(st.tuples(st.integers(1, 2), st.integers(1, 4), changes), min_size=2, max_size=8),
    st.sampled_from([0, 1, 2]),
)
def test_templates_change_nothing(everywhere, runs, cut):
    jobs = [(cluster, everywhere | changed) for cluster, n, changed in runs for _ in range(n)]
    text = "".join(text_of(cluster, proc, each) for proc, (cluster, each) in enumerate(jobs))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "jobs.ads")
        path.write_text(text[: len(text) - cut])
        plain = summary(queue_of, read_ads(path), path, SIGNIFICANCE)
        assert summary(read_queue, path, SIGNIFICANCE) == plain


def test_like_jobs_are_not_parsed_even_when_their_clusters_alternate(tmp_path):
    path = tmp_path / "jobs.ads"
    path.write_text("".join(text_of(n % 2 + 1, n, {"Size": str(n % 2)}) for n in range(100)))
    jobs = jobs_in(read_queue(path, SIGNIFICANCE))
    assert {schedd for schedd, _, _ in jobs} == {"one"}
    assert (len(jobs), len({id(job.ad) for job in jobs.values()})) == (100, 4)
