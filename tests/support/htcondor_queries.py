"""How HTCondor's daemons answer a query: its constraint, its projection, and groups of jobs."""

from collections import defaultdict
from itertools import islice

from negotiator.expr import ClassAd
from negotiator.model.ads import matching


def selected(ads, query):
    return matching(list(ads), query.attributes["requirements"].text, 0)


def projected(ad, query):
    """Keep the names that the query lists for this ad, and all that they refer to."""
    listed = query.lookup("Projection").eval(query, ad) if "Projection" in query else ""
    names = [name for name in listed.lower().split() if name in ad]
    for name in names:
        names += {each.lower() for each in ad.internalRefs(ad.lookup(name))}.difference(names)
    kept = {name: ad.attributes[name] for name in names if name in ad}
    return ClassAd.wrap(kept) if listed else ad


def answer_job_query(query, jobs):
    jobs = selected(jobs, query)
    if query.flag("ProjectionIsGroupBy"):
        ads = selected(_groups(jobs, query), query)
    else:
        ads = (projected(job, query) for job in jobs)
    return [*islice(ads, query.number("LimitResults")), ClassAd({"Owner": 0, "ErrorCode": 0})]


def _groups(jobs, query):
    groups = defaultdict(list)
    for job in jobs:
        texts = [(name, each.text) for name, each in projected(job, query).attributes.items()]
        groups[frozenset(texts)].append(job)
    for number, alike in enumerate(groups.values()):
        ids = " ".join(f"{job['ClusterId']}.{job['ProcId']}" for job in alike)
        yield projected(alike[0], query).overlay(
            {"Id": number, "JobIds": ids, "JobCount": len(alike)}
        )
