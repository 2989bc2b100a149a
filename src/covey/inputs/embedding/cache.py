"""Keeps vectors between runs, under hashes of their texts or photos, in the user's cache."""

import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from covey._extras import import_extra

MOST_BYTES = 1 << 30

_log = logging.getLogger(__name__)


class Cache:
    """Bytes by key. The oldest make way for new ones, and a cache that fails costs only time."""

    def __init__(self) -> None:
        folder = os.environ.get("COVEY_CACHE") or import_extra("platformdirs").user_cache_dir(
            "covey"
        )
        self._path = None if folder == "off" else Path(folder).expanduser() / "vectors.sqlite"

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The entries that there are for these keys."""
        found: dict[bytes, bytes] = {}
        with self._transaction() as database:
            for key in keys:
                found.update(database.execute("SELECT key, value FROM entries WHERE key=?", [key]))
        return found

    def write(self, entries: Mapping[bytes, bytes]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries.items())
            if (used := _bytes_used(database)) > MOST_BYTES:
                database.execute(
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid"
                    " LIMIT (SELECT CAST(count(*) * ? AS INTEGER) FROM entries))",
                    [1 - 0.8 * MOST_BYTES / used],
                )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """The database, or a blank one in memory if the cache is off or cannot be opened."""
        try:
            database = _opened(self._path)
        except (OSError, sqlite3.Error) as error:
            self._turn_off(error)
            database = _opened(None)
        try:
            with closing(database), database:
                yield database
        except sqlite3.Error as error:
            self._turn_off(error)

    def _turn_off(self, error: Exception) -> None:
        _log.warning("Going on without the cache %s: %s.", self._path, error)
        self._path = None


def _opened(path: Path | None) -> sqlite3.Connection:
    if path and not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)  # a vector tells much of its text; SQLite's journal gets this mode too
    database = sqlite3.connect(path or ":memory:", timeout=30)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _bytes_used(database: sqlite3.Connection) -> int:
    return database.execute(
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]
