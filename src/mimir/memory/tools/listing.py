"""memory_list, which gives whole memories a page at a time, for export and the citation check."""

from itertools import accumulate

from mimir.contract import arguments, results
from mimir.contract.paths import normalize_prefix
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import memories

_PAGE_BYTES = 4 * 1024 * 1024


@tool("memory_list", "reads")
def listing(call: Call, wanted: arguments.Listing) -> results.Listing:
    prefix = clean_prefix(wanted.path_prefix)
    with call.read() as connection:
        if not (project := next((each for each in call.readable(connection, wanted) if not call.label(each)), None)):
            return results.Listing(memories=[], next_cursor=None, hint=NO_PROJECT_YET)
        after = memories.c.path > normalize_prefix(wanted.cursor)
        rest = (memories.c.project_id == project.id, records.IS_LIVE, after, *records.under(prefix))
        found = records.fetch(
            connection, records.WITHOUT_BODY.where(*rest).order_by(memories.c.path).limit(wanted.limit)
        )
        last = found[-1].path if len(found) == wanted.limit else None
        if wanted.with_bodies and found:
            sizes = accumulate(memory.size for memory in found)
            last = next((memory.path for memory, size in zip(found, sizes, strict=True) if size > _PAGE_BYTES), last)
            page = records.WHOLE.where(*rest, memories.c.path <= (last or found[-1].path))
            found = records.fetch(connection, page.order_by(memories.c.path))
        found = [call.branches.choose(connection, each) for each in found]
    page_shown = [each.shown(with_body=wanted.with_bodies) for each in found]
    for shown, memory in zip(page_shown, found, strict=True):
        shown.unmerged = call.branches.is_unmerged(memory)
    return results.Listing(memories=page_shown, next_cursor=last)
