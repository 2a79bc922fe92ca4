"""The signal that a job asks for some seconds before its time limit."""

import signal
from typing import NamedTuple, Self

from negotiator.expr import ClassAd

_ATTRIBUTES = ("WarningSignal", "WarningSeconds", "WarningTarget")


class TimeWarning(NamedTuple):
    """A signal, how long before the limit it comes, and which processes get it."""

    signal: int
    seconds: int
    #: `shell` for the first process, `steps` for those that `srun` started, or `all`.
    target: str

    def attributes(self) -> dict[str, int | str]:
        """Return the attributes from which `of` reads it back."""
        return dict(zip(_ATTRIBUTES, (self.signal, self.seconds, self.target), strict=True))

    @classmethod
    def of(cls, job: ClassAd) -> Self | None:
        """Return the warning that a job asks for, if any."""
        number, seconds = (job.number(name, 0) for name in _ATTRIBUTES[:2])
        if number not in signal.valid_signals():
            return None
        return cls(int(number), int(seconds), job.string(_ATTRIBUTES[2], "all"))
