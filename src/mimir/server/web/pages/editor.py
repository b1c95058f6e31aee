"""Writing a memory, and editing one."""

from contextlib import suppress

from msgspec.structs import asdict
from starlette.responses import Response

from mimir.contract import arguments
from mimir.contract.errors import Conflict, InvalidParams, NotFound
from mimir.contract.results import Written
from mimir.memory.review.browsing import Record
from mimir.memory.review.seen import Seen
from mimir.memory.store.drafts import clean_path
from mimir.server.web import diffs
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.memory import following_moves, new_place, read_record
from mimir.server.web.seen import seen_in
from mimir.server.web.typed import Typed

KINDS = {kind: kind.capitalize() for kind in arguments.KINDS}
_NOTHING_SEEN = Seen("", 0)


def edit(visit: Visit) -> Response:
    if not visit.query.text("path"):
        folder = visit.query.text("folder")
        return render_editor(visit, f"{folder}/" if folder else "", Typed(), _NOTHING_SEEN)
    record, _ = read_record(visit, visit.query.text("path"))
    return render_editor(visit, record.memory.path, Typed.of(record.memory), seen_of(record))


def save(visit: Visit) -> Response:
    if (path := visit.form.text("path")).endswith("/"):
        raise InvalidParams(f"Give the memory a name after {path}, as in {path}indexes.")
    path, typed, seen = clean_path(path), Typed.sent_in(visit.form), seen_in(visit.form, "seen_")
    try:
        if seen.version and seen.path == path:
            notice = _edit(visit, seen, typed)
        else:
            written = visit.tool("memory_write", path=path, **asdict(typed), clear_cites=True, expected_version=0)
            path, notice = written.path, outcome(written)
    except (Conflict, NotFound):
        return _conflict(visit, path, typed, seen if seen.path == path else _NOTHING_SEEN)
    return visit.redirect(visit.at("memory", path=path), notice)


def retry(visit: Visit) -> Response:
    return render_editor(visit, visit.form.text("path"), Typed.sent_in(visit.form), seen_in(visit.form, "seen_"))


def render_editor(visit: Visit, path: str, typed: Typed, seen: Seen, /, **context: object) -> Response:
    return visit.render("editor.html", path=path, typed=typed, seen=seen, kinds=KINDS, **context)


def seen_of(record: Record) -> Seen:
    return Seen(record.memory.path, record.memory.version if record.stored.is_live else 0, record.stored.id)


def outcome(written: Written) -> str:
    if written.unchanged:
        return "Nothing changed."
    masked = " A secret in it was masked." if written.redacted else ""
    alike = f" It says nearly the same as {written.similar[0].path}." if written.similar else ""
    return f"Saved as version {written.version}.{masked}{alike}"


def _edit(visit: Visit, seen: Seen, typed: Typed) -> str:
    """Sends only what the person touched, so that a summary which the edit has made false is dropped."""
    record, _ = read_record(visit, seen.path)
    seen.require(record.stored)
    if not (touched := typed.touched(record.memory)):
        return "Nothing changed."
    if "body" in touched:
        touched["new_body"] = touched.pop("body")
    if "cites" in touched:
        touched |= {"cites": typed.cites_as_stored(record.memory), "clear_cites": True}
    written = visit.tool("memory_edit", path=seen.path, expected_version=seen.version, **touched)
    is_resummarised = written.hint and "summary" not in touched
    return outcome(written) + " The summary now follows the new text." * bool(is_resummarised)


def _conflict(visit: Visit, path: str, typed: Typed, seen: Seen) -> Response:
    """Shows what happened meanwhile. The form now names that version, so that saving again replaces it."""
    if seen.version and (place := new_place(visit, path)) and place[0] == visit.project.name:
        path = place[1]
    theirs, lines, now_seen = _version(visit, path), [], Seen(path, 0)
    if theirs and theirs.stored.is_live:
        shown = _version(visit, path, seen.version) if seen.version and seen.id in (0, theirs.stored.id) else None
        typed = typed.rebased(shown.memory, theirs.memory) if shown else typed
        lines, now_seen = diffs.changes(shown.memory if shown else None, theirs.memory), seen_of(theirs)
    conflict = {"theirs": theirs, "lines": lines, "was_moved": seen.path not in ("", path)}
    response = render_editor(visit, path, typed, now_seen, **conflict)
    response.status_code = 409
    return response


def _version(visit: Visit, path: str, version: int = 0) -> Record | None:
    with suppress(NotFound):
        return read_record(visit, path, version)[0]
    return None


PAGES = [
    Page("GET", "/projects/{project}/edit", following_moves(edit), "write"),
    Page("POST", "/projects/{project}/edit", save, "write", retry, "bulk"),
]
