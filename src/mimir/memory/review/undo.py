"""Takes back what one key did. Each step is a new version or a soft delete, so history can take it back in turn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, select, update

from mimir.contract.arguments import Scoped
from mimir.contract.errors import Conflict, InvalidParams
from mimir.memory import reading
from mimir.memory.context import Call
from mimir.memory.review import browsing, queues
from mimir.memory.store import drafts, rows
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.retention import VERSION_DAYS
from mimir.memory.store.rows import MemoryRow
from mimir.storage import clock
from mimir.storage.tables.access import api_keys
from mimir.storage.tables.memory import memories, memory_versions

MOST_COUNTED = 1000
_SLICE = 100
_TRAIL = (
    "version",
    "state",
    "updated_at",
    "written_at",
    "key_id",
    "retired_at",
    "retired_key_id",
    "size",
    "superseded_by",
)
_CURRENT = select(*rows.WITHOUT_BODY).where(memories.c.id.in_(bindparam("ids", expanding=True)))
_EARLIER = (
    select(memory_versions.c.memory_id, *(memory_versions.c[name] for name in _TRAIL))
    .where(memory_versions.c.memory_id.in_(bindparam("ids", expanding=True)))
    .where(memory_versions.c.replaced_at >= bindparam("since"))
    .order_by(memory_versions.c.memory_id, memory_versions.c.version)
)


class KeyActivity(NamedTuple):
    key_id: int
    since: int


class Moment(NamedTuple):
    """How a memory stood after one write or retirement."""

    row: MemoryRow
    state: str
    at: int
    key_id: int | None


class Step(NamedTuple):
    effect: Literal["revert", "remove", "revive", "leave"]
    current: MemoryRow
    target: Moment | None  # None: the memory did not exist
    is_mixed: bool = False  # someone else wrote between the key's writes, and may have kept its words


class Preview(NamedTuple):
    steps: list[Step]
    touched: int  # from this page on, counted up to one more than MOST_COUNTED
    next_after: int | None


class Progress(NamedTuple):
    undone: int
    left: int
    next_after: int | None


def doings(key_id: int, since: datetime) -> KeyActivity:
    if clock.to_stored(since) < clock.now() - VERSION_DAYS * clock.DAY:
        raise InvalidParams(f"Undo reaches back {VERSION_DAYS} days, for which every version is kept.")
    return KeyActivity(key_id, clock.to_stored(since))


def keys(call: Call, scope: Scoped) -> dict[int, str]:
    """Those that wrote or retired a memory here, within undo's reach."""
    c, old, since = memories.c, memory_versions.c, clock.now() - VERSION_DAYS * clock.DAY
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        key_ids: list[int] = []
        for key, time in ((c.key_id, c.written_at), (c.retired_key_id, c.retired_at)):
            recent = select(key).where(c.project_id == project.id, key.is_not(None), time >= since)
            key_ids += connection.scalars(recent.distinct())
        for key, time in ((old.key_id, old.written_at), (old.retired_key_id, old.retired_at)):
            overwritten = exists().where(key == api_keys.c.id, time >= since, _was_in(project.id))
            key_ids += connection.scalars(select(api_keys.c.id).where(api_keys.c.id.not_in(set(key_ids)), overwritten))
        return browsing.key_names(connection, key_ids)


def preview(call: Call, scope: Scoped, wanted: KeyActivity, after: int, limit: int) -> Preview:
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        ids = _touched(connection, project.id, wanted, after, MOST_COUNTED + 1)
        return Preview(_plan(connection, ids[:limit], wanted), len(ids), ids[limit - 1] if len(ids) > limit else None)


def undo_some(call: Call, scope: Scoped, wanted: KeyActivity, after: int) -> Progress:
    """One short transaction, so that other writers never wait long. Repeating it changes nothing."""
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        ids = _touched(connection, project.id, wanted, after, _SLICE)
        key = browsing.key_names(connection, [wanted.key_id]).get(wanted.key_id)
        cuts = _cuts(call, connection, _plan(connection, ids, wanted))
    with call.change(scope, "owner") as change:
        steps = _plan(change.connection, ids, wanted)
        undone = sum(_apply(call, change, step, cuts) for step in steps)
        call.action.detail = f"{undone} undone of key {key} since {clock.to_datetime(wanted.since):%Y-%m-%d %H:%M}"
    return Progress(undone, len(steps) - undone, ids[-1] if len(ids) == _SLICE else None)


def undo_write(call: Call, scope: Scoped, seen: queues.Seen) -> None:
    """One write by a key, with the supersessions that came with it."""
    call.action.path = path = drafts.clean_path(seen[0])
    with call.components.database.read() as connection:
        row = reading.stored(connection, call, call.existing_project(connection, scope, "write"), path)
        if not row.key_id:
            raise Conflict(f"{path} was last changed by a person. Its history has the earlier versions.")
        wanted = doings(row.key_id, clock.to_datetime(row.written_at))
        cuts = _cuts(call, connection, _plan(connection, [row.id], wanted))
    superseded = select(memories.c.id).where(
        memories.c.project_id == row.project_id,
        memories.c.retired_at == row.written_at,
        memories.c.superseded_by == path,
    )
    with call.change(scope) as change:
        queues.as_seen(change, seen)
        for step in _plan(change.connection, [row.id, *change.connection.scalars(superseded)], wanted):
            _apply(call, change, step, cuts)


