"""Decides what an imported file makes of the memory at its path."""

from typing import NamedTuple

from mimir.access.audit import printable
from mimir.contract import files, limits
from mimir.contract.arguments import Cite, Evidence, File, Origin
from mimir.contract.errors import InvalidParams, ServiceError
from mimir.contract.files import FileMemory, parse_file
from mimir.memory import editing
from mimir.memory.store import drafts
from mimir.memory.store.drafts import Draft
from mimir.memory.store.records import StoredMemory
from mimir.storage import clock

UPLOAD = "upload:"  # starts the source of a file that a browser sent, which has only a name


class Incoming(NamedTuple):
    """A file, parsed and masked."""

    name: str
    file: File
    prefix: str
    parsed: FileMemory
    draft: Draft
    is_edited_export: bool


def prepare(file: File, prefix: str) -> Incoming:
    drafts.checked_name(file.path)
    is_upload = (file.source or "").startswith(UPLOAD)
    parsed = parse_file(File(file.path, file.body) if is_upload else file, prefix)
    if not (parsed.body.strip("\ufeff \t\r\n") or parsed.title):
        raise InvalidParams("The file is empty.")
    if is_upload and not parsed.is_export:
        parsed.source = f"{UPLOAD}{parsed.source}"
    is_edited = bool(parsed.checksum and parsed.checksum != files.checksum(parsed))
    name = printable(file.path, 2 * limits.PATH_CHARS)
    return Incoming(name, file, prefix, parsed, _draft(parsed, file, parsed.title, parsed.summary), is_edited)


def version_of(incoming: Incoming, existing: StoredMemory | None) -> StoredMemory:
    """The version that the file would be."""
    parsed, draft = incoming.parsed, incoming.draft
    live = existing if existing and existing.is_live else None
    if incoming.is_edited_export and live:  # its front matter still describes the text that was exported
        title, summary = editing.kept_labels(live, draft.body)
        title = title if parsed.title == live.title else parsed.title
        draft = _draft(parsed, incoming.file, title, summary if parsed.summary == live.summary else parsed.summary)
    memory = draft.over(existing)
    if not live:
        memory.kind = draft.kind or "import"
    elif live.imported and not parsed.is_export:
        _follow_the_file(memory, draft, live, incoming)
    memory.path = draft.path
    memory.imported = parsed.imported and not incoming.is_edited_export
    memory.source = printable(parsed.source, 2 * limits.PATH_CHARS) if memory.imported and parsed.source else None
    is_watched = memory.source and not incoming.file.is_ignored
    memory.source_hash = (incoming.file.hash or files.text_hash(memory.body)) if is_watched else None
    if parsed.updated_at and not existing and not incoming.is_edited_export:
        memory.updated_at = max(1, clock.to_stored(parsed.updated_at))
    return memory


def protection(existing: StoredMemory, incoming: Incoming, source: str | None, origin: Origin | None) -> str | None:
    """Why an ingest must leave this memory alone, unless it is told to overwrite."""
    if existing.state == "superseded":
        return f"was superseded by {existing.superseded_by}"
    if existing.state == "deleted" or (existing.state == "erased" and not existing.imported):
        return "was deleted"
    if existing.is_live and (exported := incoming.parsed.checksum):
        return None if exported == files.checksum(existing) else "has changed since this file was exported"
    if not existing.imported:
        return f"was written or edited by {existing.author}"
    if existing.is_live and existing.source and (source != existing.source or source.startswith(UPLOAD)):
        return f"came from another file, {existing.source}"
    if is_ahead_of(existing, origin) and not incoming.file.unmerged:
        return "was imported from a newer commit than this checkout has fetched, so pull first"
    return None


def is_ahead_of(memory: StoredMemory, origin: Origin | None) -> bool:
    """Whether an import is of a later state of the repository than the caller knows."""
    return not (memory.source or "").startswith("outside:") and memory.is_newer_than(origin)


def evidence_of(memory: StoredMemory) -> Evidence | None:
    """An import is true where its file has that text."""
    if not (memory.source and memory.source_hash):
        return None
    return Evidence(present=[Cite(memory.source, hash=memory.source_hash)])


def _draft(parsed: FileMemory, file: File, title: str | None, summary: str | None) -> Draft:
    cites = parsed.cites if parsed.is_export else parsed.cites or None
    return drafts.draft(parsed.path, parsed.body, title, summary, cites=cites, options=parsed, file=file.path)


def _follow_the_file(memory: StoredMemory, draft: Draft, live: StoredMemory, incoming: Incoming) -> None:
    """The file decides kind, pin and citations, except those that a person has changed and the file has not."""
    try:
        before = (
            incoming.parsed
            if live.body == draft.body
            else parse_file(File(incoming.file.path, live.body, incoming.file.source), incoming.prefix)
        )
    except ServiceError:
        before = FileMemory(path="", body="")
    memory.kind = live.kind if draft.kind == before.kind and live.kind != "import" else draft.kind or "import"
    memory.pinned = live.pinned if bool(draft.pinned) == bool(before.pinned) else bool(draft.pinned)
    added = [cite for cite in live.cites if cite not in before.cites and cite.file != live.source]
    memory.cites = list(dict.fromkeys([*(draft.cites or []), *added]))[: limits.CITES]
