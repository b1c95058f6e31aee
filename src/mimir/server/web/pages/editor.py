"""Writing, deleting and restoring a memory."""

import re
from contextlib import suppress

from msgspec import Struct
from starlette.responses import Response

from mimir.contract.arguments import KINDS, Cite
from mimir.contract.errors import Conflict, NotFound
from mimir.contract.markdown import describe
from mimir.contract.results import Memory, Written
from mimir.memory.store.drafts import clean_path
from mimir.server.web import diffs
from mimir.server.web.forms import Fields
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.memories import read_record


class Typed(Struct, kw_only=True):
    """What the editor holds. An empty title or summary follows the body."""

    path: str
    title: str = ""
    summary: str = ""
    body: str = ""
    kind: str = "note"
    pinned: bool = False
    cites: list[Cite] = []
    replaces: str = ""  # the path whose `version` the writer has seen
    version: int = 0


def edit(visit: Visit) -> Response:
    if not visit.query.text("path"):
        folder = visit.query.text("folder")
        return _editor(visit, Typed(path=f"{folder}/" if folder else ""))
    record, _ = read_record(visit, visit.query.text("path"))
    memory = record.memory
    title, summary = describe(memory.body or "", memory.path)
    typed = Typed(
        path=memory.path,
        title=memory.title if memory.title != title or not (memory.body or "").strip() else "",
        summary=memory.summary or "" if memory.summary != summary else "",
        body=memory.body or "",
        kind=memory.kind,
        pinned=memory.pinned,
        cites=memory.cites,
        replaces=memory.path,
        version=memory.version if record.stored.is_live else 0,
    )
    return _editor(visit, typed)


def save(visit: Visit) -> Response:
    typed = _typed(visit.form)
    version = typed.version if clean_path(typed.path) == typed.replaces else 0
    body, cites = typed.body, typed.cites
    if seen := _version(visit, typed.path, version):
        # A browser changes the line endings of what it is given, which is no edit.
        body = seen.body or "" if body == _as_shown(seen.body) else body
        stored = {Cite("".join(cite.file.splitlines()), _as_shown(cite.quote) or None): cite for cite in seen.cites}
        cites = [stored.get(cite, cite) for cite in cites]
    try:
        written = visit.tool(
            "memory_write",
            **{name: getattr(typed, name) for name in ("path", "title", "summary", "kind", "pinned")},
            body=body,
            cites=cites,
            clear_cites=True,
            expected_version=version,
        )
    except Conflict:
        return _conflict(visit, typed, seen)
    return visit.redirect(visit.at("memory", path=written.path), _outcome(written))


def retry(visit: Visit) -> Response:
    return _editor(visit, _typed(visit.form))


def delete(visit: Visit) -> Response:
    path = visit.tool("memory_delete", path=visit.form.text("path")).path
    back = visit.at_same_page("review") if visit.form.text("from") == "review" else visit.at("memory", path=path)
    return visit.redirect(back, f"Deleted {path}.")


def restore(visit: Visit) -> Response:
    written = visit.tool("memory_restore", path=visit.form.text("path"), version=visit.form.number("version") or None)
    notice = "It is already like that." if written.unchanged else f"Restored as version {written.version}."
    return visit.redirect(visit.at("memory", path=written.path), notice)


def _editor(visit: Visit, typed: Typed, **conflict: object) -> Response:
    return visit.render("editor.html", typed=typed, kinds={kind: kind.capitalize() for kind in KINDS}, **conflict)


def _conflict(visit: Visit, typed: Typed, seen: Memory | None) -> Response:
    """Shows what happened meanwhile. The form now names that version, so that saving again replaces it."""
    typed.replaces, typed.version, theirs = clean_path(typed.path), 0, None
    with suppress(NotFound):
        record, _ = read_record(visit, typed.path)
        if record.stored.is_live:
            typed.version, theirs = record.memory.version, record.memory
    response = _editor(visit, typed, theirs=theirs, lines=diffs.changes(seen, theirs) if theirs else [])
    response.status_code = 409
    return response


def _version(visit: Visit, path: str, version: int) -> Memory | None:
    with suppress(NotFound):
        return read_record(visit, path, version)[0].memory if version else None
    return None


def _typed(form: Fields) -> Typed:
    pairs = zip(form.getlist("file"), form.getlist("quote"), strict=False)
    return Typed(
        **{name: form.text(name) for name in ("path", "title", "summary", "kind", "replaces")},
        body=form.get("body", ""),
        pinned="pinned" in form,
        cites=[Cite(file, quote or None) for file, quote in pairs if file.strip() or quote.strip()],
        version=form.number("version"),
    )


def _as_shown(text: str | None) -> str:
    return re.sub("\r\n?", "\n", text or "")


def _outcome(written: Written) -> str:
    if written.unchanged:
        return "Nothing changed."
    masked = " A secret in it was masked." if written.redacted else ""
    alike = f" It says nearly the same as {written.similar[0].path}." if written.similar else ""
    return f"Saved as version {written.version}.{masked}{alike}"


PAGES = [
    Page("GET", "/projects/{project}/edit", edit, "write"),
    Page("POST", "/projects/{project}/edit", save, "write", retry, "bulk"),
    Page("POST", "/projects/{project}/memory/delete", delete, "write"),
    Page("POST", "/projects/{project}/memory/restore", restore, "write"),
]
