"""Where the daemon keeps its store, and which of the pool's files other negotiators use."""

import fcntl
import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from negotiator.config.knobs import Knobs
from negotiator.config.load import SUBSYSTEM
from negotiator.config.macros import Definition, Macros
from negotiator.errors import Location, NegotiatorError
from negotiator.htcondor.journal import replace_file
from negotiator.service.daemon.privileges import Ids
from negotiator.store.database import Store

log = logging.getLogger(__name__)

_LOCAL_NAME = re.compile(r"-local-name\s+([^\s\"']+)")


def make_home(knobs: Knobs, owner: Ids | None) -> Path:
    """Return the store's folder, which is made if need be.

    The default lies beside SPOOL, because `condor_preen -r` removes strangers from inside it. So
    where our own SPOOL is inside the pool's, it lies beside the pool's.
    """
    home = _home(knobs)
    try:
        if not home.is_dir():
            home.mkdir(0o700, parents=True, exist_ok=True)
            if owner:
                os.chown(home, *owner)
    except OSError as error:
        raise _no_home(home, str(error.strerror)) from error
    return home


def require_room_for_home(knobs: Knobs) -> None:
    """Raise if `make_home` would fail for this process."""
    home = _home(knobs)
    nearest = next(filter(os.path.exists, (home, *home.absolute().parents)))
    if not home.is_dir() and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise _no_home(home, f"{nearest} is not a folder that can be written")


def _no_home(home: Path, why: str) -> NegotiatorError:
    cause = f"cannot make the store's folder ({why}); set NEGOTIATOR_STATE_DIR"
    return NegotiatorError(cause, Location(str(home)))


def unwritable_in_home(knobs: Knobs) -> list[Path]:
    """Return those of the store's folder and its databases that this process could not write."""
    home = _home(knobs)
    paths = [home, *sorted(home.glob("*.sqlite"))] if home.is_dir() else []
    return [path for path in paths if not os.access(path, os.W_OK, effective_ids=True)]


def _home(knobs: Knobs) -> Path:
    home, pools_spool = _first_choice(knobs), _spool(_as_read_by(knobs))
    is_preened = home.resolve().is_relative_to(pools_spool.resolve())
    if is_preened and not knobs.text("NEGOTIATOR_STATE_DIR"):
        return Path(f"{pools_spool}-negotiator")
    return home


def _first_choice(knobs: Knobs) -> Path:
    return Path(knobs.text("NEGOTIATOR_STATE_DIR") or f"{_spool(knobs)}-negotiator")


def _spool(knobs: Knobs) -> Path:
    return Path(knobs.text("SPOOL") or "spool").absolute()


def _as_read_by(knobs: Knobs, *prefixes: str) -> Knobs:
    """Return the settings as they are for a program with these names in place of ours."""
    macros = Macros(knobs.macros.defaults, knobs.macros.environ, prefixes)
    macros.definitions = dict(knobs.macros.definitions)
    if prefixes:
        macros.definitions["localname"] = Definition("LOCALNAME", prefixes[0], None)
    return Knobs(macros, [])


def accountant_log(knobs: Knobs) -> Path:
    """Return the path of the accountant log of the negotiator that has these settings."""
    default = _spool(knobs) / "Accountantnew.log"
    return Path(knobs.text("ACCOUNTANT_DATABASE_FILE") or default).absolute()


def is_replicated(knobs: Knobs) -> bool:
    """Return whether another central manager gets our accountant log, to take over from us.

    Either `condor_replication` copies it, or the masters take turns on a shared file system.
    """
    replication = _as_read_by(knobs, "REPLICATION")
    named = replication.text("STATE_FILE") or replication.text("NEGOTIATOR_STATE_FILE")
    copied = Path(named or _spool(replication) / "Accountantnew.log")
    if replication.text("REPLICATION_LIST") and copied.resolve() == accountant_log(knobs).resolve():
        return True
    in_turns = map(str.upper, _as_read_by(knobs, "MASTER").words("MASTER_HA_LIST"))
    return (knobs.text("LOCALNAME") or SUBSYSTEM).upper() in in_turns


def _shares_log(knobs: Knobs, name: str) -> bool:
    theirs = accountant_log(_as_read_by(knobs, name, SUBSYSTEM))
    return theirs.resolve() == accountant_log(knobs).resolve()


def _listed_negotiators(knobs: Knobs) -> Iterator[tuple[str, str]]:
    """Yield the local name and program of each negotiator of the master, the main one first."""
    master = _as_read_by(knobs, "MASTER")
    for entry in sorted(master.words("DAEMON_LIST"), key=lambda each: each.upper() != SUBSYSTEM):
        program = master.text(entry) or ""
        is_called_so = SUBSYSTEM in f"{entry} {Path(program).name}".upper()
        if is_called_so or program == master.text(SUBSYSTEM):
            # Unless the arguments have a local name, the master gives the entry's.
            given = _LOCAL_NAME.search(master.text(f"{entry}_ARGS") or "")
            yield given[1] if given else entry, program


def switched_with_the_main_one(knobs: Knobs) -> list[str]:
    """Return the local names of the master's further negotiators that run `$(NEGOTIATOR)`."""
    main = _as_read_by(knobs, "MASTER").text(SUBSYSTEM)
    listed = _listed_negotiators(knobs)
    return [name for name, program in listed if program == main and name.upper() != SUBSYSTEM]


def listed_owner(knobs: Knobs, name: str, *, under_master: bool) -> str | None:
    """Return the lower-case name of a negotiator in DAEMON_LIST to which we must leave our log.

    That is any other that uses the file. Only a later entry for our own program does not count,
    since it leaves the file to us.
    """
    users = {
        each.lower(): program
        for each, program in _listed_negotiators(knobs)
        if _shares_log(knobs, each)
    }
    if under_master and next(iter(users), None) == name:
        return next((each for each in users if users[each] != users[name]), None)
    return next((each for each in users if not (under_master and each == name)), None)


def is_running_on_our_log(knobs: Knobs, name: str) -> bool:
    """Return whether our daemon of this lower-case name is running, and uses the log that we do."""
    lock = _home(_as_read_by(knobs, name, SUBSYSTEM)) / f"{name}.lock"
    if not (_shares_log(knobs, name) and lock.exists()):
        return False
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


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
