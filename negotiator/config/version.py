"""Which release of HTCondor a pool runs. `if version` and the `htcondor` rules go by it."""

import re
from pathlib import Path
from typing import NamedTuple

_NUMBERS = re.compile(r"(?:\$CondorVersion: )?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?: .*)?")
_LIBRARY = "libcondor_utils_"


class Version(NamedTuple):
    """A release of HTCondor. It compares with a plain tuple, such as `(25, 10, 1)`."""

    major: int
    minor: int
    patch: int = 0

    @classmethod
    def parse(cls, text: str) -> "Version | None":
        """Read `23.9.6`, or an ad's `CondorVersion`. Return None for anything else."""
        found = _NUMBERS.fullmatch(text)
        return cls(*map(int, found.groups("0"))) if found else None

    def __str__(self) -> str:
        return ".".join(map(str, self))


#: The newest release whose language and templates we know.
NEWEST_KNOWN = Version(25, 14, 1)


def installed_version(release_dir: Path) -> Version | None:
    """Return the release under a `RELEASE_DIR`, by its library's name, so that nothing is run."""
    names = (library.stem for library in release_dir.glob(f"lib*/{_LIBRARY}*.so"))
    versions = (Version.parse(name.removeprefix(_LIBRARY).replace("_", ".")) for name in names)
    return max(filter(None, versions), default=None)
