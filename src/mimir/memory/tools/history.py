"""memory_history."""

from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams
from mimir.memory import lookup
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_path
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage import clock


@tool("memory_history", "reads", "List a memory's versions, newest first.")
def history(call: Call, wanted: arguments.History) -> results.History:
    call.action.path = path = clean_path(wanted.path)
    if wanted.cursor and not (wanted.cursor.isascii() and wanted.cursor.isdigit() and len(wanted.cursor) < 10):
        raise InvalidParams("`cursor` must be the `next_cursor` of the previous page.")
    with call.read() as connection:
        if not (project := call.project(connection, wanted)):
            return results.History(versions=[], hint=NO_PROJECT_YET)
        latest = lookup.stored(connection, call, project, path)
        found = records.versions(connection, latest, int(wanted.cursor or 0), wanted.limit + 1)
    page = results.History(versions=[_shown(version) for version in found[: wanted.limit]])
    if len(found) > wanted.limit:
        page.next_cursor = str(page.versions[-1].version)
        page.hint = "There is more: pass `next_cursor` as `cursor`."
    if not latest.is_live:
        page.hint = f"This memory was {latest.state}. memory_restore brings it back."
    return page


def _shown(version: StoredMemory) -> results.Version:
    retired = None
    if version.retirement and version.retired_at:
        at = clock.to_datetime(version.retired_at)
        retired = results.Retirement(operation=version.retirement, actor=version.retired_by or "", at=at)
    return results.Version(
        version=version.version,
        author=version.author,
        updated_at=clock.to_datetime(version.updated_at),
        title=version.title,
        path=version.path,
        operation=version.operation,
        actor=version.actor,
        written_at=clock.to_datetime(version.written_at),
        retired=retired,
        commit=version.commit,
        branch=version.branch,
    )
