"""Ends lapsed grants and abandoned calls, sums calls and deletes old records. Every routing server runs it."""

import logging
import threading
from collections.abc import Iterator
from itertools import count

from sqlalchemy import ColumnElement, Connection, Table, delete, select, union, update

from mimir.contract.errors import Unavailable
from mimir.spend import accounts, sums, warnings
from mimir.spend.calls import State
from mimir.spend.config import Options
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import credentials
from mimir.storage.tables.spend import captures, ledger, refusals, route_decisions, route_grants
from mimir.storage.trusted_time import trusted_now

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 10
_ROUNDS_A_RETENTION = 60
_ROWS_AT_ONCE = 500  # keeps each hold on the write lock short


class Upkeep:
    def __init__(self, database: Database, options: Options, webhook: str | None = None) -> None:
        self._webhook = webhook
        self._database = database
        self._options = options
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="mimir-spend-upkeep", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(5)

    def run_once(self, *, with_retention: bool = True) -> None:
        self._resolve()
        for ids in self._batches(ledger, sums.NOT_SUMMED, ledger.c.ended_at.is_not(None)):
            with self._database.write(durable=False) as connection:
                sums.add(self._database, connection, ids)
        if self._webhook:
            warnings.send(self._database, self._webhook)
        if with_retention:
            self._apply_retention()

    def _apply_retention(self) -> None:
        now = trusted_now(self._database)
        decisions_from = now - self._options.keep_decisions_days * clock.DAY
        self._forget(captures, captures.c.created_at < now - self._options.keep_captures_days * clock.DAY)
        self._forget(route_decisions, route_decisions.c.created_at < decisions_from)
        self._forget(refusals, refusals.c.created_at < decisions_from)
        # Counted from its end, and a day later still, so that none goes while a call could settle against it.
        ended = route_grants.c.ended_at < decisions_from - clock.DAY
        self._forget(route_grants, route_grants.c.created_at < decisions_from, ended)

    def _repeat(self) -> None:
        for round_ in count():
            if self._stop.wait(_PAUSE_SECONDS if round_ else 0):
                return
            try:
                self.run_once(with_retention=round_ % _ROUNDS_A_RETENTION == 0)
            except Unavailable:
                pass
            except Exception:
                log.exception("the upkeep of grants failed, and will be tried again")

    def _resolve(self) -> None:
        now = clock.now()
        lapsed = select(route_grants.c.key_id).select_from(accounts.WITH_OWNER)
        lapsed = lapsed.where(accounts.IS_OPEN, accounts.WHY_OVER.is_not(None))
        with self._database.read() as connection:
            due = union(lapsed, select(ledger.c.key_id).where(*_overdue(now)))
            owners = select(credentials.c.id, credentials.c.user_id).where(credentials.c.id.in_(due))
            keys = connection.execute(owners, {"now": now}).all()
        for key_id, user_id in keys:
            with self._database.write(durable=False) as connection:
                accounts.lock_users(self._database, connection, [user_id])
                self._abandon_calls(connection, key_id, now)
                accounts.end_lapsed_grants(self._database, connection, key_id)

    def _abandon_calls(self, connection: Connection, key_id: int, now: int) -> None:
        overdue = update(ledger).where(ledger.c.key_id == key_id, *_overdue(now))
        overdue = overdue.values(state=State.ABANDONED.value, ended_at=now)
        calls = connection.execute(overdue.returning(ledger.c.grant_id, ledger.c.started_at, ledger.c.reserved)).all()
        grants = accounts.load(connection, (call.grant_id for call in calls if call.grant_id), now)
        days = accounts.DayTotals()
        for grant_id, started_at, reserved in calls:
            if grant_id:
                grants[grant_id].reserved -= reserved
                grants[grant_id].spent += reserved
            else:
                days.add(key_id, started_at, 0, -reserved)
        accounts.save(self._database, connection, grants.values(), days)

    def _forget(self, table: Table, *which: ColumnElement[bool]) -> None:
        for ids in self._batches(table, *which):
            with self._database.write(durable=False) as connection:
                connection.execute(delete(table).where(table.c.id.in_(ids)))

    def _batches(self, table: Table, *which: ColumnElement[bool]) -> Iterator[list[str]]:
        """The ids of these rows. Each batch must stop matching before the next is asked for."""
        while not self._stop.is_set():
            with self._database.read() as connection:
                ids = list(connection.scalars(select(table.c.id).where(*which).limit(_ROWS_AT_ONCE)))
            if ids:
                yield ids
            if len(ids) < _ROWS_AT_ONCE:  # or a busy server's new calls would keep this going for good
                return
            self._stop.wait(0.01)  # lets calls have the lock


def _overdue(now: int) -> tuple[ColumnElement[bool], ...]:
    return sums.NOT_SUMMED, ledger.c.ended_at.is_(None), ledger.c.deadline < now
