"""Getting a stop onto the leftovers that a schedd has without a match of ours.

Since HTCondor 25 a schedd turns a claim into a data slot to stage a job's common files. The shadow
then hands it the host again by *direct attach*, with an ad that comes straight from the startd. So
the stop for that must be in the startd's own ads, before the match goes out.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from negotiator.expr import ClassAd
from negotiator.htcondor.site import Site
from negotiator.htcondor.startd import Startd
from negotiator.htcondor.wire.errors import WireError
from negotiator.matchmaker.matching.common_files import uses_common_files
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.background import Background
from negotiator.pools.htcondor.offers import ClaimIds, ClaimOffer, SlotKey
from negotiator.pools.htcondor.startd_calls import MAX_STARTDS_AT_ONCE, RETRY_SECONDS, startd_of
from negotiator.pools.htcondor.stops import DIRECT_ATTACH_STOP

log = logging.getLogger(__name__)

#: How long the matches wait for the startds. A slower call may still be in time for the staging.
_WAIT_SECONDS = 2.0


class DirectAttachStops:
    """Gives each startd the stop when it is first offered to a submitter with common files."""

    def __init__(self) -> None:
        self._background = Background(MAX_STARTDS_AT_ONCE)
        #: By the startd's address, when it was last called.
        self._called: dict[str, float] = {}

    def place(
        self,
        site: Site,
        offers: Iterable[ClaimOffer],
        whole_ad: Callable[[Slot], ClassAd],
        ids: ClaimIds,
    ) -> None:
        """Tell the startds of these offers that need it, and wait a moment for their answers."""
        now, calls = time.monotonic(), []
        self._called = {at: when for at, when in self._called.items() if now - when < RETRY_SECONDS}
        for slot in _where_files_may_be_staged(offers):
            address = SlotKey.of(slot).address
            if address not in self._called and _needs_the_stop(whole_ad(slot)):
                self._called[address] = now
                calls.append(done := threading.Event())
                self._background.submit(partial(_tell, startd_of(site, [slot], ids), slot, done))
        for done in calls:
            done.wait(now + _WAIT_SECONDS - time.monotonic())


def _where_files_may_be_staged(offers: Iterable[ClaimOffer]) -> Iterator[Slot]:
    """A schedd picks the jobs for a slot itself, so any of the submitter's may be the one."""

    @cache
    def has_common_files(submitter: Submitter) -> bool:
        return any(uses_common_files(request.ad) for request in submitter.requests)

    for offer in offers:
        if offer.slot.partitionable and has_common_files(offer.matches[0].submitter):
            yield offer.slot


def _needs_the_stop(ad: ClassAd) -> bool:
    """A restriction that is there already is ours, or the site's own, which we must not hide."""
    return "hascommonfilestransfer" in ad and ad.attributes.keys().isdisjoint(
        DIRECT_ATTACH_STOP.attributes
    )


def _tell(startd: Startd, slot: Slot, done: threading.Event) -> None:
    try:
        startd.update_machine_ad(DIRECT_ATTACH_STOP)
    except WireError as error:
        log.warning(
            "cannot tell the startd of %s to refuse leftovers after common files are staged: %s."
            " Jobs there may pass a quota, unless CLAIM_PARTITIONABLE_LEFTOVERS is false",
            slot.name,
            error.cause,
        )
    finally:
        done.set()
