"""Reading a project: its folders, search, one memory and its history, the deleted list and the digest."""

from contextlib import suppress

from starlette.responses import Response

from mimir.contract import arguments, limits
from mimir.contract.errors import NotFound
from mimir.contract.markdown import describe
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Record
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.records import RESTORABLE_DAYS
from mimir.server.web import diffs, prose
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import PAGE_SIZE

_RESULTS = 20


def browse(visit: Visit) -> Response:
    folder, query = clean_prefix(visit.query.text("folder")), visit.query.text("q")
    wanted = arguments.Tree(project=visit.project.name, path_prefix=folder, cursor=visit.query.text("folders_after"))
    with visit.call("memory_tree") as call:
        levels = browsing.tree(call, wanted)
    found, listed = None, []
    if query:
        found = visit.tool("memory_search", query=query, path_prefix=folder, limit=_RESULTS)
    else:
        page = visit.tool("memory_list", path_prefix=folder, cursor=visit.query.text("after"), limit=PAGE_SIZE + 1)
        listed = page.memories
    return visit.render(
        "memories.html",
        folder=folder,
        levels=levels,
        query=query,
        found=found,
        marked=prose.marked,
        memories=listed[:PAGE_SIZE],
        after=listed[PAGE_SIZE - 1].path if len(listed) > PAGE_SIZE else None,
    )


def memory(visit: Visit) -> Response:
    record, latest = read_record(visit, visit.query.text("path"), visit.query.number("version"))
    shown, body = record.memory, record.memory.body or ""
    as_written = bool(visit.query.text("source"))
    rendered, after = (
        (prose.as_written(body), None)
        if as_written
        else prose.render(
            body, shown.path, shown.title, lambda path: visit.at("memory", path=path), visit.query.number("after")
        )
    )
    return visit.render(
        "memory.html",
        record=record,
        memory=shown,
        latest=latest,
        rendered=rendered,
        after=after,
        as_written=as_written,
        has_own_summary=shown.summary != describe(body, shown.path)[1],
    )


def history(visit: Visit) -> Response:
    chosen, latest = read_record(visit, visit.query.text("path"), visit.query.number("version"))
    path, earlier = chosen.memory.path, None
    if chosen.memory.version > 1:
        with suppress(NotFound):  # past retention
            earlier = read_record(visit, path, chosen.memory.version - 1)[0].memory
    with visit.call("memory_history") as call:
        wanted = arguments.History(project=visit.project.name, path=path)
        versions = browsing.versions(call, wanted, visit.query.number("after"), PAGE_SIZE + 1)
    return visit.render(
        "history.html",
        chosen=chosen,
        latest=latest,
        earlier=earlier,
        lines=diffs.changes(earlier, chosen.memory),
        versions=versions[:PAGE_SIZE],
        after=versions[PAGE_SIZE - 1].memory.version if len(versions) > PAGE_SIZE else None,
    )


def deleted(visit: Visit) -> Response:
    with visit.call("memory_list") as call:
        records, after = browsing.retired(call, visit.scope, visit.query.position("after"), PAGE_SIZE)
    return visit.render("deleted.html", records=records, after=after, days=RESTORABLE_DAYS)


def digest(visit: Visit) -> Response:
    budget, task = visit.query.number("budget", arguments.Digest().budget_tokens), visit.query.text("q") or None
    found = visit.tool("memory_digest", budget_tokens=budget, query=task, path_prefix=visit.query.text("folder"))
    tokens = -(-len(found.text.encode()) // limits.BYTES_PER_TOKEN)
    return visit.render("digest.html", digest=found, budget=budget, tokens=tokens)


def read_record(visit: Visit, path: str, version: int = 0) -> tuple[Record, int]:
    with visit.call("memory_read") as call:
        return browsing.record(call, arguments.Read(project=visit.project.name, path=path, version=version or None))


PAGES = [
    Page("GET", "/projects/{project}", browse, "read"),
    Page("GET", "/projects/{project}/memory", memory, "read"),
    Page("GET", "/projects/{project}/history", history, "read"),
    Page("GET", "/projects/{project}/deleted", deleted, "read"),
    Page("GET", "/projects/{project}/digest", digest, "read"),
]
