"""memory_ingest."""

from collections.abc import Iterator, Sequence

from sqlalchemy import update

from mimir.access.audit import printable
from mimir.access.roles import Project
from mimir.contract import arguments, limits, results
from mimir.contract.errors import InvalidParams, InvalidPath, TooLarge
from mimir.contract.results import Skipped
from mimir.memory import importing, lookup
from mimir.memory.branches import store as branches
from mimir.memory.context import Call
from mimir.memory.importing import Incoming
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.drafts import Draft
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import memories


@tool("memory_ingest", "writes", "Import up to 500 text files as memories.")
def ingest(call: Call, wanted: arguments.Ingest) -> results.Ingested:
    limits.check_size("The ingest", len(wanted.files), limits.INGEST_FILES, "files")
    prefix = drafts.clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    project = call.check_may_write(wanted)
    outcome = results.Ingested(written=0, unchanged=0, skipped=[])
    prepared = _prepare(wanted.files, prefix, outcome)
    if not prepared:
        return outcome
    passages = _split_new_texts(call, project, [each.draft for each in prepared.values()])

    with call.change(wanted, may_create=True) as change:
        saves = []
        for incoming, existing in _with_stored(call, change, prepared, wanted.overwrite, outcome):
            memory = importing.version_of(incoming, existing)
            live = existing if existing and existing.is_live else None
            if live and live.says_the_same(memory):
                outcome.unchanged += 1
                _record_source(change, live, memory)
                continue
            why = existing and importing.protection(existing, incoming, memory.source, wanted.origin)
            if existing and why and not wanted.overwrite:
                reason = f"{existing.path} {why}. Set `overwrite` to replace it, or use another prefix."
                outcome.skipped.append(Skipped(path=incoming.name, reason=reason))
                continue
            outcome.written += 1
            if incoming.draft.redacted:
                outcome.redacted.append(results.Redacted(path=memory.path, lines=incoming.draft.redacted))
            if live and live.imported and incoming.file.unmerged and (evidence := importing.evidence_of(memory)):
                branches.keep_beside(change, memory, live, "import", evidence)
                outcome.unmerged += 1
            else:
                split = passages.get(memory.path) if memory.summary == incoming.draft.summary else None
                saves.append(Save(memory, existing, split or call.components.model.passages(memory)))
        if saves and (rewritten := [each for each in change.save(saves, "import") if each.version > 1]):
            branches.drop_repeated(change, rewritten)
        call.action.detail = f"{outcome.written} written, {outcome.unchanged} unchanged, {len(outcome.skipped)} skipped"
    return outcome


def _prepare(files: Sequence[arguments.File], prefix: str, outcome: results.Ingested) -> dict[str, Incoming]:
    """The files that can be stored, by path. The others go into the outcome."""
    prepared: dict[str, Incoming] = {}
    for file in files:
        try:
            incoming = importing.prepare(file, prefix)
        except (InvalidParams, InvalidPath, TooLarge) as error:
            name = printable(file.path, 2 * limits.PATH_CHARS)
            outcome.skipped.append(Skipped(path=name, reason=printable(str(error), 400)))
            continue
        if rival := prepared.get(incoming.draft.path):
            outcome.skipped.append(_same_path(incoming, rival))
        else:
            prepared[incoming.draft.path] = incoming
    return prepared


def _with_stored(
    call: Call, change: Change, prepared: dict[str, Incoming], overwrite: bool, outcome: results.Ingested
) -> Iterator[tuple[Incoming, StoredMemory | None]]:
    """Pairs each file with its memory, which may have been moved since the file was imported."""
    stored = records.at_paths(change.connection, change.project.id, prepared.keys())
    moved = lookup.moved_from(change.connection, change.project.id, [*prepared.keys() - stored.keys()])
    claimed: dict[int, Incoming] = {}
    for path, incoming in prepared.items():
        existing = stored.get(path)
        if existing and existing.path != path and incoming.parsed.is_export and existing.path in prepared:
            existing = None  # the export of a stored pair, `x` and `x.md`
        if (went := moved.get(path)) and went.source in (incoming.parsed.source, None):
            if went.project_id == change.project.id:
                existing = went
            elif not overwrite:
                word = lookup.where_it_went(change.connection, call, change.project, path, went)
                outcome.skipped.append(
                    Skipped(path=incoming.name, reason=f"{word} Set `overwrite` to import it again.")
                )
                continue
        if existing and (rival := claimed.setdefault(existing.id, incoming)) is not incoming:
            outcome.skipped.append(_same_path(incoming, rival))
        else:
            yield incoming, existing


def _same_path(incoming: Incoming, rival: Incoming) -> Skipped:
    reason = f"It gives the same path, {rival.draft.path}, as {rival.name}. Rename one of them."
    return Skipped(path=incoming.name, reason=reason)


def _record_source(change: Change, live: StoredMemory, same: StoredMemory) -> None:
    """An unchanged import needs no version, but what is known of its file may be new."""
    if live.imported and live.source in (None, same.source) and live.source_hash != same.source_hash:
        known = update(memories).values(source=same.source, source_hash=same.source_hash)
        change.connection.execute(known.where(memories.c.id == live.id))


def _split_new_texts(call: Call, project: Project | None, prepared: list[Draft]) -> dict[str, PassageSet | None]:
    """Splits texts into passages before the lock is taken, except those that a repeated ingest will find unchanged."""
    if not call.components.model.get():
        return {}
    with call.read() as connection:
        stored = records.at_paths(connection, project.id, [draft.path for draft in prepared]) if project else {}
    same = {(path, memory.body) for path, memory in stored.items() if memory.is_live}
    return {each.path: call.components.model.passages(each) for each in prepared if (each.path, each.body) not in same}
