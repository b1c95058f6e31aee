"""One transaction of the ledger: a batch of settlements and reservations, in a fixed number of statements."""

import logging
import os
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, insert, select, update

from mimir.access.audit import printable
from mimir.contract.errors import ServiceError, Unauthorized
from mimir.spend import accounts, decisions, funds
from mimir.spend.accounts import Account, DayTotals
from mimir.spend.calls import Basis, Demand, Reservation, Settlement, State, Ticket
from mimir.spend.errors import BudgetExceeded, BudgetReserved
from mimir.spend.funds import Funds
from mimir.spend.money import dollars
from mimir.spend.refusals import Refusal
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.prepared import Prepared
from mimir.storage.tables.spend import captures, ledger

log = logging.getLogger(__name__)
_AMPLE_OUTPUT = 16_384  # few replies are longer, though agents ask for eight times as much
_USEFUL_OUTPUT = 256  # an agent does better with a refusal than with replies cut shorter than this
_INSERT = Prepared(insert(ledger))
_UPDATE = Prepared(update(ledger).where(ledger.c.id == bindparam("call")))
_ENDS = accounts.ByIds(select(ledger.c.id, ledger.c.ended_at), ledger.c.id)


class Request(NamedTuple):
    ticket: Ticket
    demand: Demand
    request_id: str | None


