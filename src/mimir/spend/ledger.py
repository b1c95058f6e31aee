"""Reserves each call's worst case, and settles it once.

One thread commits for the whole process, taking all that has queued, so parallel calls share a transaction and its
fsync. Only a transaction with a reservation in it is synced: if a settlement is lost, its call stays charged at
the reservation, as after any crash.
"""

import logging
import os
import threading
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, insert, select, update

from mimir.contract.errors import ServiceError, Unauthorized, Unavailable
from mimir.spend import accounts, lanes
from mimir.spend.accounts import Account
from mimir.spend.calls import Demand, Reservation, Settlement, State, Ticket
from mimir.spend.config import RoutingConfig
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import captures, ledger

log = logging.getLogger(__name__)
_BATCH = 200
_RETRY_SECONDS = 1.0
_GRACE = 60 * clock.SECOND  # for a call that used all its time to settle
_INSERT = insert(ledger)
_UPDATE = update(ledger).where(ledger.c.id == bindparam("call"))
_UNSETTLED = accounts.ByIds(select(ledger.c.id, ledger.c.ended_at), ledger.c.id)


class _Request(NamedTuple):
    ticket: Ticket
    demand: Demand
    request_id: str | None
    answer: Future[Reservation]


class _Report(NamedTuple):
    settlement: Settlement
    answer: Future[None]


class Ledger:
    def __init__(self, database: Database, config: RoutingConfig) -> None:
        self._database = database
        self._health_rules = config.router.health
        self._call_life = int(config.options.call_seconds * clock.SECOND) + _GRACE
        self._queue: SimpleQueue[_Request | _Report | None] = SimpleQueue()
        self._owed: list[Settlement] = []  # those that the database could not take yet
        self._thread = threading.Thread(target=self._run, name="mimir-ledger", daemon=True)
        self._thread.start()

    def reserve(self, ticket: Ticket, demand: Demand, request_id: str | None = None) -> Future[Reservation]:
        """Done when the reservation is on disk."""
        answer: Future[Reservation] = Future()
        answer.set_running_or_notify_cancel()  # a waiter that is cancelled must not take it from under the thread
        self._queue.put(_Request(ticket, demand, request_id, answer))
        return answer

    def settle(self, settlement: Settlement) -> Future[None]:
        """Never fails. Done when other processes can see it, or when it has been kept for another try."""
        answer: Future[None] = Future()
        answer.set_running_or_notify_cancel()
        self._queue.put(_Report(settlement, answer))
        return answer

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(2 * accounts.LOCK_WAIT_SECONDS)

    def _run(self) -> None:
        while True:
            batch = []
            try:
                batch.append(self._queue.get(timeout=_RETRY_SECONDS if self._owed else None))
                while len(batch) < _BATCH and not self._queue.empty():
                    batch.append(self._queue.get())
            except Empty:
                pass
            self._answer([job for job in batch if type(job) is _Request], [j for j in batch if type(j) is _Report])
            if None in batch:
                return

    def _answer(self, requests: list[_Request], reports: list[_Report]) -> None:
        settlements = self._owed[:_BATCH] + [report.settlement for report in reports]
        del self._owed[:_BATCH]
        results: list[Reservation | ServiceError]
        try:
            results = self._commit(requests, settlements) if requests or settlements else []
        except Unavailable as error:
            self._owed += settlements
            results = [Unavailable(str(error)) for _ in requests]
        except Exception:
            log.exception("the ledger failed; %d calls stay charged at their reservations", len(settlements))
            results = [ServiceError("The ledger failed. Tell the server's admin.") for _ in requests]
        for request, result in zip(requests, results, strict=True):
            if isinstance(result, Reservation):
                request.answer.set_result(result)
            else:
                request.answer.set_exception(result)
        for report in reports:
            report.answer.set_result(None)

    def _commit(self, requests: list[_Request], settlements: list[Settlement]) -> list[Reservation | ServiceError]:
        tickets = [request.ticket for request in requests] + [each.reservation.ticket for each in settlements]
        with self._database.write(durable=bool(requests), wait=accounts.LOCK_WAIT_SECONDS) as connection:
            accounts.lock_keys(self._database, connection, (ticket.key_id for ticket in tickets))
            now = clock.now()
            grants = accounts.load(connection, (ticket.grant_id for ticket in tickets), now)
            if settlements:  # first, since they free money
                _settle(connection, settlements, grants, now)
            results = [_reserve(request, grants.get(request.ticket.grant_id), now) for request in requests]
            rows = [
                _pending_row(result, request.request_id, now, now + self._call_life)
                for request, result in zip(requests, results, strict=True)
                if isinstance(result, Reservation)
            ]
            if rows:
                connection.execute(_INSERT, rows)
            if rows or settlements:
                accounts.save(self._database, connection, grants.values())
            completions = [each.completion for each in settlements if each.completion]
            lanes.record(self._database, connection, self._health_rules, completions)
        return results


def grant_over(why: str | None) -> Unauthorized:
    return Unauthorized(f"This grant has ended: {why or 'it has expired'}. Route again for a new one.")


def _reserve(request: _Request, account: Account | None, now: int) -> Reservation | ServiceError:
    if account is None or account.why_over:
        return grant_over(account.why_over if account else None)
    try:
        output_tokens, amount = request.demand.fit(account)
    except ServiceError as refusal:
        return refusal
    account.reserved += amount
    call_id = f"rc_{now:014x}{os.urandom(6).hex()}"  # in time order, so that inserts stay at the index's end
    return Reservation(call_id, request.ticket, request.demand.price, amount, output_tokens)


def _pending_row(reservation: Reservation, request_id: str | None, now: int, deadline: int) -> dict[str, Any]:
    ticket = reservation.ticket
    return {
        "id": reservation.call_id,
        "key_id": ticket.key_id,
        "grant_id": ticket.grant_id,
        "decision_id": ticket.decision_id,
        "model": ticket.model,
        "workflow_id": ticket.workflow_id,
        "step_id": ticket.step_id,
        "request_id": request_id,
        "started_at": now,
        "deadline": deadline,
        "state": State.PENDING.value,
        "reserved": reservation.amount,
        "cost": reservation.amount,
    }


def _settle(connection: Connection, settlements: list[Settlement], grants: dict[str, Account], now: int) -> None:
    found = _UNSETTLED.rows(connection, [each.reservation.call_id for each in settlements])
    unsettled = {call_id for call_id, ended_at in found if ended_at is None}
    rows = []
    for settlement in settlements:
        reservation = settlement.reservation
        if reservation.call_id not in unsettled:
            continue
        unsettled.remove(reservation.call_id)
        state, cost, usage = settlement.state, settlement.cost, settlement.usage
        if state is State.OVERRUN:
            log.warning("%s cost %d microdollars, over the %d reserved", reservation.call_id, cost, reservation.amount)
        account = grants[reservation.ticket.grant_id]
        account.reserved -= reservation.amount
        account.spent += cost
        rows.append(
            {
                "call": reservation.call_id,
                "ended_at": now,
                "state": state.value,
                "cost": cost,
                "status": settlement.status,
                "input_tokens": usage and usage.prompt_tokens,
                "output_tokens": usage and usage.output_tokens,
                "usage": usage and msgspec.json.encode(usage).decode(),
            }
        )
        if settlement.bodies:
            request, response = settlement.bodies
            capture = {"id": reservation.call_id, "created_at": now, "request": request, "response": response}
            connection.execute(insert(captures), capture)
    if rows:
        connection.execute(_UPDATE, rows)
