"""The codes by which `mimir login` gets a key: it shows one, and its user confirms it in a browser."""

import re
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, update

from mimir.access.audit import Audit, printable
from mimir.access.caller import Caller
from mimir.access.names import checked_name, name_from
from mimir.access.tokens import token_hash
from mimir.contract.errors import NotFound, RateLimited
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import device_codes, users

LIFE_SECONDS = 600
_MOST_WAITING = 5000
_MOST_FROM_ONE_ADDRESS = 100  # generous, since everyone behind a proxy may share one
_UNKNOWN = "That code is wrong, used or expired. Check it, or run `mimir login` again."


class WaitingDevice(NamedTuple):
    user_code: str
    name: str
    address: str | None


class DeviceCodes:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def create(self, device_code: str, user_code: str, device: str, address: str | None) -> None:
        """Anyone can ask for a code, so their number is bounded."""
        name = checked_name("key", name_from(device, "login"))
        address = printable(address or "", 64)
        now, life = clock.now(), LIFE_SECONDS * clock.SECOND
        count = select(func.count()).select_from(device_codes)
        with self._database.write(durable=False) as connection:
            connection.execute(delete(device_codes).where(~device_codes.c.expires_at.between(now, now + 2 * life)))
            from_here = connection.execute(count.where(device_codes.c.address == address)).scalar_one()
            if from_here >= _MOST_FROM_ONE_ADDRESS or connection.execute(count).scalar_one() >= _MOST_WAITING:
                raise RateLimited("Too many logins are waiting to be confirmed. Try again in 10 min.", LIFE_SECONDS)
            connection.execute(
                insert(device_codes).values(
                    secret_hash=token_hash(device_code),
                    user_code=user_code,
                    device=f"host-{name}" if name.isdigit() else name,
                    address=address,
                    expires_at=now + life,
                )
            )

    def waiting(self, typed_code: str) -> WaitingDevice:
        letters = re.sub(r"[^A-Z]", "", typed_code.upper())
        unanswered = select(device_codes).filter_by(user_code=f"{letters[:4]}-{letters[4:]}", approved=None)
        with self._database.read() as connection:
            row = connection.execute(unanswered.where(device_codes.c.expires_at > clock.now())).first()
        if row is None:
            raise NotFound(_UNKNOWN)
        return WaitingDevice(row.user_code, row.device, row.address)

    def answer(self, caller: Caller, typed_code: str, *, approve: bool) -> None:
        device = self.waiting(typed_code)
        tool = "login_approve" if approve else "login_deny"
        with self._audit.change(caller, tool, f"{device.name} at {device.address}") as (_, connection):
            unanswered = update(device_codes).filter_by(user_code=device.user_code, approved=None)
            if not connection.execute(unanswered.values(user_id=caller.user_id, approved=approve)).rowcount:
                raise NotFound(_UNKNOWN)

    def find(self, device_code: str) -> AnyRow | None:
        answered_by = select(device_codes, users.c.name.label("user")).outerjoin(users)
        with self._database.read() as connection:
            return connection.execute(answered_by.where(device_codes.c.secret_hash == token_hash(device_code))).first()

    def spend(self, device_code: str) -> bool:
        """True for the one request that gets to use the code."""
        with self._database.write() as connection:
            return bool(
                connection.execute(delete(device_codes).filter_by(secret_hash=token_hash(device_code))).rowcount
            )
