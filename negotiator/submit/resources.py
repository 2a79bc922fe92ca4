"""A job's `-n`, `-R`, `-l` and queue, as attributes of its ad."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.model import attributes as attr
from negotiator.model.layouts import UNUSED, Layout, Part, layouts_of, write_layouts
from negotiator.policy.site import Queue, ResourceNames
from negotiator.resreq import Written, request_names
from negotiator.submit.site import Site

if TYPE_CHECKING:
    from negotiator.resreq.request import OwnRequest

_REQUEST = "request"


class ResourceOptions(NamedTuple):
    """A job's `-n`, its `-R` strings, its `-l` lists, its queue, and whether it shares hosts."""

    slots: int | None = None
    lsf: tuple[Written, ...] = ()
    pbs: tuple[Written, ...] = ()
    queue: str | None = None
    exclusive: bool = False
    #: Whether its parts all go on one host, where the request allows that.
    on_one_host: bool = False


class _Additions(NamedTuple):
    """What a request adds to a job's ad, its requirements and its concurrency limits."""

    #: Set unless the job has them.
    attributes: Mapping[str, Attribute]
    requirements: str = "true"
    concurrency_limits: str = ""


def apply_resources(job: ClassAd, options: ResourceOptions, site: Site) -> ClassAd:
    """Return the job with what the options and its queue ask for.

    The job's `Request<resource>` attributes are taken for the user's own, so defaults come later.
    """
    queue = queue_named(options.queue or job.string(attr.QUEUE), site)
    own_request = options.slots or options.lsf or options.pbs or options.exclusive
    asks = own_request or (queue and (queue.features or queue.resreq))
    if layouts_of(job) and asks:
        raise NegotiatorError("a job that sets Layouts itself cannot take a request or a queue's")
    if not asks:
        return job.overlay({attr.spelling(attr.QUEUE): queue.name}) if queue else job
    from negotiator.resreq.request import OwnRequest
    from negotiator.resreq.terms import all_of

    asked = OwnRequest(
        options.slots,
        options.lsf,
        options.pbs,
        _own_amounts(job),
        options.exclusive,
        options.on_one_host,
    )
    additions = _additions(asked, queue, site.resource_names)
    result = ClassAd.wrap({**additions.attributes, **job.attributes})
    if queue:
        result[attr.spelling(attr.QUEUE)] = queue.name
    if additions.requirements != "true":
        own = job.attributes.get("requirements")
        text = all_of([f"({own.text})" if own else "true", additions.requirements])
        result.attributes["requirements"] = Attribute("Requirements", text)
    if additions.concurrency_limits:
        result["ConcurrencyLimits"] = _joined_limits(job, additions.concurrency_limits)
    return result


def queue_named(name: str | None, site: Site) -> Queue | None:
    """Return the declared queue of that name, or without a name the default one."""
    if name is None:
        return site.default_queue
    queues = {queue.name: queue for queue in site.queues}
    if name not in queues:
        hint = did_you_mean(name, queues) if queues else ": this pool declares no queues"
        raise NegotiatorError(f"there is no queue {name}{hint}")
    return queues[name]


def needs_several_hosts(job: ClassAd) -> str | None:
    """Return what to tell a job that no single host could run, in a pool that gives it just one."""
    if (hosts := min((layout.fewest_hosts for layout in layouts_of(job)), default=1)) == 1:
        return None
    return (
        f"the job asks for {hosts:,} nodes, and in this pool a job has one; "
        "ask for its cores on one node, as with -l nodes=1:ppn=N or -R 'span[hosts=1]'"
    )


def _own_amounts(job: ClassAd) -> tuple[tuple[str, float], ...]:
    return tuple(
        (name.removeprefix(_REQUEST), amount)
        for name in job.attributes
        if name.startswith(_REQUEST)
        and (amount := job.number(name)) is not None
        and 0 <= amount < math.inf
    )


def _joined_limits(job: ClassAd, added: str) -> str:
    if "concurrencylimits" not in job.attributes:
        return added
    if (own := job.string("concurrencylimits")) is None:
        raise NegotiatorError(
            "an expression for concurrency limits cannot be joined with a request"
        )
    return f"{own},{added}" if own else added


@lru_cache(maxsize=256)
def _additions(asked: "OwnRequest", queue: Queue | None, names: ResourceNames) -> _Additions:
    from negotiator.resreq.request import QueueDefaults, translate

    defaults = QueueDefaults()
    if queue:
        defaults = QueueDefaults(Written(queue.resreq, f"queue {queue.name}"), queue.features)
    layouts, walltime = translate(asked, defaults, request_names(names))
    first = layouts[0]
    values: dict[str, object] = {f"Request{name}": least for name, least in first.least().items()}
    values["ResourceRequest"] = " or ".join(map(_in_words, layouts))
    if walltime:
        values[attr.spelling(attr.TIME_LIMIT)] = walltime
    attributes = {name.lower(): Attribute.of(name, value) for name, value in values.items()}
    if len(layouts) > 1 or not _is_ordinary(first):
        return _Additions(attributes | {attr.LAYOUTS: write_layouts(layouts)})
    part = first.parts[0]
    shared = [*first.shared.items(), *part.shared_per_host.items()]
    limits = ",".join(f"{name}:{amount}" for name, amount in shared)
    return _Additions(attributes, part.requirements, limits)


def _is_ordinary(layout: Layout) -> bool:
    """Whether `Requirements` and `Request<resource>` can say it all.

    `Rank` cannot stand for `order[]`, because the pool's own ranking comes before it.
    """
    part = layout.parts[0]
    single = len(layout.parts) == 1 and part.count == 1
    return single and not (layout.exclusive or part.order or f"MY.{UNUSED}" in part.requirements)


def _in_words(layout: Layout) -> str:
    """Describe a layout with what each amount counts for, which users often mistake."""
    text = " + ".join(map(_part_in_words, layout.parts))
    return f"{text}; {_listed(layout.shared)} for the job" if layout.shared else text


def _part_in_words(part: Part) -> str:
    per_host = {**part.per_host, **part.shared_per_host}
    text = f"{part.count} x ({_listed(part.each)})"
    if part.apart is not None and part.count > 1:
        text += " on separate hosts"
    return f"{text} with {_listed(per_host)} per host" if per_host else text


def _listed(amounts: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={amount}" for name, amount in amounts.items())
