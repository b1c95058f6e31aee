"""Ranks memories for the digest, by use, kind and freshness."""

import math

from mimir.memory.store.records import StoredMemory
from mimir.storage import clock

_KINDS = {"gotcha": 1.5, "convention": 1.5, "decision": 1.25, "procedure": 1.0, "note": 0.5, "import": 0.0}
_USE = 1.5  # for each doubling of the recent uses
_STALE = 1.0
_FRESH_HALF_LIFE = 14 * clock.DAY


def worth(memory: StoredMemory, recent_uses: float, now: int) -> float:
    """Three recent uses put a memory of any kind and age ahead of every unused one."""
    freshness = 0.5 ** (max(0, now - memory.updated_at) / _FRESH_HALF_LIFE)
    return float(_USE * math.log2(1 + recent_uses) + _KINDS[memory.kind] + freshness - _STALE * bool(memory.stale))
