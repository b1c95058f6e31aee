"""Stored times are whole microseconds since 1970, UTC: one type that every database keeps exactly."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def is_running(end: int, longest: int) -> bool:
    """Say whether a wait that ends at `end`, and lasts at most `longest`, is still under way.

    An end that is too far off was set before the clock went back, so that wait counts as over.
    """
    return 0 < end - now() <= 2 * longest


def to_datetime(stored: int) -> datetime:
    return _EPOCH + stored * _TICK


def to_stored(moment: datetime) -> int:
    """Convert a datetime to a stored time. One without a zone counts as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _TICK
