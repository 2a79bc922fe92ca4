"""Reading what a job's ad says about the files that it transfers."""

import re

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.submit.process import UNIVERSES

_LISTS = ("transferinput", "transferoutput", "transferoutputremaps")


def names_files(job: ClassAd) -> bool:
    """Return whether the job lists a file to transfer."""
    return any(map(job.string, _LISTS))


def transfers_files(job: ClassAd) -> bool:
    """Return whether the job runs on copies of its files, in a scratch folder.

    Under `IF_NEEDED`, which is the default, a job that lists files is written for either case, and
    only copies are safe from its tidying.
    """
    return always_transfers(job) or (_should_transfer(job) != "NO" and names_files(job))


def always_transfers(job: ClassAd) -> bool:
    """Return whether the job says that it has no use for a shared file system."""
    return _should_transfer(job) == "YES"


def copies_executable(job: ClassAd) -> bool:
    """Return whether the job's program is copied too. Otherwise it may need what lies beside it."""
    return always_transfers(job) and job.flag("transferexecutable", True)


def _should_transfer(job: ClassAd) -> str:
    vanilla = job.number("jobuniverse") in (None, UNIVERSES["vanilla"])
    return str(job.string("shouldtransferfiles", "IF_NEEDED").upper()) if vanilla else "NO"


def listed_files(job: ClassAd, attribute: str) -> list[str] | None:
    """Return the names in a list of files, or None if the job has no such list."""
    text = job.string(attribute)
    return None if text is None else list(filter(None, map(str.strip, text.split(","))))


def remaps(text: str) -> dict[str, str]:
    """Read `name = new name; ...`, in which a backslash makes `=` or `;` part of a name."""
    found = {}
    for entry in filter(str.strip, re.split(r"(?<!\\);", text)):
        names = [re.sub(r"\\([=;])", r"\1", it.strip()) for it in re.split(r"(?<!\\)=", entry)]
        if len(names) != 2 or not all(names):
            raise NegotiatorError(f"transfer_output_remaps: {entry.strip()} is not NAME = NEW_NAME")
        found[names[0]] = names[1]
    return found
