"""Routes: each decides, leaves a record and, with a placement, mints a grant that holds money."""

import logging
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, bindparam, insert, select

from mimir import redact
from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.tokens import new_token, token_hash
from mimir.contract.errors import Forbidden, InvalidParams, NotFound, Unauthorized, Unavailable
from mimir.errors import InvalidDescriptor
from mimir.routing import record as records
from mimir.routing.candidate import Code
from mimir.routing.descriptor import Descriptor
from mimir.routing.health import Health
from mimir.routing.oracle import Decision, Outcome, decide
from mimir.routing.record import Correlation, DecisionRecord, RouteLog, RouteOutcome, new_id
from mimir.routing.response import Grant, RouteResponse
from mimir.routing.snapshot import Snapshot
from mimir.spend import accounts, decisions, funds, lanes, refusals
from mimir.spend.calls import Payer, Ticket
from mimir.spend.config import RoutingConfig
from mimir.spend.errors import BadDescriptor, BudgetExceeded
from mimir.spend.posting import grant_over
from mimir.storage import clock
from mimir.storage.tables.access import credentials
from mimir.storage.tables.spend import route_grants

log = logging.getLogger(__name__)
PREFIX = "mimir_grant_"
ID_LENGTH = 200
_grant = route_grants.c
_BY_SECRET = (
    select(route_grants, credentials.c.user_id, accounts.WHY_OVER.label("why_over"))
    .select_from(accounts.WITH_OWNER)
    .where(_grant.secret_hash == bindparam("secret_hash"))
)
_KEY_EXPIRY = select(credentials.c.expires_at).where(credentials.c.id == bindparam("key_id"))


class Released(Struct):
    decision_id: str
    released_microdollars: int
    spent_microdollars: int
    reserved_microdollars: int  # by calls still in flight; what they do not use follows when they settle


