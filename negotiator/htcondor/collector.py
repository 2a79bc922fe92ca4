"""The pool's collectors: any one answers a query, and all receive our ads."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from negotiator.expr import ClassAd, ExprTree, quote
from negotiator.expr.attribute import Attribute
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import BadAdError, WireError
from negotiator.htcondor.wire.lines import END_OF_REPLY
from negotiator.htcondor.wire.packets import CHUNK_BYTES
from negotiator.htcondor.wire.values import MessageReader

if TYPE_CHECKING:
    from negotiator.lazy_ads.ads import LazyAds

MAX_REPLY_BYTES = 8 * 2**30
MAX_QUERY_SECONDS = 900
#: A collector allows a second for reading a query, and then scans all its ads for each.
MAX_NAMES_PER_QUERY = 25_000

_TYPES = {
    Code.QUERY_SLOTS: "Machine",
    Code.QUERY_PRIVATE_SLOTS: "Machine",
    Code.QUERY_SUBMITTERS: "Submitter",
    Code.QUERY_COLLECTORS: "Collector",
    Code.QUERY_SCHEDDS: "Scheduler",
    Code.QUERY_NEGOTIATORS: "Negotiator",
    Code.QUERY_ACCOUNTING: "Accounting",
    Code.WITHDRAW_NEGOTIATOR: "Negotiator",
    Code.WITHDRAW_ACCOUNTING: "Accounting",
}

Answer = TypeVar("Answer")
log = logging.getLogger(__name__)


def query_ad(command: Code, details: Mapping[str, object] = {}) -> ClassAd:
    """Return the ad that asks for all ads of a command's type, unless `details` say otherwise."""
    return ClassAd(
        {"MyType": "Query", "TargetType": _TYPES[command], "Requirements": True, **details}
    )


def withdrawal(command: Code, identity: Mapping[str, str]) -> tuple[Code, ClassAd]:
    """Return the update that removes the ad with the attributes of `identity`."""
    same = ExprTree(" && ".join(f"TARGET.{name} =?= MY.{name}" for name in identity))
    return command, query_ad(command, {"Requirements": same, **identity})


class Reply(NamedTuple):
    """The ads with which a collector answered one query."""

    ads: Sequence[ClassAd]
    #: If there is one, the ads have only the attributes that it has loaded.
    lazy_ads: "LazyAds | None" = None
    #: What could be read of the ads that are set aside.
    bad: Sequence[ClassAd] = ()


def _ads_in(reply: MessageReader, secrets: bool) -> Reply:
    ads, bad = [], []
    while reply.integer():
        try:
            ads.append(reply.ad(secrets=secrets))
        except BadAdError as error:
            log.warning("%s is set aside: %s", error.readable.string("name", "an ad"), error)
            bad.append(error.readable)
    return Reply(ads, None, bad)


def reply_in(
    data: bytes, *, secrets: bool = False, shared: dict[bytes, Attribute] | None = None
) -> Reply:
    """Return the ads in the bytes of a reply, leaving their lines unread if their form allows.

    `shared` is as in `LazyAds`.
    """
    from negotiator.htcondor.wire.scan import scan_reply
    from negotiator.lazy_ads.lines import Irregular

    try:
        lazy_ads, ads = scan_reply(data, secrets=secrets, shared=shared)
    except Irregular:
        chunks = iter(partial(BytesIO(data).read, CHUNK_BYTES), b"")
        return _ads_in(MessageReader(chunks, encrypted=True), secrets)
    return Reply(ads, lazy_ads)


def _one_of(names: Iterable[str]) -> str:
    """Return the constraint for these names, in any letter case, which need no escapes.

    A collector finds a name in a record at once, where `member()` would walk a list for each ad.
    """
    return "['" + "'=1;'".join(names) + "'=1][Name] =?= 1"


