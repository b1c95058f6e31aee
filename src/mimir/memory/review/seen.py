"""A form names the version that it showed, so that it never acts on a newer one unseen."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from mimir.contract.errors import Conflict, InvalidParams
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change
from mimir.memory.store.records import StoredMemory

Selection = Mapping[int, int]  # the version that was shown, by memory id


class Seen(NamedTuple):
    """A memory as a page showed it."""

    path: str
    version: int
    id: int = 0  # tells it from another memory that has taken its path since

    def require(self, memory: StoredMemory | None, *, must_be_live: bool = True) -> StoredMemory:
        if not self.version:
            raise InvalidParams("The form names no version. Open the page again.")
        is_same = memory and memory.version == self.version and self.id in (0, memory.id)
        if not memory or not is_same or (must_be_live and not memory.is_live):
            raise Conflict(f"{self.path} has changed since the page was shown, so nothing was done. Look at it again.")
        return memory


def as_seen(change: Change, seen: Seen) -> StoredMemory:
    return seen.require(records.at_path(change.connection, change.project.id, drafts.clean_path(seen.path)))


def as_selected(connection: Connection, project_id: int, selection: Selection) -> list[StoredMemory]:
    """The selected memories in path order, without bodies."""
    if not selection:
        raise InvalidParams("Select at least one memory.")
    found = sorted(records.live_by_id(connection, [project_id], selection).values(), key=lambda memory: memory.path)
    if len(found) < len(selection):
        raise Conflict("A selected memory has been deleted or moved since the page was shown, so nothing was done.")
    return [Seen(memory.path, selection[memory.id]).require(memory) for memory in found]