class Grants:
    def __init__(self, audit: Audit, config: RoutingConfig) -> None:
        self._audit = audit
        self._database = audit.database
        self._config = config
        self._router = config.router

    def route(self, caller: Caller, secret: str, fields: Mapping[str, Any]) -> RouteResponse:
        """Places a workload. Its grant lasts only while the caller's key still has this `secret`."""
        with self._audit.action(caller, "route") as action:
            if caller.credential_id is None or caller.read_only:
                raise Forbidden("This key is read-only, so it cannot spend. Route with another.")
            descriptor, correlation = _parse(fields)
            key_id, record = caller.credential_id, None
            try:
                # Not synced: no money can leave before a reservation, whose sync takes this to disk too.
                with self._database.write(durable=False, wait=accounts.LOCK_WAIT_SECONDS) as connection:
                    accounts.lock_users(self._database, connection, [caller.user_id])
                    accounts.end_lapsed_grants_quickly(self._database, connection, key_id)
                    now = clock.now()
                    key = funds.load(connection, [key_id], now)[key_id]
                    outcome = self._decide(connection, descriptor, key.left)
                    is_placed = isinstance(outcome, Decision)
                    grant_id = new_id("rg_") if is_placed else None
                    record = DecisionRecord(outcome, correlation.workflow_id, correlation.step_id, grant_id)
                    grant = self._mint(connection, key_id, secret, record, now)
                    route_log = _log(caller, correlation, "placed" if is_placed else "no_candidate", record)
                    decisions.store_route(connection, key_id, route_log, now)
                    if (
                        not is_placed
                        and Code.COST in outcome.reasons
                        and key.left < descriptor.budget_ceiling_microdollars
                    ):
                        short = BudgetExceeded(f"A route found no model. {funds.explain(connection, key, now)}")
                        refusals.store(self._database, connection, [refusals.Refusal(key_id, short)], now)
                    action.detail = f"{record.decision_id} {route_log.outcome}"
            except Unavailable as error:
                if record:  # the database that could not take the grant cannot take its record either
                    failed = _log(caller, correlation, "grant_failed", record, str(error))
                    log.warning("route log not stored: %s", msgspec.json.encode(failed.to_meta()).decode())
                raise
        return RouteResponse.from_record(record, grant)

    def try_out(self, fields: Mapping[str, Any], parent_remaining: int | None = None) -> DecisionRecord:
        """Decides as a route would now, but holds no money, uses no probe and stores nothing."""
        return DecisionRecord(self._decide_with(self.health(), _parse(fields)[0], parent_remaining))

    def health(self) -> lanes.StoredHealth:
        with self._database.read() as connection:
            return lanes.StoredHealth(connection, self._router.health)

    def retry_lane(self, caller: Caller, lane: str) -> None:
        """Forgets a lane's failures, so that calls go to it again at once."""
        with self._audit.change(caller, "lane_retry") as (action, connection):
            caller.require_admin()
            if lane not in self._config.lanes:
                raise NotFound("The routing file has no such lane.")
            action.detail = lane
            with lanes.changing(self._database, connection, self._router.health) as health:
                health.record_success(lane)

    def ticket(self, secret: str, *, live: bool = True) -> Ticket:
        if not secret.startswith(PREFIX):
            raise Unauthorized(f"Send a grant's key, which starts with {PREFIX}. POST /v1/route gives one.")
        with self._database.read() as connection:
            row = connection.execute(_BY_SECRET, {"secret_hash": token_hash(secret), "now": clock.now()}).first()
        if row is None:
            raise Unauthorized("This server does not know that grant. Route again for a new one.")
        if live and row.why_over:
            raise grant_over(row.why_over)
        labels = {name: getattr(row, name) for name in ("decision_id", "entry_id", "model", "workflow_id", "step_id")}
        return Ticket(payer=Payer(row.key_id, row.user_id, row.key_secret_hash), grant_id=row.id, **labels)

    def release(self, secret: str) -> Released:
        """Gives back what a grant has left, for whoever holds it. A second release gives back nothing."""
        ticket = self.ticket(secret, live=False)
        return self._release(ticket.user_id, ticket.grant_id or "", ticket.decision_id)

    def release_for(self, caller: Caller, *, decision_id: str | None = None, secret: str | None = None) -> Released:
        """Gives back what a grant has left, for the key that asked for it."""
        with self._audit.action(caller, "grant_release") as action:
            if secret:
                which = _grant.secret_hash == token_hash(secret)
            elif decision_id and decision_id.isprintable():
                which = _grant.decision_id == decision_id
            else:
                raise InvalidParams('Call with the grant\'s own key, or send {"decision_id": …} or {"key": …}.')
            with self._database.read() as connection:
                row = connection.execute(
                    select(route_grants).where(which, _grant.key_id == caller.credential_id)
                ).first()
            if row is None:
                raise NotFound("This key has no such grant.")
            action.detail = row.decision_id
            return self._release(caller.user_id, row.id, row.decision_id)

    def _release(self, user_id: int, grant_id: str, decision_id: str) -> Released:
        with self._database.write(wait=accounts.LOCK_WAIT_SECONDS) as connection:
            accounts.lock_users(self._database, connection, [user_id])
            now = clock.now()
            account = accounts.load(connection, [grant_id], now)[grant_id]
            before, account.ended_at = account.committed, account.ended_at or now
            accounts.save(self._database, connection, [account])
        return Released(decision_id, before - account.committed, account.spent, account.reserved)

    def _decide(self, connection: Connection, descriptor: Descriptor, left: int) -> Outcome:
        health = lanes.StoredHealth(connection, self._router.health)
        outcome = self._decide_with(health, descriptor, left)
        if isinstance(outcome, Decision) and health.needs_probe(outcome.entry.lane):
            # Again under the lock, so that one placement among all the processes is the probe.
            with lanes.changing(self._database, connection, self._router.health) as health:
                outcome = self._decide_with(health, descriptor, left)
                if isinstance(outcome, Decision):
                    health.claim(outcome.entry.lane)
        return outcome

    def _decide_with(self, health: Health, descriptor: Descriptor, left: int | None) -> Outcome:
        router = self._router
        snapshot = Snapshot(router.pricing, health.states(), left, clock.to_datetime(clock.now()))
        return decide(descriptor, router.catalog, router.policy, snapshot)

    def _mint(self, connection: Connection, key_id: int, secret: str, record: DecisionRecord, now: int) -> Grant | None:
        decision = record.outcome
        if not isinstance(decision, Decision):
            return None
        expires_at = now + int(self._config.options.grant_seconds * clock.SECOND)
        expires_at = min(expires_at, connection.scalar(_KEY_EXPIRY, {"key_id": key_id}) or expires_at)
        grant_secret = new_token(PREFIX)
        row = {
            "id": record.grant_id,
            "secret_hash": token_hash(grant_secret),
            "key_id": key_id,
            "key_secret_hash": token_hash(secret),
            "decision_id": record.decision_id,
            "entry_id": decision.entry.id,
            "model": decision.entry.model,
            "workflow_id": record.workflow_id,
            "step_id": record.step_id,
            "budget": decision.cap,
            "spent": 0,
            "reserved": 0,
            "created_at": now,
            "expires_at": expires_at,
        }
        connection.execute(insert(route_grants), row)
        days = accounts.DayTotals()
        days.add(key_id, now, decision.cap)
        days.save(self._database, connection)
        return Grant(grant_secret, decision.cap, clock.to_datetime(expires_at))


def _parse(fields: Mapping[str, Any]) -> tuple[Descriptor, Correlation]:
    ids = {name: fields.get(name) for name in Correlation.__struct_fields__}
    try:
        descriptor = Descriptor.parse({name: value for name, value in fields.items() if name not in ids})
        for name, text in {**ids, "task_class": descriptor.task_class}.items():
            if text is not None and not (isinstance(text, str) and len(text) <= ID_LENGTH and text.isprintable()):
                raise InvalidDescriptor(name, f"must be a string of at most {ID_LENGTH} printable characters")
    except InvalidDescriptor as error:
        raise BadDescriptor(redact.text(error.field), redact.text(error.problem)) from None
    return descriptor, Correlation(**ids)


def _log(
    caller: Caller, correlation: Correlation, outcome: RouteOutcome, record: DecisionRecord, error: str | None = None
) -> RouteLog:
    return RouteLog(
        request_id=new_id("req_"),
        caller=records.Caller(str(caller.credential_id), caller.user),
        correlation=correlation,
        outcome=outcome,
        record=record,
        error_detail=error,
    )
