"""The SQLite file of a pool, and its transactions."""

import json
import os
import shlex
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from negotiator.errors import Location, NegotiatorError

SCHEMA_VERSION = 2
#: What brings a store of each older version to the next.
_MIGRATIONS = {
    1: (
        "ALTER TABLE usage ADD COLUMN owed REAL",
        "ALTER TABLE usage ADD COLUMN longest_short REAL",
    ),
}
#: Marks the file as ours: "NEGO".
_APPLICATION_ID = 0x4E45474F
_KEPT_JOURNAL_BYTES = 8 * 2**20
#: SQLite's default.
_PAGE_BYTES = 4096
_COMMITS = "commits"
_COUNT_COMMIT = f"""
    INSERT INTO state VALUES ('{_COMMITS}', 1) ON CONFLICT (key) DO UPDATE SET value = value + 1
"""
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
#: What reading a damaged record can raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError)

encode = json.JSONEncoder(separators=(",", ":")).encode


def decode(text: str) -> Any:
    """Return the value of a column that `encode` wrote."""
    if not text.isascii():
        raise ValueError("not ASCII")
    return json.loads(text)


class StoreError(NegotiatorError):
    """The store could not be read or written. A failed transaction has changed nothing."""


class _CommitCounter:
    """A copy, outside SQLite, of the number of durable commits, for as long as the store is open.

    After a crash, SQLite passes over a damaged write-ahead log without a word. This shows the loss.
    It is written after each commit, so it may lag but never leads.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: int | None = None

    def read(self) -> int:
        """Return the number in the copy, or 0 if the copy is missing or garbled."""
        with suppress(FileNotFoundError, ValueError):
            return int(self.path.read_bytes())
        return 0

    def write(self, commits: int) -> None:
        """Overwrite the copy. A failure is ignored, since the copy may lag."""
        with suppress(OSError):
            if self._file is None:
                self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._file, b"%20d\n" % commits, 0)

    def clear(self) -> None:
        """Remove the copy, so that the store can be replaced with a backup."""
        if self._file is not None:
            with suppress(OSError):
                # If the folder was moved or removed, the name may be another store's.
                if os.path.samestat(os.fstat(self._file), self.path.stat()):
                    self.path.unlink()
            os.close(self._file)
            self._file = None


class Store:
    """An open store: one SQLite connection, which threads use in turn.

    A damaged file is refused, and left as it is.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._durable: bool | None = None
        self._counter = _CommitCounter(Path(f"{path}-commits"))
        with self._translated():
            self._check_file()
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._connection.text_factory = lambda data: data.decode(errors="replace")
            try:
                self._check_content()
                self._pragma("journal_mode = WAL")
                self._pragma(f"journal_size_limit = {_KEPT_JOURNAL_BYTES}")
            except BaseException:
                self._connection.close()
                raise

    def _check_file(self) -> None:
        """Create the file, or refuse what SQLite would take for a new one or fill with zeros."""
        path = self.path
        logged = Path(f"{path}-wal").exists()
        if not path.exists():
            if logged or path.is_symlink():
                raise self.damaged("the file is missing")
            self._counter.path.unlink(missing_ok=True)
            _create(path)
        elif not (size := path.stat().st_size):
            raise self.damaged("the file is empty")
        elif size % _PAGE_BYTES and not logged:
            raise self.damaged("the file is cut short, or is not a database")

    def _check_content(self) -> None:
        if self._pragma("application_id") != _APPLICATION_ID:
            raise self.damaged("this database is not a negotiator's store")
        if (version := self._pragma("user_version")) > SCHEMA_VERSION:
            cause = (
                f"the store has schema version {version}, and this negotiator reads only up to "
                f"{SCHEMA_VERSION}; use the newer negotiator that wrote it"
            )
            raise StoreError(cause, Location(str(self.path)))
        if (finding := self._pragma("integrity_check(1)")) != "ok":
            raise self.damaged(finding.splitlines()[-1])
        with closing(sqlite3.connect(":memory:")) as model:
            model.executescript(_schema())
            for statement in _migrations(1, version):
                model.execute(statement)
            for (table,) in model.execute("SELECT name FROM sqlite_master").fetchall():
                columns = f"PRAGMA table_info({table})"
                if self.rows(columns) != model.execute(columns).fetchall():
                    raise self.damaged(f"the table {table} is missing or has changed")
        if not self.rows("SELECT key FROM state LIMIT 1"):
            raise self.damaged("its tables have been emptied")
        acknowledged, commits = self._counter.read(), self.get(_COMMITS, 0, int)
        if (lost := acknowledged - commits) > 0:
            raise StoreError(
                f"the store is damaged (its last {lost} changes are missing from {self.path.name}"
                f"-wal). Put it back from a backup, or delete {self._counter.path.name} to go on "
                "without them, in which case jobs may be lost or run again",
                Location(str(self.path)),
            )
        self._counter.write(commits)
        if version < SCHEMA_VERSION:
            with self.transaction() as database:
                for statement in _migrations(version, SCHEMA_VERSION):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def damaged(self, what: str, removal: str | None = None) -> StoreError:
        """Return the error that names the damage, and the ways to recover.

        `removal` is the SQL that drops the damaged record and nothing else.
        """
        if removal:
            way = f'drop that record with: {shlex.join(["sqlite3", str(self.path)])} "{removal}"'
        else:
            way = f"move {self.path.name}* away to start again without what it held"
        cause = f"the store is damaged ({what}). Put it back from a backup, or {way}"
        return StoreError(cause, Location(str(self.path)))

    def _pragma(self, text: str) -> Any:
        rows = self._connection.execute(f"PRAGMA {text}").fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. A transaction inside another is part of it.

        Every transaction outlives a crash of this process. One that is not `durable` does not wait
        for the disk, and can be undone by a power cut until a durable one or `sync` follows.
        """
        with self._lock, self._translated():
            if self._connection.in_transaction:
                yield self._connection
                return
            if durable != self._durable:
                self._pragma(f"synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection
                if durable:
                    self._connection.execute(_COUNT_COMMIT)
                    commits = self.get(_COMMITS)
            if durable:
                self._counter.write(commits)

    def sync(self) -> None:
        """Put every transaction on disk. A checkpoint does so first, even if it then fails.

        While another program reads the store, it may do nothing. A durable write then serves.
        """
        with self._lock, suppress(StoreError):
            [(_, logged, copied)] = self.rows("PRAGMA wal_checkpoint(PASSIVE)")
            if copied < logged:
                self.put("synced", logged)

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """Run a query, and return all its rows."""
        with self._lock, self._translated():
            return self._connection.execute(query, parameters).fetchall()

    def get(self, key: str, default: Any = None, read: Callable[[Any], Any] | None = None) -> Any:
        """Return the JSON value under a key of the `state` table, or `default` if there is none.

        `read` converts it first. If the value cannot be decoded or converted, the store is damaged.
        """
        found = self.rows("SELECT value FROM state WHERE key = ?", key)
        if not found:
            return default
        try:
            value = decode(found[0][0])
            return read(value) if read else value
        except MALFORMED as error:
            removal = f"DELETE FROM state WHERE key = '{key}'"
            raise self.damaged(f"its record '{key}' cannot be read", removal) from error

    def put(self, key: str, value: object) -> None:
        """Store a value as JSON under a key of the `state` table."""
        with self.transaction() as database:
            database.execute("REPLACE INTO state VALUES (?, ?)", (key, encode(value)))

    def close(self) -> None:
        """Close the connection, and remove the copy of the commit count."""
        with self._lock:
            self._connection.close()
            self._counter.clear()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """Turn the errors of SQLite and the system into `StoreError`s."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # SQLite's complaint about a damaged schema quotes its bytes.
            if code in _DAMAGE_CODES or isinstance(error, UnicodeError):
                raise self.damaged(str(error)) from error
            raise StoreError(f"{error}; nothing was changed", Location(str(self.path))) from error


def _schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")


def _migrations(old: int, new: int) -> list[str]:
    """Return the statements that take the schema from one version to another."""
    return [each for version in range(max(1, old), new) for each in _MIGRATIONS[version]]


def _create(path: Path) -> None:
    """Make a store that appears whole or not at all, so that an empty one is always damage."""
    draft = path.with_name(f"{path.name}.new")
    # Jobs' environments are in here. SQLite gives its journal the same permissions.
    os.close(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600))
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript(
            f"PRAGMA auto_vacuum = FULL; BEGIN; {_schema()} {_COUNT_COMMIT};"
            f"{';'.join(_migrations(1, SCHEMA_VERSION))};"
            f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};"
            "COMMIT;"
        )
    draft.replace(path)
