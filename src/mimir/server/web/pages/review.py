"""Review: stale memories, near-duplicates, what agents wrote, and undoing a key."""

from starlette.responses import Response

from mimir.contract.errors import InvalidParams
from mimir.memory.review import queues, undo
from mimir.memory.review.undo_plan import Activity
from mimir.server.web.forms import Fields
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import PAGE_SIZE
from mimir.server.web.rendering import counted

_LARGEST_ID = 2**62


def stale(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        records, after = queues.stale(call, visit.scope, visit.query.text("after"), PAGE_SIZE)
    return visit.render("review_stale.html", records=records, after=after)


def mend(visit: Visit) -> Response:
    with visit.call("memory_mend") as call:
        queues.mend_cites(call, visit.scope, _seen(visit.form))
    return visit.redirect(visit.at_same_page("review"), f"Updated the citations of {visit.form.text('path')}.")


def duplicates(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        pairs, after, shortfall = queues.duplicates(call, visit.scope, visit.query.number("after"))
    return visit.render("review_duplicates.html", pairs=pairs, after=after, shortfall=shortfall)


def keep(visit: Visit) -> Response:
    kept, dropped = _seen(visit.form), _seen(visit.form, "other_")
    with visit.call("memory_supersede") as call:
        queues.supersede(call, visit.scope, kept, dropped)
    return visit.redirect(visit.at_same_page("review/duplicates"), f"{kept[0]} now supersedes {dropped[0]}.")


def writes(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        records, after = queues.agent_writes(call, visit.scope, visit.query.position("after"), PAGE_SIZE)
    return visit.render("review_writes.html", records=records, after=after)


def undo_write(visit: Visit) -> Response:
    with visit.call("memory_undo") as call:
        undo.undo_write(call, visit.scope, _seen(visit.form))
    return visit.redirect(visit.at_same_page("review/writes"), f"Undid the write to {visit.form.text('path')}.")


def preview(visit: Visit) -> Response:
    since = visit.query.text("since")
    with visit.call("memory_review") as call:
        keys, found = undo.active_credentials(call, visit.scope), None
        if visit.query.text("key"):
            after = visit.query.number("after", most=_LARGEST_ID)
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


def _seen(form: Fields, prefix: str = "") -> queues.Seen:
    return form.text(f"{prefix}path"), form.number(f"{prefix}version")


def _activity(fields: Fields) -> Activity:
    if not (key_id := fields.number("key")):
        raise InvalidParams("Choose a key.")
    return undo.activity(key_id, fields.moment("since"))


PAGES = [
    Page("GET", "/projects/{project}/review", stale, "read"),
    Page("POST", "/projects/{project}/review", mend, "write", stale),
    Page("GET", "/projects/{project}/review/duplicates", duplicates, "read"),
    Page("POST", "/projects/{project}/review/duplicates", keep, "write", duplicates),
    Page("GET", "/projects/{project}/review/writes", writes, "read"),
    Page("POST", "/projects/{project}/review/writes", undo_write, "write", writes),
    Page("GET", "/projects/{project}/review/undo", preview, "owner"),
    Page("POST", "/projects/{project}/review/undo", undo_key, "owner", preview),
]
