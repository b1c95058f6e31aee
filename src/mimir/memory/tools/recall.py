"""memory_recall, which hooks call with a prompt, an error or files. Its usual answer is nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from mimir.access.roles import Project
from mimir.contract import frontmatter
from mimir.contract.recall import MOST_NOTES, RECALL_TOOL, Named, Note, Recall, Recalled, seen_key
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.memory import retrieval
from mimir.memory.context import Call
from mimir.memory.prompts import queries_of
from mimir.memory.store import citations
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.search.ranking import Hit
from mimir.search.snippets import snippet

THRESHOLD = 0.25  # docs/recall.md says how it was chosen
_FOR_ERRORS = 2  # errors resemble one another, and a note on one tends to quote it
_SHARE_OF_BEST = 0.25  # a match with less of the best one's relevance is left out
_WHOLE_CHARS = 900
_MOST_CITING = 60
_URGENCY = {"gotcha": 0, "convention": 1, "decision": 1}
# A changelog mentions every feature, and says nothing of how things stand now.
_CHANGELOG = re.compile(r"(?:^|/)(?:change-?logs?|changes|history|news|release[-_]?notes)(?:\.\w+)?$", re.IGNORECASE)


class Match(NamedTuple):
    memory: StoredMemory
    query: str
    hit: Hit


@tool(RECALL_TOOL, "reads")
def recall(call: Call, wanted: Recall) -> Recalled:
    with call.read() as connection:
        projects = call.readable(connection, wanted)
        own = next((project for project in projects if not call.label(project)), None)
        citing = _citing(connection, own, wanted.files) if own and wanted.files else []
        citing = [call.branches.choose(connection, memory) for memory in citing]
    if not (wanted.prompt or wanted.errors or wanted.files):
        retrieval.find(call, projects, "", "", 1)
    matches = best_matches(call, projects, wanted)
    # Documentation on the same subject would crowd out a teammate's note, so the notes are also judged by themselves.
    is_crowded = any(match.memory.imported for match in matches)
    written = best_matches(call, projects, wanted, without_imports=True) if is_crowded else matches
    matches = [match for match in matches if not _is_changelog(match.memory)]
    labels = {project.id: call.label(project) for project in projects}
    # What was seen keeps its place among the best, or asking twice would bring ever weaker matches.
    clear = {match.memory.id: match for each in (written, matches) for match in clear_matches(each, wanted)}
    candidates = {memory.id: memory for memory in (*(match.memory for match in clear.values()), *citing)}
    seen = set(wanted.seen)
    unseen = [each for each in candidates.values() if seen_key(labels[each.project_id], each.path) not in seen]
    notes = [_note(memory, labels[memory.project_id], clear.get(memory.id)) for memory in unseen[:MOST_NOTES]]
    for note, memory in zip(notes, unseen, strict=False):
        note.text += f"\n({other})" if (other := call.branches.other_version(memory)) else ""
    if notes:
        call.name_paths([note.path for note in notes if note.project != PRIVATE_PROJECT], "recalled")
        call.components.uses.count(unseen[:MOST_NOTES])
    call.action.is_trivial = not notes
    near = (match.memory for match in written if match.hit.relevance >= THRESHOLD / 2)
    related = next((Named(path=memory.path, project=labels[memory.project_id]) for memory in near), None)
    return Recalled(notes=notes, related=related, may_write=_may_write(call, projects))


def best_matches(call: Call, projects: Sequence[Project], wanted: Recall, without_imports: bool = False) -> list[Match]:
    """The top hits for the prompt and for each error, the most relevant first."""
    matches = []
    for query in (*queries_of(wanted.prompt), *wanted.errors):
        found = retrieval.find(call, projects, query, "", MOST_NOTES, without_imports=without_imports)
        is_embedding = found.shortfall and call.components.model.loaded
        for hit, memory in found.matches:
            # Until it is embedded, a long file is judged by its words alone, and it holds those of almost any prompt.
            is_guess = is_embedding and memory.imported and not hit.end
            matches.append(Match(memory, query, replace(hit, relevance=0) if is_guess else hit))
    best: dict[int, Match] = {}
    for match in sorted(matches, key=lambda match: -match.hit.relevance):
        best.setdefault(match.memory.id, match)
    return list(best.values())


def clear_matches(matches: Sequence[Match], wanted: Recall, threshold: float = THRESHOLD) -> list[Match]:
    """The best matches, if it is likely enough that one of them answers. Memories that are alike split that chance."""
    best = matches[:MOST_NOTES]
    if sum(match.hit.relevance for match in best) < threshold * (_FOR_ERRORS if wanted.errors else 1):
        return []
    return [match for match in best if match.hit.relevance >= _SHARE_OF_BEST * best[0].hit.relevance]


def _is_changelog(memory: StoredMemory) -> bool:
    return memory.imported and bool(_CHANGELOG.search(memory.path))


def _citing(connection: Connection, project: Project, files: Sequence[str]) -> list[StoredMemory]:
    """Pinned memories and gotchas first. An import cites its own source, which the agent has just read."""
    found = [
        memory for memory in citations.citing(connection, [project.id], files, _MOST_CITING) if not memory.imported
    ]
    return sorted(found, key=lambda memory: (not memory.pinned, _URGENCY.get(memory.kind, 2)))


def _note(memory: StoredMemory, project: str | None, match: Match | None) -> Note:
    text = memory.body[frontmatter.length(memory.body) :].strip()
    first_line, _, rest = text.partition("\n")
    if first_line.startswith("#") and first_line.strip("# \r") in memory.title:
        text = rest.strip()
    if partial := len(text) > _WHOLE_CHARS:
        shown = match and snippet(match.query, memory.body, match.hit.start, match.hit.end, _WHOLE_CHARS)
        text = ": ".join(filter(None, (shown.heading, shown.text))) if shown else memory.summary
    cites = [] if project else memory.checked_cites
    is_stale = memory.stale is not None
    return Note(
        path=memory.path, project=project, title=memory.title, text=text, partial=partial, stale=is_stale, cites=cites
    )


def _may_write(call: Call, projects: Sequence[Project]) -> bool:
    return not call.caller.read_only and (not projects or any(project.allows("write") for project in projects))
