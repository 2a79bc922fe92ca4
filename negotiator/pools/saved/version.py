"""Which release of HTCondor a saved pool ran, where its configuration does not say."""

from contextlib import suppress
from itertools import islice

from negotiator.config.version import negotiators_version, usual_version
from negotiator.errors import NegotiatorError
from negotiator.expr.forms import read_ads
from negotiator.policy.version import Version
from negotiator.pools.saved.files import PoolFiles

#: The configuration is often wanted without the slots, so only this many are read for it.
_SLOTS_ASKED = 50


def saved_version(files: PoolFiles) -> Version | None:
    """Return the release of the saved negotiator, or else the usual one of the first slots."""
    negotiators = read_ads(files.negotiator) if files.negotiator else ()
    if version := next(filter(None, map(negotiators_version, negotiators)), None):
        return version
    if files.slots and files.slots.is_file():  # A pipe can be read only once.
        with suppress(NegotiatorError):  # Whoever reads the slots is told what is wrong.
            return usual_version(islice(read_ads(files.slots), _SLOTS_ASKED))
    return None