class Posting:
    """Applies settlements and reservations to the books. The caller holds the lock of every ticket's user."""

    def __init__(self, database: Database, connection: Connection, tickets: list[Ticket]) -> None:
        self._database = database
        self._connection = connection
        self.now = clock.now()
        self.refusals: list[Refusal] = []
        self._grants = accounts.load(connection, {ticket.grant_id for ticket in tickets if ticket.grant_id}, self.now)
        self._days = DayTotals()

    def settle(self, settlements: list[Settlement]) -> None:
        """Charges each call that has not ended yet."""
        found = _ENDS.rows(self._connection, [each.reservation.call_id for each in settlements])
        unsettled = {call_id for call_id, ended_at in found if ended_at is None}
        rows = []
        for settlement in settlements:
            reservation, cost = settlement.reservation, settlement.cost
            call_id, ticket = reservation.call_id, reservation.ticket
            if call_id not in unsettled:
                continue
            unsettled.remove(call_id)
            if settlement.state is State.OVERRUN:
                log.warning("%s cost %d microdollars, over the %d reserved", call_id, cost, reservation.amount)
            if ticket.grant_id:
                self._grants[ticket.grant_id].reserved -= reservation.amount
                self._grants[ticket.grant_id].spent += cost
            else:
                self._days.add(ticket.key_id, reservation.started_at, cost - reservation.amount, -reservation.amount)
            rows.append(_ended_row(settlement, self.now))
            if settlement.bodies:
                request, response = settlement.bodies
                capture = {"id": call_id, "created_at": self.now, "request": request, "response": response}
                self._connection.execute(insert(captures), capture)
        if rows:
            _UPDATE.run(self._connection, rows)

    def reserve(self, requests: list[Request], call_life: int) -> list[Reservation | ServiceError]:
        """Gives each request its reservation or its refusal, in order."""
        payers = {ticket.key_id for ticket, _, _ in requests if not ticket.grant_id}
        if payers:
            self.save()  # budgets are read from the days, which must show what was just settled
        keys = funds.load(self._connection, payers, self.now)
        results: list[Reservation | ServiceError] = []
        rows: list[dict[str, Any]] = []
        tickets = []
        for ticket, demand, request_id in requests:
            try:
                if ticket.grant_id:
                    limit, amount = self._from_grant(self._grants.get(ticket.grant_id), demand)
                else:
                    demand, limit, amount = self._from_budgets(keys.get(ticket.key_id), ticket, demand)
                    tickets.append(ticket)
            except ServiceError as error:
                results.append(error)
                # A direct call that only has to wait is tried again, and is refused when the gateway gives up.
                if ticket.grant_id or not isinstance(error, BudgetReserved):
                    self.refusals.append(Refusal(ticket.key_id, error, ticket.model, ticket.repo))
                continue
            call_id = f"rc_{self.now:014x}{len(rows):02x}{os.urandom(5).hex()}"  # in order, so inserts stay at the end
            reservation = Reservation(call_id, ticket, demand.price, amount, limit, self.now, demand.searches)
            results.append(reservation)
            rows.append(_pending_row(reservation, request_id, self.now + call_life))
        if rows:
            _INSERT.run(self._connection, rows)
        decisions.store_direct(self._database, self._connection, tickets, self.now)
        return results

    def save(self) -> None:
        accounts.save(self._database, self._connection, self._grants.values(), self._days)
        self._days = DayTotals()

    def _from_grant(self, account: Account | None, demand: Demand) -> tuple[int, int]:
        if account is None or account.why_over:
            raise grant_over(account.why_over if account else None)
        if fit := demand.fit(account.unused):
            account.reserved += fit[1]
            return fit
        problem = f"{_could_cost(demand)}, and the grant has {dollars(account.unused)} left."
        if demand.least_cost <= account.budget - account.spent:
            raise BudgetReserved(
                f"{problem} Calls in flight have reserved {dollars(account.reserved)}: "
                "wait for them, or give each call an output limit."
            )
        key = funds.load(self._connection, [account.key_id], self.now)[account.key_id]
        if demand.least_cost > account.unused + key.left:
            raise BudgetExceeded(f"{problem} {funds.explain(self._connection, key, self.now)}")
        raise BudgetExceeded(f"{problem} Send less, or route again with a higher ceiling.")

    def _from_budgets(self, key: Funds | None, ticket: Ticket, demand: Demand) -> tuple[Demand, int, int]:
        """Reserves from a key's budgets, and gives the demand that was met, its output limit and the amount."""
        if key is None or key.why_over or key.secret_hash != ticket.payer.secret_hash:
            raise Unauthorized(f"This call was refused because {(key and key.why_over) or 'the key was rotated'}.")
        # A call leaves most of the money for the next, such as a subagent's, if its own limit stays ample.
        fit = demand.fit(key.left // 4)
        if not fit or fit[0] < min(demand.output_tokens, _AMPLE_OUTPUT):
            if demand.leaner:
                return self._from_budgets(key, ticket, demand.leaner)
            fit = self._fit_tightly(key, demand)
        key.reserve(fit[1])
        self._days.add(key.key_id, self.now, fit[1], fit[1])
        return demand, *fit

    def _fit_tightly(self, key: Funds, demand: Demand) -> tuple[int, int]:
        ample = min(demand.output_tokens, max(_AMPLE_OUTPUT, demand.least_output_tokens))
        least = min(demand.output_tokens, max(_USEFUL_OUTPUT, demand.least_output_tokens))
        demand = msgspec.structs.replace(demand, output_tokens=ample, least_output_tokens=least)
        fit, later = demand.fit(key.left), demand.fit(key.left_after_calls)
        if fit and fit == later:  # or this reply would be cut short for money that is about to come back
            return fit
        budget = funds.explain(self._connection, key, self.now)
        if later:
            raise BudgetReserved(f"Calls in flight have reserved what this call needs: try again as they end. {budget}")
        raise BudgetExceeded(f"Out of budget. {_could_cost(demand)}. {budget}")


def grant_over(why: str | None) -> Unauthorized:
    return Unauthorized(f"This grant has ended: {why or 'it has expired'}. Route again for a new one.")


def _could_cost(demand: Demand) -> str:
    return (
        f"This call could cost {dollars(demand.least_cost)} with the shortest reply "
        f"(its input counts as at most {demand.input_tokens:,} tokens)"
    )


def _pending_row(reservation: Reservation, request_id: str | None, deadline: int) -> dict[str, Any]:
    ticket = reservation.ticket
    return {
        "id": reservation.call_id,
        "key_id": ticket.key_id,
        "grant_id": ticket.grant_id,
        "decision_id": ticket.decision_id,
        "entry_id": ticket.entry_id,
        "model": ticket.model,
        "workflow_id": ticket.workflow_id,
        "step_id": ticket.step_id,
        "repo": ticket.repo,
        "conversation": ticket.conversation,
        "request_id": request_id,
        "started_at": reservation.started_at,
        "deadline": deadline,
        "state": State.PENDING.value,
        "basis": Basis.RESERVED.value,
        "reserved": reservation.amount,
        "cost": reservation.amount,
    }


def _ended_row(settlement: Settlement, now: int) -> dict[str, Any]:
    usage = settlement.usage
    return {
        "call": settlement.reservation.call_id,
        "ended_at": now,
        "state": settlement.state.value,
        "basis": settlement.basis.value,
        "missing": printable(", ".join(settlement.missing), 300) if settlement.missing else None,
        "cost": settlement.cost,
        "status": settlement.status,
        "input_tokens": usage and usage.prompt_tokens,
        "output_tokens": usage and usage.output_tokens,
        "usage": usage and msgspec.json.encode(usage).decode(),
    }
