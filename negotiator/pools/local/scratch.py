"""Making, measuring and removing a job's scratch folder, as the service's own user."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from negotiator.pools.local.runfiles import Hold, HoldCode, Launch
from negotiator.pools.local.transfer import has_inputs

#: The store is on the same disk. A job may not take the last of it: so many bytes, or a twentieth.
_RESERVED_BYTES = 256 * 2**20
#: A folder smaller than this part of the reserve is not to blame.
_BLAMELESS = 1 / 16


def create(launch: Launch) -> None:
    """Make an empty folder that only the job's user can enter, unless the job resumes in one."""
    folder = Path(launch.scratch)
    if folder.exists():
        if launch.transfer and launch.transfer.resumes and has_inputs(folder):
            return
        remove(folder)
    folder.mkdir(0o700)
    folder.chmod(0o700)
    if launch.uid != os.geteuid():
        os.chown(folder, launch.uid, launch.gid)


def remove(folder: Path) -> None:
    """Delete a folder, however deep, and whatever permissions its job left in it."""
    try:
        folder.rmdir()
    except OSError:
        # Root needs no permission, and its chmod could be led out of the folder by a link.
        unlock = 'chmod -R u+rwX "$0"; ' if os.geteuid() else ""
        with suppress(OSError):
            subprocess.run(["/bin/sh", "-c", f'{unlock}rm -rf --one-file-system "$0"', folder])


def overflow(folder: Path) -> Hold | None:
    """Return the hold for a job whose folder is filling the disk."""
    with suppress(OSError, ValueError, IndexError):
        total, _, free = shutil.disk_usage(folder)
        reserve = min(_RESERVED_BYTES, total / 20)
        if free < reserve:
            said = subprocess.run(["du", "-sxB1", folder], capture_output=True).stdout
            if (used := int(said.split()[0])) > max(free, _BLAMELESS * reserve):
                reason = f"Its scratch folder took {used >> 20} MiB, and the disk was nearly full"
                return Hold(reason, HoldCode.OUT_OF_RESOURCES)
    return None
