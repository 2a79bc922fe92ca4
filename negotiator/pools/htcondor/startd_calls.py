"""What all the daemon's calls to startds have in common."""

from collections.abc import Sequence

from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.startd import Startd
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.offers import ClaimIds, SlotKey

MAX_STARTDS_AT_ONCE = 128
#: How long a startd that cannot be reached is left alone.
RETRY_SECONDS = 300


def startd_of(site: Site, slots: Sequence[Slot], ids: ClaimIds) -> Startd:
    """Return the startd of these slots, called by a claim id's session or else by our family's."""
    known = (each for slot in slots for each in ids.get(SlotKey.of(slot), ()))
    claim_id = next(known, None) if site.client.security.match_sessions else None
    session = Session.parse(claim_id) if claim_id else site.client.family
    return Startd(SlotKey.of(slots[0]).address, site.client, session)
