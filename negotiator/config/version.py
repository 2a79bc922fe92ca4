"""Which release of HTCondor a pool runs. `if version` and the `htcondor` rules go by it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from negotiator.config.macros import Macros
from negotiator.expr import ClassAd
from negotiator.policy.version import Version

_LIBRARY = "libcondor_utils_"
#: The newest release whose language and templates we know.
NEWEST_KNOWN = Version(25, 14, 1)
#: Since then, `+=` appends. Before, it assigns.
APPENDS = Version(25, 11)


def reading_version(macros: Macros) -> Version:
    """Return the release that the files are read as. No line of theirs can change it."""
    return Version.parse(macros.defaults.get("condor_version") or "") or NEWEST_KNOWN


def takes_root_for_condor(version: Version) -> bool:
    """Return whether a release has FS_ROOT_TO_CONDOR, which came to several series at once."""
    patch = {(24, 0): 21, (24, 12): 21, (25, 0): 11}.get((version.major, version.minor))
    return version >= (25, 11) if patch is None else version.patch >= patch


def installed_version(release_dir: Path) -> Version | None:
    """Return the release under a `RELEASE_DIR`, by its library's name, so that nothing is run."""
    names = (library.stem for library in release_dir.glob(f"lib*/{_LIBRARY}*.so"))
    versions = (Version.parse(name.removeprefix(_LIBRARY).replace("_", ".")) for name in names)
    return max(filter(None, versions), default=None)


def negotiators_version(ad: ClassAd) -> Version | None:
    """Return the release whose decisions a negotiator makes, going by its ad.

    The `CondorVersion` of our own daemon tells only which protocol it speaks.
    """
    name = "negotiatorpoolversion" if "negotiatorrules" in ad else "condorversion"
    return Version.parse(ad.string(name, ""))


def usual_version(ads: Iterable[ClassAd]) -> Version | None:
    """Return the release that most of these daemons run, and of equally common ones the newest."""
    counts = Counter(filter(None, (Version.parse(ad.string("condorversion", "")) for ad in ads)))
    return max(counts, key=lambda version: (counts[version], version), default=None)
