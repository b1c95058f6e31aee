"""One memory: its page and its history, and the buttons on them."""

from contextlib import suppress
from functools import partial

from starlette.responses import Response

from mimir.contract import arguments
from mimir.contract.errors import NotFound
from mimir.contract.links import targets
from mimir.memory.editing import has_own_summary
from mimir.memory.review import browsing, tidying
from mimir.memory.review.browsing import Record, Surroundings
from mimir.server.web import diffs, prose
from mimir.server.web.page import Handler, Page, Visit
from mimir.server.web.paging import PAGE_SIZE
from mimir.server.web.rendering import url
from mimir.server.web.seen import LARGEST_ID, seen_in


def memory(visit: Visit) -> Response:
    current, latest = read_record(visit, visit.query.text("path"), visit.query.number("version"))
    branch_version, path = visit.query.number("unmerged", most=LARGEST_ID), current.memory.path
    with visit.call("memory_links") as call:
        around = browsing.surroundings(call, visit.scope, current, branch_version)
    record = around.branch_versions.get(branch_version, current)
    body = record.memory.body = record.stored.body
    if (section := visit.query.text("section")) and (start := prose.start_of(body, section)):
        return visit.redirect(visit.at("memory", **dict(visit.query, section=None, after=start)))
    as_written = bool(visit.query.text("source"))
    rendered, after = (
        (prose.as_written(body), None)
        if as_written
        else prose.render(body, record.memory.title, partial(_link, visit, path, around), visit.query.number("after"))
    )
    return visit.render(
        "memory.html",
        record=record,
        memory=record.memory,
        latest=latest,
        around=around,
        branch_version=branch_version if record is not current else None,
        branch_changes=diffs.changes(current.memory, record.memory) if record is not current else [],
        rendered=rendered,
        after=after,
        as_written=as_written,
        has_own_summary=has_own_summary(record.stored),
    )


def history(visit: Visit) -> Response:
    chosen, latest = read_record(visit, visit.query.text("path"), visit.query.number("version"))
    path, earlier = chosen.memory.path, None
    if chosen.memory.version > 1:
        with suppress(NotFound):  # past retention
            earlier = read_record(visit, path, chosen.memory.version - 1)[0]
    with visit.call("memory_history") as call:
        wanted = arguments.History(project=visit.project.name, path=path)
        versions = browsing.versions(call, wanted, visit.query.number("after"), PAGE_SIZE + 1)
    lines = diffs.changes(earlier.memory if earlier else None, chosen.memory)
    if earlier and earlier.stored.path != chosen.stored.path:
        lines[:0] = [("gone", f"Path: {earlier.stored.path}"), ("added", f"Path: {chosen.stored.path}")]
    return visit.render(
        "history.html",
        chosen=chosen,
        latest=latest,
        earlier=earlier,
        lines=lines,
        versions=versions[:PAGE_SIZE],
        after=versions[PAGE_SIZE - 1].memory.version if len(versions) > PAGE_SIZE else None,
    )


def act(visit: Visit) -> Response:
    actions = {"delete": delete, "restore": _restore, "discard": _discard}
    notice = actions[visit.form.choice("do", actions)](visit)
    return visit.redirect(visit.at("memory", path=visit.form.text("path")), notice)


def delete(visit: Visit) -> str:
    with visit.call("memory_delete") as call:
        tidying.delete_one(call, visit.scope, seen := seen_in(visit.form))
    return f"Deleted {seen.path}."


def read_record(visit: Visit, path: str, version: int = 0) -> tuple[Record, int]:
    with visit.call("memory_read") as call:
        return browsing.record(call, arguments.Read(project=visit.project.name, path=path, version=version or None))


def new_place(visit: Visit, path: str) -> tuple[str, str] | None:
    with visit.call("memory_read") as call:
        return browsing.new_place(call, visit.scope, path)


def following_moves(handler: Handler) -> Handler:
    """Makes the page of a former path lead to the same page of the new one."""

    def follow(visit: Visit) -> Response:
        try:
            return handler(visit)
        except NotFound:
            if visit.error or not (place := new_place(visit, old := visit.query.text("path"))):
                raise
        page = visit.request.scope["path"].rpartition("/")[2]
        address = url(f"/projects/{place[0]}/{page}", **dict(visit.query, path=place[1]))
        return visit.redirect(address, f"{old} was moved here.")

    return follow


def _restore(visit: Visit) -> str:
    seen, version = seen_in(visit.form), visit.form.number("restore") or None
    seen.require(read_record(visit, seen.path)[0].stored, must_be_live=False)
    written = visit.tool("memory_restore", path=seen.path, version=version, expected_version=seen.version)
    return "It is already like that." if written.unchanged else f"Restored as version {written.version}."


def _discard(visit: Visit) -> str:
    with visit.call("memory_discard") as call:
        tidying.discard_branch_version(call, visit.scope, visit.form.number("unmerged", most=LARGEST_ID))
    return "Discarded the unmerged version."


def _link(visit: Visit, path: str, around: Surroundings, href: str, section: str) -> prose.Link:
    if not href:
        return prose.Link(visit.at("memory", **dict(visit.query, section=section, after=None)))
    if not (end := around.links.get(href)):
        meant = next(iter(targets(href, path)), "")
        return prose.Link(visit.at("memory", path=meant) if meant else visit.at(), href in around.links)
    is_folder = end.memory_id is None
    return prose.Link(visit.at(folder=end.path) if is_folder else visit.at("memory", path=end.path, section=section))


PAGES = [
    Page("GET", "/projects/{project}/memory", following_moves(memory), "read"),
    Page("POST", "/projects/{project}/memory", act, "write", memory),
    Page("GET", "/projects/{project}/history", following_moves(history), "read"),
]
