"""Reading jobs with templates gives what parsing every ad gives, whatever is then asked."""

import random
from functools import partial

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, forms
from negotiator.expr.forms import format_json, parse_ads, read_ads
from negotiator.model.ads import matching
from negotiator.model.autoclusters import Significance, job_id
from negotiator.model.slots import Slot
from negotiator.pools.saved.job_file import one_by_one, read_runs
from negotiator.pools.saved.queue import queue_of
from negotiator.pools.saved.runs import alike_in, selected
from tests.support.damage import damaged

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
    ("GlobalJobId", '"one#" + {proc}'),
    ("JobPrio", "1"),
    ("JobPrio", "Note"),
    ("JobStatus", "2"),
    ("Note", "{proc}"),
    ("Note", "1\nSize = 5"),
    ("Note", None),
    ("Note", '"/Expr({proc})/"'),
    ("Note", '"a\\"é{proc}"'),
    ("Note", "{{1, {proc}}}"),
    ("Note", "[Args = {proc}]"),
    ("Note", "-{proc}.5"),
    ("Owner", "7"),
    ("Rank", 'eval("Note")'),
    ("Target", "[Size = Note]"),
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
CONSTRAINTS = ["ProcId % 2 == 0", "Size == 1", 'eval("Ar" + "gs") != "3"', "TARGET.Size > 2"]


def text_of(cluster, proc, changed):
    lines = [f"{name} = {text}\n" for name, text in (USUAL | changed).items() if text]
    return "".join(lines).format(cluster=cluster, proc=proc) + "\n"


def drawn_file(draw, form):
    def changes():
        return dict(draw.sample(CHANGES, draw.randrange(3)))

    everywhere, jobs = changes(), []
    for _ in range(draw.randint(2, 6)):
        jobs += [(draw.randint(1, 2), everywhere | changes())] * draw.randint(1, 5)
    texts = [text_of(cluster, proc, each) for proc, (cluster, each) in enumerate(jobs)]
    cut = draw.choice([len(texts), draw.randrange(len(texts))])
    lists = ["".join(texts[:cut]), "".join(texts[cut:])]
    if form == "json":
        lists = [format_json(parse_ads(text)) for text in lists if text]
    return damaged("".join(lists), draw)


def jobs_in(queue):
    return {
        (schedd, cluster, proc): job
        for (schedd, cluster), jobs in queue.clusters.items()
        for proc, job in jobs.items()
    }


def queue_in(runs, path):
    queue = queue_of(runs, path, SIGNIFICANCE)
    jobs = {key: job and job._replace(id=None, ad=None) for key, job in jobs_in(queue).items()}
    return queue.ads, queue.warnings, jobs


def whole(ads):
    return [list(ad.attributes.items()) for ad in ads]


def ads_in(runs):
    return whole(ad for run in runs for ad in run.ads())


def answer(question):
    try:
        return question()
    except NegotiatorError as refusal:
        return str(refusal)


def check(path, constraint):
    """Return how many of the file's jobs were not parsed."""
    ads = answer(lambda: list(read_ads(path)))
    runs = answer(lambda: list(read_runs(path)))
    if isinstance(ads, str):
        assert runs == ads
        return 0
    assert ads_in(runs) == whole(ads)
    plain = answer(partial(queue_in, one_by_one(ads), path))
    assert answer(partial(queue_in, runs, path)) == plain
    assert ads_in(selected(runs, constraint, 0)) == whole(matching(ads, constraint, 0))
    sizes = [(proc, ad.number("size")) for ad, procs in alike_in(runs, ["Size"]) for proc in procs]
    assert sizes == [(job_id(ad).proc, ad.number("size")) for ad in ads]
    return len(ads) - len({run.template for run in runs})


@pytest.mark.parametrize("form", ["long", "json"])
def test_templates_change_nothing(form, tmp_path, monkeypatch):
    path, unparsed = tmp_path / "jobs.ads", 0
    for draw in map(random.Random, range(150)):
        monkeypatch.setattr(forms, "_CHUNK_LENGTH", draw.choice([300, 10**5]))
        path.write_text(drawn_file(draw, form))
        unparsed += check(path, draw.choice(CONSTRAINTS))
    assert unparsed > 200


@pytest.mark.parametrize("written", [str, lambda text: format_json(parse_ads(text))])
def test_like_jobs_are_not_parsed_even_when_their_clusters_alternate(written, tmp_path):
    path = tmp_path / "jobs.ads"
    texts = [text_of(n % 2 + 1, n, {"Size": str(n % 2)}) for n in range(100)]
    path.write_text(written("".join(texts)))
    jobs = jobs_in(queue_of(read_runs(path), path, SIGNIFICANCE))
    assert ({schedd for schedd, _, _ in jobs}, len(jobs)) == ({"one"}, 100)
    assert len({id(job.ad) for job in jobs.values()}) <= 5
