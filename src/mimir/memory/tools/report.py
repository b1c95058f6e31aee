"""memory_report, which stores what a checkout found of the citations. Only a client can look at the code."""

from msgspec.structs import replace
from sqlalchemy import update

from mimir.contract import arguments, limits, results
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_file, clean_path
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import memories


@tool("memory_report", "writes")
def report(call: Call, wanted: arguments.Report) -> results.Counted:
    """A verdict on any version but the current one is passed over, as is one on a file that is not cited."""
    limits.check_size("The report", len(wanted.verdicts), limits.INGEST_FILES, "verdicts")
    call.action.detail = f"commit {wanted.commit}"
    verdicts = {clean_path(verdict.path): verdict for verdict in wanted.verdicts}
    stored = 0
    with call.change(wanted) as change:
        named = records.WITHOUT_BODY.where(records.IN_PROJECT, records.IS_LIVE, memories.c.path.in_(verdicts))
        for memory in records.fetch(change.connection, named, {"project_id": change.project.id}):
            if verdicts[memory.path].version != memory.version:
                continue
            cited = {cite.file for cite in memory.cites}
            stale = {
                cite.file: replace(cite, renamed_to=clean_file(cite.renamed_to) if cite.renamed_to else None)
                for cite in verdicts[memory.path].stale
                if cite.file in cited
            }
            staleness = results.Staleness(cites=[*stale.values()], commit=wanted.commit) if stale else None
            if staleness != memory.stale:
                change.connection.execute(update(memories).where(memories.c.id == memory.id).values(stale=staleness))
            stored += 1
    return results.Counted(count=stored)