def _touched(connection: Connection, project_id: int, wanted: KeyActivity, after: int, limit: int) -> list[int]:
    """The ids of memories that the key wrote or retired, in order."""
    old = memory_versions.c
    ids: set[int] = set()
    for c, id_, here in (
        (memories.c, memories.c.id, memories.c.project_id == project_id),
        (old, old.memory_id, _was_in(project_id)),
    ):
        for key, time in ((c.key_id, c.written_at), (c.retired_key_id, c.retired_at)):
            found = select(id_).where(here, key == wanted.key_id, time >= wanted.since, id_ > after)
            ids.update(connection.scalars(found.distinct().order_by(id_).limit(limit)))
    return sorted(ids)[:limit]


def _was_in(project_id: int) -> ColumnElement[bool]:
    """A condition on earlier versions."""
    return exists().where(memories.c.id == memory_versions.c.memory_id, memories.c.project_id == project_id)


def _plan(connection: Connection, ids: Sequence[int], wanted: KeyActivity) -> list[Step]:
    earlier = defaultdict(list)
    current = connection.execute(_CURRENT.order_by(memories.c.path), {"ids": ids}).all()
    for row in connection.execute(_EARLIER, {"ids": ids, "since": wanted.since}):
        earlier[row.memory_id].append(row)
    trails = (_trail([*earlier[row.id], row]) for row in current if row.state != rows.ERASED)
    return [step for trail in trails if (step := _step(connection, trail, wanted))]


def _trail(versions: Sequence[MemoryRow]) -> list[Moment]:
    """The moments that led to the present. An undo is no one's edit: it cuts the trail back to what it put back."""
    trail: list[Moment] = []
    for row in versions:
        moments = [Moment(row, rows.LIVE, row.written_at, row.key_id)]
        if row.retired_at:
            moments.append(Moment(row, row.state, row.retired_at, row.retired_key_id))
        if browsing.is_put_back(row):
            put_back, *later = moments[-1:] if row.retired_at == row.written_at else moments
            while trail and (trail[-1].row.updated_at, trail[-1].state) != (row.updated_at, put_back.state):
                trail.pop()
            moments = [trail.pop()._replace(row=row) if trail else put_back, *later]
        trail += moments
    return trail


def _step(connection: Connection, trail: Sequence[Moment], wanted: KeyActivity) -> Step | None:
    """None where the memory already stands as it would."""
    is_own = [moment.key_id == wanted.key_id and moment.at >= wanted.since for moment in trail]
    if True not in is_own:
        return None
    now, first = trail[-1], is_own.index(True)
    if not is_own[-1]:
        before = trail[first - 1] if first else None
        is_harmless = now.state != rows.LIVE and (not before or before.state != rows.LIVE)
        return None if is_harmless or _stands_as(connection, now, before) else Step("leave", now.row, None)
    others = max((at for at, own in enumerate(is_own) if not own), default=-1)
    target = trail[others] if others >= 0 else None
    if _stands_as(connection, now, target):
        return None
    if not target or target.state != rows.LIVE:
        return Step("remove", now.row, target)
    return Step("revert" if now.state == rows.LIVE else "revive", now.row, target, first < others)


def _stands_as(connection: Connection, now: Moment, then: Moment | None) -> bool:
    if not then:
        return now.state in (rows.DELETED, rows.PRUNED)
    if (now.state, now.row.size) != (then.state, then.row.size):
        return False
    if now.state == rows.SUPERSEDED and now.row.superseded_by != then.row.superseded_by:
        return False
    one, other = (_whole(connection, now.row, moment) for moment in (now, then))
    return drafts.draft_of(one, "") == drafts.draft_of(other, "")


def _whole(connection: Connection, current: MemoryRow, moment: Moment) -> MemoryRow:
    latest = rows.at_path(connection, current.project_id, current.path)
    if not latest or not (row := rows.at_version(connection, latest, moment.row.version)):
        raise Conflict(f"{current.path} has just been purged. Try again.")
    return row


def _cuts(call: Call, connection: Connection, steps: Sequence[Step]) -> dict[tuple[int, int], PassageSet | None]:
    """Splits the versions that will be put back into passages, before the lock is taken."""
    return {
        (current.id, target.row.version): call.components.model.cut(
            drafts.draft_of(_whole(connection, current, target), "")
        )
        for _, current, target, _ in steps
        if target
    }


def _apply(call: Call, change: Change, step: Step, cuts: Mapping[tuple[int, int], PassageSet | None]) -> bool:
    effect, current, target, _ = step
    if effect == "leave":
        return False
    if not target:  # as pruned, an import can still come back with its file
        change.retire(current, rows.PRUNED if current.imported else rows.DELETED)
        return True
    old = _whole(change.connection, current, target)
    draft = drafts.draft_of(old, current.path)
    change.save([Save(draft, current, cuts.get((current.id, old.version)) or call.components.model.cut(draft))])
    # With today's date, the old text would outrank the newer notes that correct it.
    as_it_was = update(memories).values(author=old.author, updated_at=old.updated_at, stale=old.stale)
    change.connection.execute(as_it_was.where(memories.c.id == current.id))
    if target.state != rows.LIVE:
        saved = change.connection.execute(_CURRENT, {"ids": [current.id]}).one()
        change.retire(saved, target.state, old.superseded_by)
    return True
