"""The options that name the pool of a report: a saved one, HTCondor's, or the running one."""

from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

import click

from negotiator.cli.options import with_options
from negotiator.cli.output import warn
from negotiator.cli.process import keep_until_exit, spare_numpy_threads
from negotiator.pools.source import Source
from negotiator.service.local.home import htcondor_pool

PATH = click.Path(path_type=Path)
_FILES = ("slots", "jobs", "accounting")
_FEW_SLOTS_BYTES = 2**23

_HTCONDOR_OPTIONS = (
    click.option("--pool", metavar="HOST[:PORT]", help="Ask an HTCondor pool's collector."),
    click.option("--config", type=PATH, metavar="FILE", help="That pool's configuration."),
    click.option("--allow-commands", is_flag=True, help="Run its `include command` lines."),
)
_OPTIONS = (
    *_HTCONDOR_OPTIONS,
    click.option("--slots", type=PATH, metavar="FILE", help="From condor_status -long."),
    click.option("--jobs", type=PATH, metavar="FILE", help="From condor_q -long."),
    click.option("--accounting", type=PATH, metavar="FILE", help="From condor_userprio -long."),
    click.option(
        "--now",
        type=click.IntRange(0, 2**40),
        metavar="EPOCH",
        help="The time in a saved pool. By default, when it was saved.",
    ),
)
_FROM = click.option("--from", "folder", type=PATH, metavar="DIR", help="Read a saved pool.")


def htcondor_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--pool`, `--config` and `--allow-commands` to a command."""
    return with_options(command, _HTCONDOR_OPTIONS)


def pool_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `open_source` takes besides a folder."""
    return with_options(command, _OPTIONS)


def source_options(command: Callable[..., None], lean: bool = False) -> Callable[..., None]:
    """Add the options to a command, which gets the pool that they name as `source`."""

    @wraps(command)
    def run(*, folder: Path | None, **arguments: Any) -> None:
        names = (*_FILES, "pool", "config", "allow_commands", "now")
        options = {name: arguments.pop(name) for name in names}
        is_saved = folder or any(options[name] for name in _FILES)
        is_lean = _has_many_slots(folder, options["slots"]) if is_saved else lean
        source = open_source(folder, lean=is_lean, **options)
        keep_until_exit(source)
        command(source=source, **arguments)

    return with_options(run, (_FROM, *_OPTIONS))


def _has_many_slots(folder: Path | None, slots: Path | None) -> bool:
    """Return whether a saved pool's slots repay the import of numpy, which lean loading needs."""
    slots = slots or (folder and folder / "slots.ads")
    return slots is not None and slots.is_file() and slots.stat().st_size > _FEW_SLOTS_BYTES


def lean_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Do as `source_options`, for a command that only runs a cycle on the source's state."""
    return source_options(command, lean=True)


def open_source(
    folder: Path | None,
    *,
    pool: str | None,
    config: Path | None,
    allow_commands: bool,
    now: int | None,
    overrides: Mapping[str, str] | None = None,
    lean: bool = False,
    **files: Path | None,
) -> Source:
    """Return the pool that the options name: a saved one, HTCondor's, or else the usual one.

    `overrides` are settings on top of the configuration. The running pool takes none. The slots in
    the state of a `lean` source may lack the attributes that no cycle on it reads.
    """
    spare_numpy_threads()
    loading: dict[str, Any] = {"allow_commands": allow_commands, "overrides": overrides}
    if folder or any(files.values()):
        if pool:
            raise click.UsageError("give either --pool or a saved pool's files")
        from negotiator.cli.saved_source import SavedSource

        loading |= files
        return SavedSource(folder, now, config=config, lean=lean, **loading)
    if now is not None:
        raise click.UsageError("--now is for a saved pool; name one with --from")
    if pool := pool or htcondor_pool():
        from negotiator.pools.htcondor.source import connect

        return connect(pool, config, warn=warn, lean=lean, **loading)
    if config:
        raise click.UsageError("--config goes with --from or --pool; a running pool has its own")
    from negotiator.service.local.client import Client
    from negotiator.service.local.source import RunningSource

    return RunningSource(click.get_current_context().with_resource(Client.connect()))
