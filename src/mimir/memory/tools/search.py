"""memory_search."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams
from mimir.memory import filters, retrieval
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.folders import count_under, empty_prefix_hint
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.search.languages import unreadable
from mimir.search.previews import Previews, beyond_title
from mimir.storage import clock
from mimir.storage.tables.memory import memories

_DESCRIPTION = (
    "Search project memory by meaning and keyword, or list it by kind, cited file or date. "
    "Use it before working something out again."
)
_NOTHING = "Nothing in memory bears on this. Once you have worked it out, save it with memory_write."
_ONLY_WEAK = "These are only the closest memories. If none answers, try other words, or save what you work out."
_ASK_IN_ENGLISH = "Search by meaning reads only English. Ask again in English, or in the words that the memories use."
_TEXT_A_RESULT = 90  # characters of snippets and summaries, most of which go to the best results
_LEAST_TEXT = 900
_NONE_PASS = "No memory passes these filters."
_SORTED_BY_DATE = 50  # the best hits, of which `order: "newest"` gives the latest


@tool("memory_search", "reads", _DESCRIPTION)
def search(call: Call, wanted: arguments.Search) -> results.Search:
    prefix = clean_prefix(wanted.path_prefix)
    is_filtered, by_date = bool(wanted.kind or wanted.file or wanted.since), wanted.order == "newest"
    if not (wanted.query.strip() or is_filtered or by_date or prefix):
        advice = "Say what you are looking for, or give `kind`, `file`, `since` or `order`."
        raise InvalidParams("`query` is empty.", advice=advice)
    call.action.path = prefix or None
    with call.read() as connection:
        projects = call.readable(connection, wanted)
        if projects and prefix and not any(count_under(connection, project, prefix) for project in projects):
            return results.Search(results=[], hint=empty_prefix_hint(prefix))
        if not wanted.query.strip():
            return _newest(connection, call, projects, wanted, prefix)
        only = [_passing(connection, project, wanted) for project in projects] if is_filtered else None
    if only and not any(only):
        return results.Search(results=[], hint=_NONE_PASS)
    found = retrieval.find(call, projects, wanted.query, prefix, _SORTED_BY_DATE if by_date else wanted.limit, only)
    if by_date:
        found.matches.sort(key=lambda pair: -pair[1].updated_at)
    matches, previews = [], Previews(wanted.query, max(_TEXT_A_RESULT * wanted.limit, _LEAST_TEXT))
    for hit, memory in found.matches[: wanted.limit]:
        match = _match(call, projects[hit.source], memory, wanted)
        preview = previews.next(memory.title, memory.summary, memory.body, (hit.start, hit.end))
        match.score, match.weak, match.summary = round(hit.score, 2), hit.weak, preview.summary
        if shown := preview.snippet:
            match.snippet, match.heading, match.offset = shown.text, shown.heading, shown.offset
        elif hit.weak and not preview.summary and not by_date:
            match.updated_at = None
        matches.append(match)
    return results.Search(results=matches, hint=found.shortfall or _advice(call, wanted.query, matches))


def _advice(call: Call, query: str, matches: Sequence[results.Match]) -> str | None:
    if not all(match.weak for match in matches):
        return None
    if (embedder := call.components.model.loaded) and unreadable(query, embedder):
        return _ASK_IN_ENGLISH
    return _ONLY_WEAK if matches else _NOTHING


def _passing(connection: Connection, project: Project, wanted: arguments.Search) -> set[int]:
    live = select(memories.c.id).where(memories.c.project_id == project.id, records.IS_LIVE)
    return set(connection.scalars(live.where(*filters.conditions(wanted, project.id))))


def _newest(
    connection: Connection, call: Call, projects: Sequence[Project], wanted: arguments.Search, prefix: str
) -> results.Search:
    """A search with no query: the latest memories that pass the filters."""
    latest = records.WITHOUT_BODY.where(records.IN_PROJECT, records.IS_LIVE, *records.under(prefix))
    latest = latest.order_by(memories.c.updated_at.desc(), memories.c.id.desc()).limit(wanted.limit + 1)
    found = [
        (project, call.branches.choose(connection, memory))
        for project in projects
        for memory in records.fetch(
            connection, latest.where(*filters.conditions(wanted, project.id)), {"project_id": project.id}
        )
    ]
    found.sort(key=lambda pair: -pair[1].updated_at)
    page = results.Search(results=[_match(call, project, memory, wanted) for project, memory in found[: wanted.limit]])
    if len(found) > wanted.limit:
        page.hint = "There are more: raise `limit`, or narrow the filters."
    elif not found:
        page.hint = _NONE_PASS if projects else NO_PROJECT_YET
    return page


def _match(call: Call, project: Project, memory: StoredMemory, wanted: arguments.Search) -> results.Match:
    label = call.label(project)
    return results.Match(
        path=memory.path,
        title=memory.title,
        summary=beyond_title(memory.title, memory.summary),
        updated_at=clock.to_datetime(memory.updated_at).replace(microsecond=0),
        project=label,
        stale=memory.stale,
        other_version=call.branches.other_version(memory),
        cites=memory.checked_cites if wanted.with_cites and not label else [],
    )
