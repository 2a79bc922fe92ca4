"""The sections of `pool.yaml` that are not knobs, as plain data that knows where it was written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from negotiator.errors import Location, NegotiatorError, did_you_mean

#: A key of a mapping or an index of a list.
Step = str | int


@dataclass(frozen=True, slots=True)
class Declarations:
    """The sections of `pool.yaml` that are not knobs, and a way to find an entry in the file."""

    #: Of the shape that `pool_schema` checks, with sizes in MiB, and fit for JSON.
    sections: dict[str, Any]
    locate: Callable[[Sequence[Step]], Location | None] = lambda path: None

    def location(self, *path: Step) -> Location | None:
        """Return where the entry at this path was written, if it came from a file."""
        return self.locate(path)

    def error(self, path: Sequence[Step], cause: str) -> NegotiatorError:
        """Return an error that names the keys of `path` and points at its entry."""
        keys = ".".join(step for step in path if isinstance(step, str))
        return NegotiatorError(f"{keys}: {cause}" if keys else cause, self.locate(path))

    def unknown(
        self, path: Sequence[Step], cause: str, name: str, known: Iterable[str]
    ) -> NegotiatorError:
        """Return an error about an unknown name, with the nearest known one as a hint."""
        return self.error(path, cause + did_you_mean(name, known))


NO_DECLARATIONS = Declarations({})
