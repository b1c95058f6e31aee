"""Reserves each call's worst case, and settles it once.

One thread commits for the whole process, taking all that has queued, so parallel calls share a transaction and its
fsync. Only a transaction with a reservation in it is synced: if a settlement is lost, its call stays charged at
the reservation, as after any crash.
"""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from queue import Empty, SimpleQueue
from typing import NamedTuple

from mimir.contract.errors import ServiceError, Unavailable
from mimir.spend import accounts, lanes, refusals
from mimir.spend.calls import Demand, Reservation, Settlement, Ticket
from mimir.spend.config import RoutingConfig
from mimir.spend.posting import Posting, Request
from mimir.spend.refusals import Refusal
from mimir.storage import clock
from mimir.storage.database import Database

log = logging.getLogger(__name__)
_BATCH = 200
_RETRY_SECONDS = 1.0
_LINGER_SECONDS = 0.02
_GRACE = 60 * clock.SECOND  # for a call that used all its time to settle


class _Reserve(NamedTuple):
    request: Request
    answer: Future[Reservation]


class _Settle(NamedTuple):
    settlement: Settlement
    answer: Future[None]


_Job = _Reserve | _Settle | Settlement | Refusal  # nobody waits for a bare settlement


class Ledger:
    def __init__(self, database: Database, config: RoutingConfig) -> None:
        self._database = database
        self._health_rules = config.router.health
        self._call_life = int(config.options.call_seconds * clock.SECOND) + _GRACE
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._owed: list[Settlement] = []  # those that the database could not take yet
        self._degraded_until: dict[str, datetime] = {}
        self._thread = threading.Thread(target=self._run, name="mimir-ledger", daemon=True)
        self._thread.start()

    def reserve(self, ticket: Ticket, demand: Demand, request_id: str | None = None) -> Future[Reservation]:
        """Sets money aside for a call. Done when the reservation is on disk, or the refusal is recorded."""
        answer: Future[Reservation] = Future()
        answer.set_running_or_notify_cancel()  # a waiter that is cancelled must not take it from under the thread
        self._queue.put(_Reserve(Request(ticket, demand, request_id), answer))
        return answer

    def settle(self, settlement: Settlement) -> Future[None]:
        """Charges a call, and never fails. Done when other processes can see it, or when it is kept for another try."""
        answer: Future[None] = Future()
        answer.set_running_or_notify_cancel()
        self._queue.put(_Settle(settlement, answer))
        return answer

    def settle_soon(self, settlement: Settlement) -> None:
        """Like `settle`, but waits a moment for a transaction to share, and so never delays the call's reply."""
        self._queue.put(settlement)

    def note_refusal(self, key_id: int, error: ServiceError, model: str | None = None, repo: str | None = None) -> None:
        """Records a call that was refused before it reached `reserve`. `repo` is the caller's own text."""
        self._queue.put(Refusal(key_id, error, model, refusals.repo_label(repo)))

    def degraded_lanes(self) -> frozenset[str]:
        """The lanes to avoid, as the last commit saw them."""
        now = clock.now()
        return frozenset(lane for lane, until in self._degraded_until.items() if clock.to_stored(until) > now)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(2 * accounts.LOCK_WAIT_SECONDS)

    def _run(self) -> None:
        while True:
            batch = self._next_batch()
            owed = self._owed[:_BATCH]
            del self._owed[:_BATCH]
            if jobs := [*owed, *filter(None, batch)]:
                self._answer(jobs)
            if None in batch:
                return

    def _next_batch(self) -> list[_Job | None]:
        batch: list[_Job | None] = []
        with suppress(Empty):
            batch.append(self._queue.get(timeout=_RETRY_SECONDS if self._owed else None))
            deadline = time.monotonic() + _LINGER_SECONDS
            while len(batch) < _BATCH and type(batch[-1]) is Settlement:
                batch.append(self._queue.get(timeout=max(0, deadline - time.monotonic())))
            while len(batch) < _BATCH and not self._queue.empty():
                batch.append(self._queue.get())
        return batch

    def _answer(self, jobs: list[_Job]) -> None:
        reserving = [job for job in jobs if type(job) is _Reserve]
        settling = [job for job in jobs if type(job) is _Settle]
        settlements = [job.settlement for job in settling] + [job for job in jobs if type(job) is Settlement]
        results: list[Reservation | ServiceError]
        try:
            refused = [job for job in jobs if type(job) is Refusal]
            results = self._commit([job.request for job in reserving], settlements, refused)
        except Unavailable as error:
            self._owed += settlements
            results = [Unavailable(str(error)) for _ in reserving]
        except Exception:
            if len(jobs) > 1:  # one at a time, so that only the job at fault is lost
                for job in jobs:
                    self._answer([job])
                return
            log.exception("the ledger failed; a call that it could not settle stays charged at its reservation")
            results = [ServiceError("The ledger failed. Tell the server's admin.") for _ in reserving]
        for (_, answer), result in zip(reserving, results, strict=True):
            if isinstance(result, Reservation):
                answer.set_result(result)
            else:
                answer.set_exception(result)
        for _, done in settling:
            done.set_result(None)

    def _commit(
        self, requests: list[Request], settlements: list[Settlement], refused: list[Refusal]
    ) -> list[Reservation | ServiceError]:
        tickets = [request.ticket for request in requests] + [each.reservation.ticket for each in settlements]
        with self._database.write(durable=bool(requests), wait=accounts.LOCK_WAIT_SECONDS) as connection:
            accounts.lock_users(self._database, connection, (ticket.user_id for ticket in tickets))
            posting = Posting(self._database, connection, tickets)
            posting.settle(settlements)  # first, since that frees money
            results = posting.reserve(requests, self._call_life)
            posting.save()
            if settlements:
                completions = [each.completion for each in settlements if each.completion]
                self._degraded_until = lanes.record(self._database, connection, self._health_rules, completions)
            if refused := refused + posting.refusals:
                refusals.store(self._database, connection, refused, posting.now)
        return results
