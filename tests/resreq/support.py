"""A small pool's declarations, and requests put to it."""

from negotiator.expr import ClassAd
from negotiator.policy.policy import Policy
from negotiator.policy.site import Queue, ResourceNames
from negotiator.resreq import Written
from negotiator.submit.resources import ResourceOptions, apply_resources
from negotiator.submit.site import Site

POLICY = Policy(
    resource_names=ResourceNames(
        features=["bigmem", "dualcore", "singlecore", "bench"],
        attributes={"model": "x5", "rack": 3},
        consumables=["fpga"],
        shared=["matlab", "v1", "v2"],
        hosts=frozenset(["h1", "node-12"]),
    ),
    queues=(
        Queue("normal", default=True),
        Queue("bench", features=("bench",), resreq="select[maxmem>4GB]"),
        Queue("tiled", resreq="rusage[mem=200:matlab=1] span[ptile=2] order[ut] same[model]"),
        Queue("mpi", resreq="1*{select[bigmem]} + 2*{}"),
    ),
)


def job(*strings, n=None, pbs=(), queue=None, **attributes):
    lists = [pbs] if isinstance(pbs, str) else pbs
    options = ResourceOptions(
        n, tuple(map(Written, strings)), tuple(Written(text, "-l") for text in lists), queue
    )
    return apply_resources(ClassAd(attributes), options, Site.of(POLICY))
