"""Moving a memory or a folder, and acting on the memories that are selected in a list."""

from contextlib import suppress

from starlette.responses import Response

from mimir.contract.errors import Conflict, NotFound
from mimir.contract.results import Moved
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.memory.review import browsing, tidying
from mimir.memory.review.browsing import Record
from mimir.memory.store.drafts import clean_path
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.memory import read_record
from mimir.server.web.rendering import counted, url
from mimir.server.web.seen import seen_in, selection_in


def act_on_selection(visit: Visit) -> Response:
    """Any list's form may post here, and is led back to that list."""
    action, selection = visit.form.choice("do", ("pin", "unpin", "move", "delete")), selection_in(visit.form)
    if action == "move":
        _selected(visit)
        return visit.redirect(visit.at("move", selected=" ".join(visit.form.getlist("selected"))))
    with visit.call(f"memory_{action}") as call:
        if action == "delete":
            tidying.delete(call, visit.scope, selection)
        else:
            tidying.pin(call, visit.scope, selection, action == "pin")
    done = {"pin": "Pinned {}.", "unpin": "Unpinned {}.", "delete": "Deleted {}. Restore any from the Deleted tab."}
    notice = done[action].format(counted(len(selection), "memory", "memories"))
    return visit.redirect(url(visit.request.scope["path"], **visit.query), notice)


def move_form(visit: Visit) -> Response:
    writable = [each.name for each in visit.services.projects.all(visit.caller) if each.allows("write")]
    projects = {name: name for name in (visit.project.name, PRIVATE_PROJECT, *writable)}
    if visit.query.text("selected"):
        return visit.render("move.html", projects=projects, selected=_selected(visit))
    path = clean_path(visit.query.text("path"))
    record, inside = _at_path(visit, path)
    if not (record or inside):
        raise NotFound(f"There is nothing at {path} to move.")
    return visit.render("move.html", projects=projects, selected=[], path=path, record=record, inside=inside)


def move(visit: Visit) -> Response:
    to, project = visit.form.text("to"), visit.form.text("to_project")
    if selection := selection_in(visit.query):
        with visit.call("memory_move") as call:
            return _after_move(visit, tidying.move(call, visit.scope, selection, to, project))
    seen = seen_in(visit.form)
    record, inside = _at_path(visit, seen.path)
    if seen.version:
        seen.require(record.stored if record else None)
    if (inside, bool(record)) != (visit.form.number("inside"), bool(seen.version)):
        raise Conflict(f"{seen.path} has changed since the page was shown, so nothing was moved. Look at it again.")
    moved = visit.tool("memory_move", path=seen.path, to=to, to_project=project, expected_version=seen.version or None)
    return _after_move(visit, moved, is_one=not inside)


def _after_move(visit: Visit, moved: Moved, *, is_one: bool = False) -> Response:
    home = f"/projects/{moved.project or visit.project.name}"
    address = url(f"{home}/memory", path=moved.path) if is_one else url(home, folder=moved.path)
    return visit.redirect(address, f"Moved {counted(moved.moved, 'memory', 'memories')}. {moved.hint or ''}".strip())


def _selected(visit: Visit) -> list[Record]:
    fields = visit.query if visit.query.text("selected") else visit.form
    with visit.call("memory_list") as call:
        return tidying.selected(call, visit.scope, selection_in(fields))


def _at_path(visit: Visit, path: str) -> tuple[Record | None, int]:
    """The current memory at a path, and the number in the folder of that name."""
    with visit.call("memory_tree") as call:
        inside = browsing.count_inside(call, visit.scope, path)
    with suppress(NotFound):
        if (record := read_record(visit, path)[0]).stored.is_live:
            return record, inside
    return None, inside


PAGES = [
    Page("GET", "/projects/{project}/move", move_form, "write"),
    Page("POST", "/projects/{project}/move", move, "write", move_form),
]
