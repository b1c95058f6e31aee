"""Review: stale memories, broken links, unused memories, what agents wrote, and undoing a key."""

from starlette.responses import Response

from mimir.contract.errors import InvalidParams
from mimir.memory.review import queues, undo
from mimir.memory.review.undo_plan import Activity
from mimir.server.web.forms import Fields
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.memory import delete
from mimir.server.web.pages.tidying import act_on_selection
from mimir.server.web.paging import PAGE_SIZE
from mimir.server.web.rendering import counted
from mimir.server.web.seen import LARGEST_ID, seen_in


def stale(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        records, after = queues.stale(call, visit.scope, visit.query.text("after"), PAGE_SIZE)
    return visit.render("review_stale.html", records=records, after=after)


def settle_stale(visit: Visit) -> Response:
    if visit.form.choice("do", ("mend", "delete"), "mend") == "delete":
        return visit.redirect(visit.at_same_page("review"), delete(visit))
    with visit.call("memory_mend") as call:
        queues.mend_cites(call, visit.scope, seen_in(visit.form))
    return visit.redirect(visit.at_same_page("review"), f"Updated the citations of {visit.form.text('path')}.")


def broken_links(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        found, after = queues.broken_links(call, visit.scope, visit.query.text("after"), PAGE_SIZE)
    return visit.render("review_links.html", found=found, after=after)


def never_used(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        records, after = queues.never_used(call, visit.scope, visit.query.position("after"), PAGE_SIZE)
    return visit.render("review_unused.html", records=records, after=after)


def writes(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        records, after = queues.agent_writes(call, visit.scope, visit.query.position("after"), PAGE_SIZE)
    return visit.render("review_writes.html", records=records, after=after)


def undo_write(visit: Visit) -> Response:
    with visit.call("memory_undo") as call:
        undo.undo_write(call, visit.scope, seen_in(visit.form))
    return visit.redirect(visit.at_same_page("review/writes"), f"Undid the write to {visit.form.text('path')}.")


def preview(visit: Visit) -> Response:
    since = visit.query.text("since")
    with visit.call("memory_review") as call:
        keys, found = undo.active_credentials(call, visit.scope), None
        if visit.query.text("key"):
            after = visit.query.number("after", most=LARGEST_ID)
            found = undo.preview(call, visit.scope, _activity(visit.query), after, PAGE_SIZE)
    return visit.render("review_undo.html", keys=keys, since=since, preview=found, most=undo.MOST_COUNTED)


def undo_key(visit: Visit) -> Response:
    wanted, done = _activity(visit.form), [undo.Progress(0, 0, next_after=0)]
    while (after := done[-1].next_after) is not None:
        with visit.call("memory_undo") as call:
            done.append(undo.undo_some(call, visit.scope, wanted, after))
    notice = f"Undid the key's changes to {counted(sum(part.undone for part in done), 'memory', 'memories')}."
    if left := sum(part.left for part in done):
        notice += f" Left {left:,} that someone else changed afterwards."
    return visit.redirect(visit.at("review/undo", key=wanted.credential_id, since=visit.form.text("since")), notice)


def _activity(fields: Fields) -> Activity:
    if not (key_id := fields.number("key")):
        raise InvalidParams("Choose a key.")
    return undo.activity(key_id, fields.moment("since"))


PAGES = [
    Page("GET", "/projects/{project}/review", stale, "read"),
    Page("POST", "/projects/{project}/review", settle_stale, "write", stale),
    Page("GET", "/projects/{project}/review/links", broken_links, "read"),
    Page("GET", "/projects/{project}/review/unused", never_used, "read"),
    Page("POST", "/projects/{project}/review/unused", act_on_selection, "write", never_used),
    Page("GET", "/projects/{project}/review/writes", writes, "read"),
    Page("POST", "/projects/{project}/review/writes", undo_write, "write", writes),
    Page("GET", "/projects/{project}/review/undo", preview, "owner"),
    Page("POST", "/projects/{project}/review/undo", undo_key, "owner", preview),
]
