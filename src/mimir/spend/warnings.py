"""Tells a webhook when a budget is running out: once for each period and amount, whichever replica sees it."""

import logging

import msgspec
from sqlalchemy import select, update

from mimir.spend.budgets import Budget, standings
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import budget_warnings

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 5
_RETRY_AFTER = 300 * clock.SECOND
_warning = budget_warnings.c


def send(database: Database, url: str) -> None:
    """Posts the warnings that are due. One that fails is tried again after five minutes."""
    with database.read() as connection:
        due = {_warning_id(budget): budget for budget in standings(connection) if budget.is_running_out}
        sent = set(connection.scalars(select(_warning.id).where(_warning.id.in_(due), _warning.sent_at.is_not(None))))
    for warning_id in sorted(due.keys() - sent):
        if _claim(database, warning_id):
            if not _post(url, due[warning_id]):
                return
            with database.write(durable=False) as connection:
                connection.execute(update(budget_warnings).where(_warning.id == warning_id).values(sent_at=clock.now()))


def _warning_id(budget: Budget) -> str:
    return f"{budget.name} {budget.budget_microdollars} {budget.renews_at}"


def _claim(database: Database, warning_id: str) -> bool:
    now = clock.now()
    is_free = _warning.sent_at.is_(None) & ~_warning.claimed_at.between(now - _RETRY_AFTER, now + _RETRY_AFTER)
    first = database.upsert(budget_warnings).values(id=warning_id, claimed_at=now)
    claim = first.on_conflict_do_update(index_elements=["id"], set_={"claimed_at": now}, where=is_free)
    with database.write(durable=False) as connection:
        return connection.scalar(claim.returning(_warning.id)) is not None


def _post(url: str, budget: Budget) -> bool:
    import httpx2

    body = {"event": "budget_warning", "text": budget.warning, **msgspec.to_builtins(budget)}
    try:
        with httpx2.stream("POST", url, json=body, timeout=_TIMEOUT_SECONDS) as reply:
            problem = None if reply.is_success else f"status {reply.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        problem = type(error).__name__  # its text could quote the address, which is often a secret
    if problem:
        log.warning("the budget webhook failed (%s), and will be tried again", problem)
    return problem is None
