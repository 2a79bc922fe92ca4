"""Which files a saved pool consists of."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from negotiator.errors import Location, NegotiatorError

#: The submitter ads that a real cycle saw. With them, a saved pool is given to a cycle as that was.
ADVERTISED = "advertised.ads"
_USUAL_NAMES = {
    "slots": ("slots.ads",),
    "jobs": ("jobs.ads",),
    "accounting": ("accounting.ads", "userprio.ads"),
    "config": ("pool.yaml", "condor_config"),
}


@dataclass(frozen=True, slots=True)
class PoolFiles:
    """The paths of a saved pool's files, with None for one that it lacks."""

    folder: Path | None
    slots: Path | None
    jobs: Path | None
    accounting: Path | None
    config: Path | None

    @classmethod
    def find(cls, folder: Path | None, **named: Path | None) -> Self:
        """Take the files that are `named`, and look in `folder` for the others."""
        if folder is not None and not folder.is_dir():
            cause = "this is not a folder" if folder.exists() else "there is no such folder"
            raise NegotiatorError(
                f"{cause}; a saved pool is a folder with slots.ads and jobs.ads",
                Location(str(folder)),
            )
        files = {}
        for kind, names in _USUAL_NAMES.items():
            usual = (folder / name for name in names) if folder else ()
            files[kind] = named.get(kind) or next(filter(Path.exists, usual), None)
        return cls(folder, **files)

    @property
    def negotiator(self) -> Path | None:
        """The file with the negotiator's ad, which a folder may have."""
        path = self.folder and self.folder / "negotiator.ads"
        return path if path and path.exists() else None

    @property
    def advertised(self) -> Path | None:
        """The file with the submitter ads of a cycle that `shadow` has saved."""
        path = self.folder and self.folder / ADVERTISED
        return path if path and path.exists() else None

    def missing(self, kind: str, command: str) -> NegotiatorError:
        """Return the error for a file that is needed, with the command that saves it."""
        return NegotiatorError(
            f"there is no {_USUAL_NAMES[kind][0]}; save it with `{command}`, "
            f"or name another file with --{kind}",
            Location(str(self.folder)) if self.folder else None,
        )
