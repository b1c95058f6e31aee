"""memory_ingest."""

from mimir.access.audit import printable
from mimir.access.roles import Project
from mimir.contract import arguments, limits, results
from mimir.contract.errors import InvalidParams, InvalidPath, TooLarge
from mimir.contract.files import FileMemory, parse_file
from mimir.contract.results import Skipped
from mimir.memory.context import Call
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Save
from mimir.memory.store.drafts import Draft
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage import clock


@tool("memory_ingest", "writes", "Import up to 500 text files as memories.")
def ingest(call: Call, wanted: arguments.Ingest) -> results.Ingested:
    limits.check_size("The ingest", len(wanted.files), limits.INGEST_FILES, "files")
    prefix = drafts.clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    project = call.check_may_write(wanted)
    outcome = results.Ingested(written=0, unchanged=0, skipped=[])
    prepared: dict[str, tuple[str, Draft, FileMemory]] = {}
    for file in wanted.files:
        name = printable(file.path, 2 * limits.PATH_CHARS)
        try:
            draft, parsed = _draft(file, prefix)
        except (InvalidParams, InvalidPath, TooLarge) as error:
            outcome.skipped.append(Skipped(path=name, reason=printable(str(error), 400)))
            continue
        if draft.path in prepared:
            reason = f"It gives the same path, {draft.path}, as {prepared[draft.path][0]}. Rename one of them."
            outcome.skipped.append(Skipped(path=name, reason=reason))
        else:
            prepared[draft.path] = name, draft, parsed
    if not prepared:
        return outcome
    passages = _split_new_texts(call, project, [draft for _, draft, _ in prepared.values()])

    with call.change(wanted, may_create=True) as change:
        stored = records.at_paths(change.connection, change.project.id, list(prepared))
        saves = []
        for path, (name, draft, parsed) in prepared.items():
            existing = stored.get(path)
            if not existing or not existing.is_live:
                draft.kind = draft.kind or "import"
            elif existing.imported:  # the file alone decides, so a line taken out of its front matter counts too
                draft.kind, draft.pinned, draft.cites = draft.kind or "import", bool(draft.pinned), draft.cites or []
            memory = draft.over(existing)
            memory.imported, memory.path = parsed.imported, path
            if parsed.updated_at and not existing:
                memory.updated_at = max(1, clock.to_stored(parsed.updated_at))
            if existing and existing.is_live and existing.says_the_same(memory):
                outcome.unchanged += 1
            elif existing and not wanted.overwrite and (why := _protection(existing)):
                outcome.skipped.append(Skipped(path=name, reason=f"{path} {why}. Set `overwrite` to replace it."))
            else:
                saves.append(Save(memory, existing, passages.get(path) or call.components.model.passages(draft)))
                if draft.redacted:
                    outcome.redacted.append(results.Redacted(path=path, lines=draft.redacted))
        outcome.written = len(change.save(saves, "import")) if saves else 0
        call.action.detail = f"{outcome.written} written, {outcome.unchanged} unchanged, {len(outcome.skipped)} skipped"
    return outcome


def _draft(file: arguments.File, prefix: str) -> tuple[Draft, FileMemory]:
    drafts.checked_name(file.path)
    parsed = parse_file(file, prefix)
    if not (parsed.body.strip("\ufeff \t\r\n") or parsed.title):
        raise InvalidParams("The file is empty.")
    is_export = parsed.title is not None
    cites = parsed.cites if is_export else parsed.cites or None
    labels = parsed.title, parsed.summary
    return drafts.draft(parsed.path, parsed.body, *labels, cites=cites, options=parsed, file=file.path), parsed


def _split_new_texts(call: Call, project: Project | None, prepared: list[Draft]) -> dict[str, PassageSet | None]:
    """Splits texts into passages before the lock is taken, except those that a repeated ingest will find unchanged."""
    if not call.components.model.get():
        return {}
    with call.read() as connection:
        stored = records.at_paths(connection, project.id, [draft.path for draft in prepared]) if project else {}
    same = {(path, memory.body) for path, memory in stored.items() if memory.is_live}
    return {each.path: call.components.model.passages(each) for each in prepared if (each.path, each.body) not in same}


def _protection(existing: StoredMemory) -> str | None:
    """Why an ingest must leave this memory alone."""
    if existing.state == "superseded":
        return f"was superseded by {existing.superseded_by}"
    if existing.state == "deleted" or (existing.state == "erased" and not existing.imported):
        return "was deleted"
    if not existing.imported:
        return f"was written or edited by {existing.author}"
    return None
