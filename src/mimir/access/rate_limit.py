"""A limit of calls a minute for each credential, shared by every process."""

import math
import threading
from dataclasses import dataclass, field

from mimir.contract.errors import RateLimited, Unavailable
from mimir.storage import clock, counters
from mimir.storage.database import Database

_WINDOW = 60 * clock.SECOND
_SHARE = 16  # a process draws this fraction of what is left, so that most calls touch no table


@dataclass
class _Allowance:
    """What this process knows of one credential's calls in the current window."""

    window_end: int = 0
    used: int = 0  # by all processes, when last heard
    held: int = 0  # drawn by this one and not yet spent
    owed: int = 0  # spent while the database was busy
    lock: threading.Lock = field(default_factory=threading.Lock)


class RateLimit:
    def __init__(self, database: Database, calls_a_minute: int, bucket: str = "key") -> None:
        self._database = database
        self._limit = calls_a_minute
        self._bucket = bucket
        self._allowances: dict[int, _Allowance] = {}

    def spend(self, credential_id: int, calls: int = 1) -> None:
        """Count calls against a credential, and raise if it has none left. With `calls=0` it only checks."""
        if not self._limit:
            return
        allowance = self._allowances.get(credential_id) or self._allowances.setdefault(credential_id, _Allowance())
        with allowance.lock:
            now = clock.now()
            if not clock.is_running(allowance.window_end, _WINDOW):
                allowance.window_end, allowance.used, allowance.held, allowance.owed = now + _WINDOW, 0, 0, 0
            if not allowance.held and allowance.used < self._limit:
                self._draw(credential_id, allowance)
            if not allowance.held:
                wait = max(1, math.ceil((allowance.window_end - now) / clock.SECOND))
                raise RateLimited(f"This key is past its {self._limit} calls a minute. Retry in {wait} s.", wait)
            allowance.held -= calls

    def _draw(self, credential_id: int, allowance: _Allowance) -> None:
        wanted = max(1, (self._limit - allowance.used) // _SHARE)
        try:
            with self._database.write(durable=False, wait=0.05) as connection:
                drawn = counters.add(
                    self._database, connection, f"{self._bucket}:{credential_id}", wanted + allowance.owed, _WINDOW
                )
            (allowance.used, allowance.window_end), allowance.owed = drawn, 0
        except Unavailable:  # reads go on, counted here until the database takes writes again
            allowance.used += wanted
            allowance.owed += wanted
        allowance.held = max(0, min(wanted, self._limit - allowance.used + wanted))
