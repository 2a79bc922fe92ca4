"""What can go wrong between us and a peer."""

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd


class WireError(NegotiatorError):
    """A peer was unreachable, too slow, refused us or broke the protocol.

    The text never quotes what was received, which may hold a secret.
    """


class BadAdError(WireError):
    """An ad has a line that cannot be used. It was read to its end, so the next one can be."""

    def __init__(self, cause: str, readable: ClassAd) -> None:
        super().__init__(cause)
        #: Its other lines.
        self.readable = readable


class HungUpError(WireError):
    """The peer closed the connection, which is also how a daemon refuses a command."""
