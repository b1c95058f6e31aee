"""Importing files as memories, and pruning imports whose files are gone."""

from mimir.access.audit import printable
from mimir.access.roles import Project
from mimir.contract import arguments, limits, results
from mimir.contract.errors import InvalidParams, InvalidPath, TooLarge
from mimir.contract.files import parse_file
from mimir.contract.results import Skipped
from mimir.memory.context import Call
from mimir.memory.store import drafts, rows
from mimir.memory.store.changes import Save, is_unchanged
from mimir.memory.store.drafts import Draft
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.rows import MemoryRow
from mimir.storage import clock


def ingest(call: Call, wanted: arguments.Ingest) -> results.Ingested:
    limits.check_size("The ingest", len(wanted.files), limits.INGEST_FILES, "files")
    prefix = drafts.clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    project = call.check_may_write(wanted)
    outcome = results.Ingested(written=0, unchanged=0, skipped=[])
    prepared: dict[str, tuple[str, Draft]] = {}
    for file in wanted.files:
        call.components.traffic.give_way()
        name = printable(file.path, 2 * limits.PATH_CHARS)
        try:
            draft = _draft(file, prefix)
        except (InvalidParams, InvalidPath, TooLarge) as error:
            outcome.skipped.append(Skipped(path=name, reason=printable(str(error), 400)))
            continue
        if draft.path in prepared:
            reason = f"It gives the same path, {draft.path}, as {prepared[draft.path][0]}. Rename one of them."
            outcome.skipped.append(Skipped(path=name, reason=reason))
        else:
            prepared[draft.path] = name, draft
    if not prepared:
        return outcome
    cuts = _cut_new_texts(call, project, [draft for _, draft in prepared.values()])

    with call.change(wanted, may_create=True) as change:
        stored = rows.at_paths(change.connection, change.project.id, list(prepared))
        saves = []
        for path, (name, draft) in prepared.items():
            existing = stored.get(path)
            if not existing or existing.state != rows.LIVE:
                draft.kind = draft.kind or "import"
            elif existing.imported:  # the file alone decides, so a line taken out of its front matter counts too
                draft.kind, draft.pinned, draft.cites = draft.kind or "import", bool(draft.pinned), draft.cites or []
            if is_unchanged(draft, existing):
                outcome.unchanged += 1
            elif existing and not wanted.overwrite and (why := _protection(existing)):
                outcome.skipped.append(Skipped(path=name, reason=f"{path} {why}. Set `overwrite` to replace it."))
            else:
                saves.append(Save(draft, existing, cuts.get(path) or call.components.model.cut(draft)))
        for step in call.components.traffic.in_steps(saves, call.components.database.rows_a_step):
            change.save(step)
        outcome.written = len(saves)
        outcome.redacted = [
            results.Redacted(path=draft.path, lines=draft.redacted) for draft, _, _ in saves if draft.redacted
        ]
        call.action.detail = f"{outcome.written} written, {outcome.unchanged} unchanged, {len(outcome.skipped)} skipped"
    return outcome


def prune(call: Call, wanted: arguments.Prune) -> results.Counted:
    limits.check_size("The prune", len(wanted.paths), limits.INGEST_FILES, "paths")
    paths = [drafts.clean_path(path) for path in wanted.paths]
    with call.change(wanted) as change:
        found = rows.at_paths(change.connection, change.project.id, paths).values()
        gone = [row for row in found if row.state == rows.LIVE and row.imported]
        for row in gone:
            change.retire(row, rows.PRUNED)
        call.action.detail = f"{len(gone)} pruned"
    return results.Counted(count=len(gone))


def _draft(file: arguments.File, prefix: str) -> Draft:
    drafts.checked_name(file.path)
    parsed = parse_file(file, prefix)
    if not (parsed.body.strip("\ufeff \t\r\n") or parsed.title):
        raise InvalidParams("The file is empty.")
    is_export = parsed.title is not None
    cites = parsed.cites if is_export else parsed.cites or None
    draft = drafts.draft(
        parsed.path, parsed.body, parsed.title, parsed.summary, kind=parsed.kind, pinned=parsed.pinned, cites=cites
    )
    draft.imported = parsed.imported
    draft.updated_at = max(1, clock.to_stored(parsed.updated_at)) if parsed.updated_at else None
    return draft


def _cut_new_texts(call: Call, project: Project | None, prepared: list[Draft]) -> dict[str, PassageSet | None]:
    """Before the lock is taken, and not for the files that a repeated ingest will find unchanged."""
    if not call.components.model.get():
        return {}
    with call.components.database.read() as connection:
        stored = rows.at_paths(connection, project.id, [draft.path for draft in prepared]) if project else {}
    same = {(row.path, row.body) for row in stored.values() if row.state == rows.LIVE}
    new = [draft for draft in prepared if (draft.path, draft.body) not in same]
    return {draft.path: call.components.model.cut(draft) for draft in call.components.traffic.between(new)}


def _protection(existing: MemoryRow) -> str | None:
    """Why an ingest must leave this memory alone."""
    if existing.state == rows.SUPERSEDED:
        return f"was superseded by {existing.superseded_by}"
    if existing.state == rows.DELETED or (existing.state == rows.ERASED and not existing.imported):
        return "was deleted"
    if not existing.imported:
        return f"was written or edited by {existing.author}"
    return None
