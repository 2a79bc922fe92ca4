"""Copying a job's files to its scratch folder and back, as HTCondor does, with the job's rights."""

import errno
import filecmp
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from negotiator.pools.local.runfiles import Hold, HoldCode, Launch, Transfer

#: In the scratch folder: the state of the inputs when they came.
_CATALOG = ".job.inputs"


def has_inputs(folder: Path) -> bool:
    """Return whether all of the inputs have been copied to a scratch folder."""
    return (folder / _CATALOG).exists()


def transfer_inputs(launch: Launch, transfer: Transfer) -> Hold | None:
    """Copy the inputs to the scratch folder. Return the hold for the first that fails."""
    folder, name = Path(launch.scratch), _CATALOG
    if has_inputs(folder):
        return None
    try:
        for name in transfer.inputs:
            listed = Path(launch.directory, name)
            for source, placed in _tree(listed, _placed(name, transfer), folder.parent):
                _copy(source, folder / placed)
        if transfer.executable:
            name = transfer.executable
            program = folder / PurePosixPath(name).name
            _copy(Path(launch.directory, name), program)
            program.chmod(0o755)
        (folder / _CATALOG).write_text(json.dumps(_catalog(folder, transfer)))
    except OSError as error:
        reason = f"Cannot transfer the input {name}: {error.strerror}"
        return Hold(reason, HoldCode.TRANSFER_INPUT_ERROR, error.errno or 0)
    return None


def transfer_outputs(launch: Launch, transfer: Transfer) -> Hold | None:
    """Copy back every output that can be. Return the hold for the first that cannot."""
    folder, hold = Path(launch.scratch), None
    sources: dict[Path, Path] = {}
    for name, top in _outputs(folder, transfer):
        # A remap may name an output as it is listed, too.
        remaps = transfer.remaps
        remaps = remaps | {str(top): remaps[name]} if name in remaps else remaps
        try:
            for source, placed in _tree(folder / name, top, folder / _CATALOG):
                _copy_back(source, Path(launch.directory, _remapped(placed, remaps)), sources)
        except OSError as error:
            reason = f"Cannot transfer the output {name}: {error.strerror}"
            hold = hold or Hold(reason, HoldCode.TRANSFER_OUTPUT_ERROR, error.errno or 0)
    return hold


def transfer_unfinished(launch: Launch, transfer: Transfer) -> Hold | None:
    """Do as `transfer_outputs` for a job that was stopped, and may not have made them all yet."""
    made = transfer.outputs and [
        name for name in transfer.outputs if os.path.lexists(Path(launch.scratch, name))
    ]
    return transfer_outputs(launch, transfer._replace(outputs=made))


def _outputs(folder: Path, transfer: Transfer) -> list[tuple[str, PurePosixPath]]:
    """Return the files and folders that come back, each with where it goes."""
    listed = [(name, _placed(name, transfer)) for name in transfer.outputs or ()]
    if transfer.outputs is not None and not transfer.keeps_all:
        return listed
    return listed + [(name, PurePosixPath(name)) for name in _unlisted(folder, transfer)]


def _unlisted(folder: Path, transfer: Transfer) -> Iterator[str]:
    """Yield the new files that are not listed as outputs. Without a list, changed ones too."""
    inputs = {}
    with suppress(OSError, ValueError):  # The job may have tidied it away.
        inputs = json.loads((folder / _CATALOG).read_text())
    ours = (_CATALOG, PurePosixPath(transfer.executable or "").name)
    listed = {Path(os.path.normpath(folder / name)) for name in transfer.outputs or ()}
    for name, state in sorted(_catalog(folder, transfer).items()):
        path = folder / name
        wanted = name not in inputs or (transfer.outputs is None and inputs[name] != state)
        if wanted and name not in ours and listed.isdisjoint((path, *path.parents)):
            yield name


def _catalog(folder: Path, transfer: Transfer) -> dict[str, list[int]]:
    """Return the size and the time of the last change of each file that could come back."""
    paths = folder.rglob("*") if transfer.keeps_all else folder.iterdir()
    states = {path: path.stat() for path in paths if os.path.isfile(path)}  # noqa: PTH113
    return {str(path.relative_to(folder)): [s.st_size, s.st_mtime_ns] for path, s in states.items()}


def _placed(name: str, transfer: Transfer) -> PurePosixPath:
    """Return where a listed file goes. A folder that ends in a slash stands for its content."""
    path = PurePosixPath(name)
    if transfer.preserve_paths and not path.is_absolute() and ".." not in path.parts:
        return path
    return PurePosixPath("" if name.endswith("/") or path.name == ".." else path.name)


def _remapped(placed: PurePosixPath, remaps: dict[str, str]) -> PurePosixPath:
    """Apply the remap of an output, or else that of the nearest folder that it is in."""
    for old in (placed, *placed.parents):
        if new := remaps.get(str(old)):
            return PurePosixPath(
                new, old.name if new.endswith("/") else "", placed.relative_to(old)
            )
    return placed


def _tree(top: Path, placed: PurePosixPath, skipped: Path) -> Iterator[tuple[Path, PurePosixPath]]:
    """Yield a file or folder and all in it, each with its place. Sockets and pipes are left out."""
    yield top, placed
    for path in sorted(top.iterdir()) if top.is_dir() else ():
        if path.is_symlink() and path.is_dir():
            raise OSError(errno.EISDIR, f"{path.name} is a link to a folder")
        if (path.is_file() or path.is_dir()) and not (skipped.exists() and path.samefile(skipped)):
            yield from _tree(path, placed / path.name, skipped)


def _copy_back(source: Path, target: Path, sources: dict[Path, Path]) -> None:
    """Copy an output, unless it would replace another of `sources`, or a protected file."""
    target, mode = Path(os.path.realpath(target)), None
    if target == Path(os.devnull):
        return
    if source.is_file() and sources.setdefault(target, source) != source:
        raise OSError(errno.EEXIST, f"another output also goes to {target}")
    if source.is_file() and target.exists():
        if not (target.is_file() and os.access(target, os.W_OK, effective_ids=True)):
            # Each job of a cluster may unpack the same read-only files.
            if filecmp.cmp(source, target, shallow=False):
                return
            raise OSError(errno.EACCES, f"{target} cannot be written over")
        mode = target.stat().st_mode
    _copy(source, target, mode)


def _copy(source: Path, target: Path, mode: int | None = None) -> None:
    """Make a folder, or replace a file whole or not at all, so that a full disk spoils nothing."""
    state = source.stat()
    if source.is_dir():
        target.mkdir(state.st_mode & 0o777 | 0o700, parents=True, exist_ok=True)
        return
    if not source.is_file():
        raise OSError(errno.EINVAL, "it is neither a file nor a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".negotiator-", dir=target.parent) as drafts:
        draft = Path(shutil.copy2(source, drafts))
        draft.chmod(mode or state.st_mode)
        draft.replace(target)
