"""Works out from a memory's versions what undoing one credential's changes means for it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam

from mimir.access.roles import is_anyones_private
from mimir.memory.store import records
from mimir.memory.store.records import State, StoredMemory
from mimir.storage.tables.memory import memories, memory_versions

TIDIED = ("path", "pinned", "kind")
_CURRENT = records.WITHOUT_BODY.where(memories.c.id.in_(bindparam("ids", expanding=True)), memories.c.state != "erased")
_EARLIER = records.OLD_WITHOUT_BODY.where(
    memory_versions.c.memory_id.in_(bindparam("ids", expanding=True)),
    memory_versions.c.replaced_at >= bindparam("since"),
).order_by(memory_versions.c.memory_id, memory_versions.c.version)


class Activity(NamedTuple):
    """What one credential did from a time on."""

    credential_id: int
    since: int


class Moment(NamedTuple):
    """How a memory stood after one write or retirement."""

    memory: StoredMemory
    state: State
    at: int
    credential_id: int | None
    origin: int  # the version that first stood like this; an undo may have copied it since


class Step(NamedTuple):
    effect: Literal["revert", "remove", "revive", "leave"]
    current: StoredMemory
    target: Moment | None  # None: the memory did not exist
    is_mixed: bool = False  # someone else wrote between the credential's writes, and may have kept its words
    is_own_target: bool = False  # the same credential wrote the target, before the chosen time
    text_since: int | None = None  # when the credential's text came to stand, if the step takes text away


def plan(connection: Connection, project_id: int, ids: Sequence[int], wanted: Activity) -> list[Step]:
    """A step for each of these memories that does not yet stand as it would without that activity."""
    earlier = defaultdict(list)
    current = records.fetch(connection, _CURRENT, {"ids": ids})
    for version in records.fetch(connection, _EARLIER, {"ids": ids, "since": wanted.since}):
        earlier[version.id].append(version)
    steps = (_step(connection, _trail([*earlier[memory.id], memory]), wanted) for memory in current)
    return [step for step in steps if step and _may_take(connection, project_id, step, earlier[step.current.id])]


def _may_take(connection: Connection, project_id: int, step: Step, earlier: Sequence[StoredMemory]) -> bool:
    """Whether the step is this project's: the memory is here, or would return here with no private edit in tow."""
    home = step.current.project_id
    if home == project_id:
        return True
    if not step.target or step.target.memory.project_id != project_id:
        return False
    later = (each for each in (*earlier, step.current) if each.version > step.target.memory.version)
    was_edited_there = any(each.project_id == home and each.operation != "move" for each in later)
    return not (was_edited_there and is_anyones_private(connection, home))


def _trail(versions: Sequence[StoredMemory]) -> list[Moment]:
    """The moments that led to the present. An undo is no one's edit: it cuts the trail back to what it put back."""
    trail: list[Moment] = []
    for each in versions:
        moments = [Moment(each, "live", each.written_at, each.credential_id, each.version)]
        if each.retired_at:
            moments.append(Moment(each, each.state, each.retired_at, each.retired_credential_id, each.version))
        if each.operation == "undo":
            put_back, *later = moments[-1:] if each.retirement == "undo" else moments
            while trail and (trail[-1].origin, trail[-1].state) != (each.restores, put_back.state):
                trail.pop()
            moments = [trail.pop()._replace(memory=each) if trail else put_back, *later]
        trail += moments
    return trail


def _step(connection: Connection, trail: Sequence[Moment], wanted: Activity) -> Step | None:
    is_own = [moment.credential_id == wanted.credential_id and moment.at >= wanted.since for moment in trail]
    if True not in is_own:
        return None
    now, first = trail[-1], is_own.index(True)
    last = len(trail) - 1 - is_own[::-1].index(True)
    if not is_own[-1] and not _is_only_tidied(trail[first:], last - first):
        before = trail[first - 1] if first else None
        is_harmless = now.state != "live" and (not before or before.state != "live")
        return None if is_harmless or _stands_as(connection, now, before) else Step("leave", now.memory, None)
    others = max((at for at, own in enumerate(is_own) if not own and at < last), default=-1)
    target = _as_tidied(trail[others], trail[last].memory, now.memory) if others >= 0 else None
    if _stands_as(connection, now, target):
        return None
    began = trail[others + 1].at
    if not target or target.state != "live":
        return Step("remove", now.memory, target, text_since=began)
    effect: Literal["revert", "revive"] = "revert" if now.state == "live" else "revive"
    is_own_target = target.credential_id == wanted.credential_id
    is_reworded = now.memory.updated_at != target.memory.updated_at
    return Step(effect, now.memory, target, first < others, is_own_target, began if is_reworded else None)


def _is_only_tidied(trail: Sequence[Moment], last_own: int) -> bool:
    """Whether the credential wrote the present text, and others have at most moved, pinned or refiled it since.

    Moving a folder vouches for nothing in it, so that must not shield a memory from the undo.
    """
    own = trail[last_own].memory
    return own.updated_at >= trail[0].at and all(
        (moment.state, moment.memory.project_id, moment.memory.updated_at, moment.memory.cites)
        == ("live", own.project_id, own.updated_at, own.cites)
        for moment in trail[last_own:]
    )


def _as_tidied(target: Moment, own: StoredMemory, now: StoredMemory) -> Moment:
    """The target, with the path, pin and kind that others gave the memory after the credential's last change."""
    theirs = {name: getattr(now, name) for name in TIDIED if getattr(now, name) != getattr(own, name)}
    return target._replace(memory=replace(target.memory, **theirs))


def _stands_as(connection: Connection, now: Moment, then: Moment | None) -> bool:
    if not then:
        return now.state in ("deleted", "pruned")
    if _outline(now) != _outline(then):
        return False
    one, other = (records.at_version(connection, now.memory.id, moment.memory.version) for moment in (now, then))
    return bool(
        one and other and one.says_the_same(other) and (one.imported, one.stale) == (other.imported, other.stale)
    )


def _outline(moment: Moment) -> tuple[object, ...]:
    """What can be compared without reading a body."""
    memory = moment.memory
    successor = memory.superseded_by if moment.state == "superseded" else None
    return moment.state, successor, memory.project_id, memory.path, memory.size, memory.title
