"""Records refused calls. Like refusals within a minute share a row, so a client that retries cannot fill the table."""

import logging
import zlib
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from sqlalchemy import Connection

from mimir.access.audit import printable
from mimir.contract.errors import InvalidParams, ServiceError
from mimir.contract.repos import repo_key
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import refusals

log = logging.getLogger(__name__)
_MINUTE = 60 * clock.SECOND
_ROWS_A_MINUTE = 64  # for one key and code, however many model names it tries


class Refusal(Struct, frozen=True):
    key_id: int
    error: ServiceError
    model: str | None = None
    repo: str | None = None


def store(database: Database, connection: Connection, found: Sequence[Refusal], now: int) -> None:
    rows: dict[str, dict[str, object]] = {}
    counts: dict[str, int] = {}
    for each in found:
        slot = zlib.crc32(ascii((each.model, each.repo)).encode()) % _ROWS_A_MINUTE
        row_id = f"{now // _MINUTE:08x}-{each.key_id}-{each.error.code}-{slot}"
        counts[row_id] = counts.get(row_id, 0) + 1
        rows[row_id] = rows.get(row_id) or {
            "id": row_id,
            "key_id": each.key_id,
            "created_at": now,
            "code": each.error.code,
            "message": printable(str(each.error), 1000),
            "model": each.model and printable(each.model, 200),
            "repo": each.repo,
        }
    first = database.upsert(refusals)
    more = first.on_conflict_do_update(index_elements=["id"], set_={"times": refusals.c.times + first.excluded.times})
    for row_id, row in sorted(rows.items()):
        if connection.scalar(more.returning(refusals.c.times), row | {"times": counts[row_id]}) == counts[row_id]:
            log.info("refused a call of key %s to %s: %s", row["key_id"], row["model"], row["message"])


@lru_cache(1000)
def repo_label(remote: str | None) -> str | None:
    """The repo key that a call is labelled with. A label that is no git remote is dropped, and the call goes on."""
    try:
        return printable(repo_key(remote), 400) if remote else None
    except InvalidParams:
        return None
