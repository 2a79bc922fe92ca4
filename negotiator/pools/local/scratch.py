"""A job's scratch folder, and the files that are copied to it and back, as HTCondor does.

`create` and `remove` are for the service's own user. The rest is called with the job's rights.
"""

import errno
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from negotiator.pools.local.runfiles import Hold, HoldCode, Launch, Transfer

#: In the folder: a script that was kept in the job, and the state of the inputs when they came.
SCRIPT = ".job.script"
_CATALOG = ".job.inputs"


def create(launch: Launch) -> None:
    """Make an empty folder that only the job's user can enter, unless the job resumes in one."""
    folder = Path(launch.scratch)
    if folder.exists():
        if launch.transfer and launch.transfer.resumes and (folder / _CATALOG).exists():
            return
        remove(folder)
    folder.mkdir(0o700)
    folder.chmod(0o700)
    if launch.script is not None:
        (folder / SCRIPT).write_bytes(os.fsencode(launch.script))
    if launch.uid != os.geteuid():
        for path in (*folder.iterdir(), folder):
            os.chown(path, launch.uid, launch.gid)


def remove(folder: Path) -> None:
    """Delete a folder, however deep, and whatever permissions its job left in it."""
    with suppress(OSError):
        (folder / SCRIPT).unlink()
    try:
        folder.rmdir()
    except OSError:
        # Root needs no permission, and its chmod could be led out of the folder by a link.
        unlock = 'chmod -R u+rwX "$0"; ' if os.geteuid() else ""
        with suppress(OSError):
            subprocess.run(["/bin/sh", "-c", f'{unlock}rm -rf --one-file-system "$0"', folder])


def transfer_inputs(launch: Launch, transfer: Transfer) -> Hold | None:
    """Copy the inputs to the scratch folder. Return the hold for the first that fails."""
    folder = Path(launch.scratch)
    if (folder / _CATALOG).exists():
        return None
    name = _CATALOG
    try:
        for name in transfer.inputs:
            _copy(Path(launch.directory, name), folder / _placed(name, transfer), folder.parent)
        if transfer.executable:
            name = transfer.executable
            program = folder / PurePosixPath(name).name
            _copy(Path(launch.directory, name), program, folder.parent)
            program.chmod(0o755)
        (folder / _CATALOG).write_text(json.dumps(_catalog(folder)))
    except OSError as error:
        reason = f"Cannot transfer the input {name}: {error.strerror}"
        return Hold(reason, HoldCode.TRANSFER_INPUT_ERROR, error.errno or 0)
    return None


def transfer_outputs(launch: Launch, transfer: Transfer) -> Hold | None:
    """Copy back every output that can be. Return the hold for the first that cannot."""
    folder, hold = Path(launch.scratch), None
    for name in _new_files(folder, transfer) if transfer.outputs is None else transfer.outputs:
        placed = _placed(name, transfer)
        remapped = transfer.remaps.get(placed) or transfer.remaps.get(name) or placed
        try:
            _copy(folder / name, Path(launch.directory, remapped), None)
        except OSError as error:
            reason = f"Cannot transfer the output {name}: {error.strerror}"
            hold = hold or Hold(reason, HoldCode.TRANSFER_OUTPUT_ERROR, error.errno or 0)
    return hold


def _placed(name: str, transfer: Transfer) -> str:
    """Return where a listed file goes. A folder that ends in a slash stands for its content."""
    path = PurePosixPath(name)
    if transfer.preserve_paths and not path.is_absolute() and ".." not in path.parts:
        return str(path)
    return "." if name.endswith("/") or path.name in ("", "..") else path.name


def _catalog(folder: Path) -> dict[str, list[int]]:
    """Return the size and the time of the last change of each file at the top of the folder."""
    states = {path.name: path.stat() for path in folder.iterdir() if os.path.isfile(path)}  # noqa: PTH113
    return {name: [state.st_size, state.st_mtime_ns] for name, state in states.items()}


def _new_files(folder: Path, transfer: Transfer) -> Iterator[str]:
    inputs = {}
    with suppress(OSError, ValueError):  # The job may have tidied it away.
        inputs = json.loads((folder / _CATALOG).read_text())
    ours = (_CATALOG, PurePosixPath(transfer.executable or "").name)
    for name, state in sorted(_catalog(folder).items()):
        if name not in ours and inputs.get(name) != state:
            yield name


def _copy(source: Path, target: Path, skipped: Path | None) -> None:
    """Copy a file, or the content of a folder. Sockets and pipes inside one are passed over."""
    if not source.is_dir():
        _copy_file(source, target)
        return
    target.mkdir(source.stat().st_mode & 0o777 | 0o700, parents=True, exist_ok=True)
    for path in sorted(source.iterdir()):
        if path.is_symlink() and path.is_dir():
            raise OSError(errno.EISDIR, f"{path.name} is a link to a folder")
        if path.is_file() or (path.is_dir() and not (skipped and path.samefile(skipped))):
            _copy(path, target / path.name, skipped)


def _copy_file(source: Path, target: Path) -> None:
    """Replace the target whole or not at all, so that a full disk spoils no earlier result."""
    source.stat()
    if not source.is_file():
        raise OSError(errno.EINVAL, "it is neither a file nor a folder")
    target = Path(os.path.realpath(target))
    if target == Path(os.devnull):
        return
    if target.exists() and not (
        target.is_file() and os.access(target, os.W_OK, effective_ids=True)
    ):
        raise OSError(errno.EACCES, f"{target} cannot be written over")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".negotiator-", dir=target.parent) as drafts:
        Path(shutil.copy2(source, drafts)).replace(target)