class Collector:
    """One collector, or a negotiator that is queried as one. Each call has its own connection."""

    def __init__(self, address: Address, client: DaemonClient, session: Session | None) -> None:
        self.address = address
        self._client = client
        self._session = session

    def query(self, command: Code, *, secrets: bool = False) -> Sequence[ClassAd]:
        """Return all ads of one kind. `secrets` needs NEGOTIATOR rights."""
        return self.read(command, secrets=secrets).ads

    def select(
        self, command: Code, constraint: str | None, projection: Sequence[str] | None
    ) -> Sequence[ClassAd]:
        """Return the ads that meet a constraint, with just some attributes and what those read."""
        names = ExprTree(quote(" ".join(projection))) if projection else None
        text = Attribute.of("Requirements", ExprTree(constraint)).text if constraint else None
        with self._replying(command, False, names, text) as reply:
            return _ads_in(reply, secrets=False).ads

    def read(self, command: Code, *, secrets: bool = False) -> Reply:
        """Return all ads of one kind, read whole, and what could be read of the bad ones."""
        with self._replying(command, secrets) as reply:
            return _ads_in(reply, secrets)

    def statistics(self, names: Iterable[str]) -> Sequence[ClassAd]:
        """Return some attributes of the collectors' ads. Its own has a count for each command."""
        details = {"STATISTICS_TO_PUBLISH": "DC:2", "Projection": " ".join(names)}
        with self._replying(Code.QUERY_COLLECTORS, False, details=details) as reply:
            return _ads_in(reply, secrets=False).ads

    def scan(self, command: Code) -> Reply:
        """Return all ads of one kind, leaving their lines unread if their form allows."""
        return reply_in(self.receive(command))

    def receive(
        self,
        command: Code,
        *,
        secrets: bool = False,
        projection: ExprTree | None = None,
        names: Collection[str] | None = None,
    ) -> bytes:
        """Return the bytes of a reply with all ads of one kind, or with those of some names."""

        def ask(constraint: str | None) -> bytes:
            with self._replying(command, secrets, projection, constraint) as reply:
                return reply.rest()

        if names is None:
            return ask(None)
        listed, step = sorted(names), MAX_NAMES_PER_QUERY
        replies = [ask(_one_of(listed[at : at + step])) for at in range(0, len(listed), step)]
        unended = [each.removesuffix(END_OF_REPLY) for each in replies[:-1]]
        return b"".join([*unended, *replies[-1:]]) or END_OF_REPLY

    @contextmanager
    def _replying(
        self,
        command: Code,
        secrets: bool,
        projection: ExprTree | None = None,
        constraint: str | None = None,
        details: Mapping[str, object] = {},
    ) -> Iterator[MessageReader]:
        """Send a query, and yield its reply. The `constraint` goes as it is, in the old syntax."""
        query = query_ad(command, details)
        query.update({"SendPrivateAttributes": True} if secrets else {})
        query.update({"Projection": projection} if projection else {})
        if constraint:
            query.attributes["requirements"] = Attribute("Requirements", constraint)
        with self._client.open(self.address, command, self._session) as channel:
            channel.allow(MAX_QUERY_SECONDS)
            channel.send(query)
            yield channel.receive(MAX_REPLY_BYTES)

    def update(self, updates: Sequence[tuple[Code, ClassAd]]) -> None:
        """Send ads, or withdrawals of ads, each with its command, on one connection."""
        (command, ad), *others = updates
        with self._client.open(self.address, command, self._session) as channel:
            channel.queue(ad)
            for other in others:
                channel.queue(*other)
            channel.flush()


class Collectors:
    """All of a pool's collectors, in the order in which they are asked."""

    def __init__(
        self, addresses: Iterable[Address], client: DaemonClient, session: Session | None = None
    ) -> None:
        self._collectors = [Collector(address, client, session) for address in addresses]

    def ask(self, question: Callable[[Collector], Answer]) -> Answer:
        """Put `question` to one collector after another, starting with the last that answered."""
        failures = []
        for collector in self._collectors:
            try:
                answer = question(collector)
            except WireError as error:
                failures.append(f"collector {collector.address.endpoint}: {error}")
                continue
            for failure in failures:
                log.warning("%s; asked %s instead", failure, collector.address.endpoint)
            self._collectors = sorted(self._collectors, key=lambda other: other is not collector)
            return answer
        raise WireError("; ".join(failures))

    def query(self, command: Code) -> Sequence[ClassAd]:
        """Return all ads of one kind, from the first collector that answers."""
        return self.ask(lambda collector: collector.query(command))

    def publish(self, updates: Sequence[tuple[Code, ClassAd]]) -> None:
        """Send updates to all collectors at once. One that fails is logged, and passed over."""

        def send(collector: Collector) -> None:
            try:
                collector.update(updates)
            except WireError as error:
                log.warning("collector %s missed an update: %s", collector.address.endpoint, error)

        with ThreadPoolExecutor(len(self._collectors)) as threads:
            list(threads.map(send, self._collectors))
