"""Review's near-duplicates: what differs between two, and keeping both, keeping one or merging them."""

from typing import NamedTuple

from markupsafe import Markup
from msgspec.structs import asdict, replace
from starlette.responses import Response

from mimir.contract import arguments
from mimir.contract.errors import Conflict
from mimir.contract.results import Memory
from mimir.memory.review import duplicates
from mimir.memory.review.browsing import Record
from mimir.server.web import diffs
from mimir.server.web.forms import checked
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.editor import outcome, render_editor, seen_of
from mimir.server.web.pages.memory import read_record
from mimir.server.web.paging import PAGE_SIZE
from mimir.server.web.seen import seen_in
from mimir.server.web.typed import Typed

_LONGEST_SHOWN_WHOLE = 1200  # characters


class Comparison(NamedTuple):
    """Short bodies are shown whole, and longer ones as the lines that differ. The longest have neither."""

    pair: tuple[Record, Record]  # the newer first
    bodies: tuple[Markup, Markup] | None = None
    lines: list[diffs.Line] | None = None


def pairs(visit: Visit) -> Response:
    with visit.call("memory_review") as call:
        found = duplicates.find(call, visit.scope, visit.query.number("after"), PAGE_SIZE)
    compared = [_compared(*pair) for pair in found.pairs]
    return visit.render("review_duplicates.html", compared=compared, after=found.next_skip, shortfall=found.shortfall)


def keep(visit: Visit) -> Response:
    one, other = seen_in(visit.form), seen_in(visit.form, "other_")
    if visit.form.choice("do", ("keep-one", "keep-both"), "keep-one") == "keep-both":
        with visit.call("memory_keep_both") as call:
            duplicates.keep_both(call, visit.scope, one, other)
        notice = f"{one.path} and {other.path} both stay, and will not be paired again."
    else:
        with visit.call("memory_supersede") as call:
            took_pin = duplicates.keep_one(call, visit.scope, one, other)
        notice = f"{one.path} now supersedes {other.path}{', and has its pin' * took_pin}."
    return visit.redirect(visit.at_same_page("review/duplicates"), notice)


def merge_form(visit: Visit) -> Response:
    """After a refusal it keeps what was typed, beside both memories as they now stand."""
    if not (visit.query.text("other_path") or visit.error):
        return visit.redirect(visit.at("review/duplicates"))
    kept, other = (read_record(visit, visit.query.text(name))[0] for name in ("path", "other_path"))
    typed = Typed.sent_in(visit.form) if visit.error else _combined(kept.memory, other.memory)
    merging = {"merging": _compared(kept, other), "other": seen_of(other)}
    return render_editor(visit, kept.memory.path, typed, seen_of(kept), **merging)


def merge(visit: Visit) -> Response:
    kept, other, typed = seen_in(visit.form, "seen_"), seen_in(visit.form, "other_"), Typed.sent_in(visit.form)
    both = [read_record(visit, seen.path)[0] for seen in (kept, other)]
    if gone := next((record for record in both if not record.stored.is_live), None):
        raise Conflict(f"{gone.memory.path} was {gone.stored.state} meanwhile, so nothing was merged.")
    typed = replace(typed, cites=typed.cites_as_stored(*(record.memory for record in both)))
    wanted = checked(arguments.Write, {"project": visit.project.name, "path": kept.path, **asdict(typed)})
    with visit.call("memory_supersede") as call:
        written = duplicates.merge(call, wanted, kept, other)
    notice = f"{'' if written.unchanged else outcome(written)} It supersedes {other.path}."
    return visit.redirect(visit.at("memory", path=written.path), notice.strip())


def _compared(newer: Record, older: Record) -> Comparison:
    one, other = newer.memory.body, older.memory.body
    if one is None or other is None:
        return Comparison((newer, older))
    if max(len(one), len(other)) <= _LONGEST_SHOWN_WHOLE:
        return Comparison((newer, older), diffs.with_own_words_marked(one, other))
    return Comparison((newer, older), lines=diffs.changes(older.memory, newer.memory))


def _combined(kept: Memory, other: Memory) -> Typed:
    """A start for the merged memory that leaves out nothing of either."""
    first, second = Typed.of(kept), Typed.of(other)
    known = {paragraph.strip() for paragraph in first.body.split("\n\n")}
    # Code cannot be taken apart at its blank lines.
    parts = [second.body] if "```" in second.body or "~~~" in second.body else second.body.split("\n\n")
    added = [part.rstrip() for part in parts if part.strip() not in known]
    return Typed(
        title=first.title or second.title,
        body="\n\n".join([first.body.rstrip(), *added]),
        kind=second.kind if first.kind in ("note", "import") and second.kind != "import" else first.kind,
        pinned=first.pinned or second.pinned,
        cites=list(dict.fromkeys([*first.cites, *second.cites])),
    )


PAGES = [
    Page("GET", "/projects/{project}/review/duplicates", pairs, "read"),
    Page("POST", "/projects/{project}/review/duplicates", keep, "write", pairs),
    Page("GET", "/projects/{project}/merge", merge_form, "write"),
    Page("POST", "/projects/{project}/merge", merge, "write", merge_form, "bulk"),
]
