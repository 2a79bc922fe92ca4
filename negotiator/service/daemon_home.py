"""Where the daemon keeps its store, among the files of the pool and of other negotiators."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from negotiator.config.knobs import Knobs
from negotiator.config.load import SUBSYSTEM
from negotiator.config.macros import Macros
from negotiator.errors import Location, NegotiatorError
from negotiator.pools.htcondor.journal import replace_file
from negotiator.pools.htcondor.privileges import Ids
from negotiator.store.database import Store

log = logging.getLogger(__name__)


def make_home(knobs: Knobs, owner: Ids | None) -> Path:
    """Return the store's folder, which is made if need be.

    The default lies beside SPOOL, because `condor_preen -r` removes strangers from inside it. So
    where our own SPOOL is inside the pool's, it lies beside the pool's.
    """
    home, pools_spool = _first_choice(knobs), _spool(_as_read_by(knobs))
    is_preened = home.resolve().is_relative_to(pools_spool.resolve())
    if is_preened and not knobs.text("NEGOTIATOR_STATE_DIR"):
        home = Path(f"{pools_spool}-negotiator")
    try:
        if not home.is_dir():
            home.mkdir(0o700, parents=True, exist_ok=True)
            if owner:
                os.chown(home, *owner)
    except OSError as error:
        cause = f"cannot make the store's folder ({error.strerror}); set NEGOTIATOR_STATE_DIR"
        raise NegotiatorError(cause, Location(str(home))) from error
    return home


def _first_choice(knobs: Knobs) -> Path:
    return Path(knobs.text("NEGOTIATOR_STATE_DIR") or f"{_spool(knobs)}-negotiator")


def _spool(knobs: Knobs) -> Path:
    return Path(knobs.text("SPOOL") or "spool").absolute()


def _as_read_by(knobs: Knobs, *prefixes: str) -> Knobs:
    """Return the settings as they are for a program with these names in place of ours."""
    macros = Macros(knobs.macros.defaults, knobs.macros.environ, prefixes)
    macros.definitions = knobs.macros.definitions
    return Knobs(macros, [])


def shares_accountant_log(knobs: Knobs) -> bool:
    """Return whether the master also runs a main negotiator, whose accountant log is ours too."""
    name, main = (knobs.text("LOCALNAME") or SUBSYSTEM).upper(), _as_read_by(knobs, SUBSYSTEM)
    runs_main = SUBSYSTEM in map(str.upper, _as_read_by(knobs, "MASTER").words("DAEMON_LIST"))
    we_are_main = name in (SUBSYSTEM, *(main.text("NEGOTIATOR_ARGS") or "").upper().split())
    ours, theirs = (each.text("ACCOUNTANT_DATABASE_FILE") or "" for each in (knobs, main))
    return runs_main and not we_are_main and Path(ours).resolve() == Path(theirs).resolve()


@contextmanager
def open_store(home: Path, local_name: str | None, knobs: Knobs) -> Iterator[Store]:
    """Open this negotiator's store, which no other may have open."""
    path = home / f"{(local_name or SUBSYSTEM).lower()}.sqlite"
    with _locked(path):
        earlier = _first_choice(knobs) / path.name
        if earlier.exists() and not path.exists():
            _move(earlier, path)
        with closing(Store(path)) as store:
            log.info("the store is %s", path)
            yield store


@contextmanager
def _locked(store: Path) -> Iterator[None]:
    with store.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = "another negotiator is using this store; give each its own -local-name"
            raise NegotiatorError(cause, Location(str(store))) from None
        yield


def _move(old: Path, new: Path) -> None:
    """Take a store out of the reach of `condor_preen`, with what is in its write-ahead log."""
    with _locked(old):
        with closing(Store(old)) as store:
            [(busy, *_)] = store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise NegotiatorError(f"cannot move it to {new} while it is open", Location(str(old)))
        replace_file(new, old.read_bytes())
        old.unlink()
    log.info("moved the store from %s", old)
