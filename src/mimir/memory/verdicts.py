"""Stores what a checkout found of the citations. Only a client can look at the code."""

from msgspec.structs import replace
from sqlalchemy import select, update

from mimir.contract import arguments, limits, results
from mimir.memory.context import Call
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_file, clean_path
from mimir.storage.tables.memory import memories


def report(call: Call, wanted: arguments.Report) -> results.Counted:
    """A verdict on any version but the current one is passed over, as is one on a file that is not cited."""
    limits.check_size("The report", len(wanted.verdicts), limits.INGEST_FILES, "verdicts")
    call.action.detail = f"commit {wanted.commit}"
    verdicts = {clean_path(verdict.path): verdict for verdict in wanted.verdicts}
    stored = 0
    with call.change(wanted) as change:
        named = select(*rows.WITHOUT_BODY).where(rows.IN_PROJECT, rows.IS_LIVE, memories.c.path.in_(verdicts))
        for row in change.connection.execute(named, {"project_id": change.project.id}).all():
            if verdicts[row.path].version != row.version:
                continue
            cited = {cite.file for cite in rows.cites_of(row)}
            stale = {
                cite.file: replace(cite, renamed_to=clean_file(cite.renamed_to) if cite.renamed_to else None)
                for cite in verdicts[row.path].stale
                if cite.file in cited
            }
            staleness = rows.to_json(
                results.Staleness(cites=[*stale.values()], commit=wanted.commit) if stale else None
            )
            if staleness != row.stale:
                change.connection.execute(update(memories).where(memories.c.id == row.id).values(stale=staleness))
            stored += 1
    return results.Counted(count=stored)
