"""Asks the provider about each person again and again, so that leaving it ends their access here."""

import logging
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Self

from sqlalchemy import update

from mimir.access.caller import Caller
from mimir.access.sso.accounts import LINKED, SingleSignOn
from mimir.access.sso.provider import GrantRefused
from mimir.contract.errors import ServiceError
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import identities, users

log = logging.getLogger(__name__)
_ROUND_SECONDS = 30


class Rechecks:
    """Each person's refresh token is used once a `period`, by one replica.

    A refusal suspends them at once. If the provider cannot be asked, their access lasts `grace` from its last answer.
    """

    def __init__(self, sso: SingleSignOn, period: timedelta, grace: timedelta) -> None:
        self._sso = sso
        self._database = sso.audit.database
        self._period, self._grace = (int(each.total_seconds() * clock.SECOND) for each in (period, grace))
        self._pause = min(_ROUND_SECONDS, period.total_seconds())
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="mimir-rechecks", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def run_once(self) -> None:
        try:
            self._recheck_those_due()
        finally:  # whatever is wrong with the provider, nobody outstays the grace
            self._suspend_the_lapsed()

    def _recheck_those_due(self) -> None:
        """Goes on for as long as the provider answers, so that a backlog after downtime signs nobody out."""
        now = clock.now()
        due = LINKED.where(
            identities.c.issuer == self._sso.provider.issuer,
            identities.c.refresh_token.is_not(None),
            ~identities.c.checked_at.between(now - self._period, now + self._period),  # or the clock has stepped back
            users.c.disabled_at.is_(None) | users.c.disabled_by_provider,
        )
        with self._database.read() as connection:
            waiting = connection.execute(due.order_by(identities.c.checked_at)).all()
        last_answer = time.monotonic()
        for user in waiting:
            if time.monotonic() - last_answer > _ROUND_SECONDS or self._stopped.is_set():
                break
            with suppress(ServiceError):  # logged where it arose, and tried again after a period
                self._recheck(user)
                last_answer = time.monotonic()

    def _suspend_the_lapsed(self) -> None:
        lapsed = LINKED.where(users.c.disabled_at.is_(None), identities.c.confirmed_at < clock.now() - self._grace)
        with self._database.read() as connection:
            waiting = connection.execute(lapsed).all()
        for user in waiting:
            self._sso.suspend(user, "the provider has not vouched for them in time")

    def _run(self) -> None:
        while not self._stopped.wait(self._pause):
            try:
                self.run_once()
            except Exception:
                log.exception("rechecking people at the identity provider failed")

    def _recheck(self, user: AnyRow) -> None:
        if not self._update_if(user, "checked_at", clock.now()):
            return  # another replica has taken it
        try:
            tokens = self._sso.provider.refresh(user.refresh_token)
        except GrantRefused:
            self._sso.suspend(user, "the provider refused their refresh token")
            self._update_if(user, "refresh_token", None)
            return
        if tokens.get("refresh_token"):  # stored first, since the old one may be spent
            self._update_if(user, "refresh_token", tokens["refresh_token"])
        person = self._sso.provider.person(tokens)
        if person.subject != user.subject or not self._sso.admission.admits(person):
            self._sso.suspend(user, "no longer in an allowed domain or group")
            return
        with self._database.write() as connection:
            changes = self._sso.confirm(connection, user.id, person, None)
        if changes:
            with self._sso.audit.action(Caller(user_id=user.id, user=user.name), "sso_update") as action:
                action.detail = " ".join(changes)

    def _update_if(self, user: AnyRow, column: str, value: object) -> bool:
        """Sets a column of the user's identity if nobody has changed it since `user` was read."""
        unchanged = update(identities).filter_by(user_id=user.id, **{column: getattr(user, column)})
        with self._database.write() as connection:
            return bool(connection.execute(unchanged.values({column: value})).rowcount)
