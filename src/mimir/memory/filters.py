"""The filters of a search, as conditions on `memories`."""

import re
from datetime import datetime

from sqlalchemy import ColumnElement

from mimir.contract import arguments
from mimir.contract.errors import InvalidParams
from mimir.memory.store import citations, drafts
from mimir.storage import clock
from mimir.storage.tables.memory import memories

_AGE = re.compile(r"(\d{1,4}) ?(h|hours?|d|days?|w|weeks?|months?)(?: ago)?")
_UNITS = {"h": clock.DAY // 24, "d": clock.DAY, "w": 7 * clock.DAY, "m": 30 * clock.DAY}


def conditions(wanted: arguments.Search, project_id: int) -> list[ColumnElement[bool]]:
    found = []
    if wanted.kind:
        found.append(memories.c.kind == wanted.kind)
    if wanted.file:
        found.append(memories.c.id.in_(citations.ids_citing(project_id, drafts.clean_file(wanted.file))))
    if wanted.since:
        found.append(memories.c.updated_at >= _moment(wanted.since))
    return found


def _moment(since: str) -> int:
    if age := _AGE.fullmatch(since.strip().lower()):
        return clock.now() - int(age[1]) * _UNITS[age[2][0]]
    try:
        return clock.to_stored(datetime.fromisoformat(since.strip()))
    except (ValueError, OverflowError):
        raise InvalidParams(
            "`since` takes a date or time such as 2027-01-31, or an age such as 12h, 7d or 2w."
        ) from None
