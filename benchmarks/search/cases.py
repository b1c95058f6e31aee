"""The searches that weights are fitted to and judged on: labelled questions, and queries that nothing answers."""

import random
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.beir import Question, read_projects
from benchmarks.search.indexing import Indexer, document
from benchmarks.search.notes import KINDS, Note, read_notes, read_sections
from mimir.search.documents import Document
from mimir.search.index import ProjectIndex

NOTES = "short notes"
FEW_CORRECTED = "corrections among few notes"
_AGENT_PROMPTS = Path(__file__).parents[1] / "hooks/prompts/tuning.toml"
_SAMPLE = 120  # of each kind of case that is made up from a set's questions
_SMALL_SIZES = (1, 3, 6, 10, 15, 30, 60, 120)


class Project(NamedTuple):
    documents: list[Document]
    questions: list[tuple[str, Question]]  # each with its kind
    corrected: Sequence[tuple[int, int]] = ()  # the ids of an old fact and of its correction


class Case(NamedTuple):
    """`grades` is empty when nothing in the index answers the query."""

    kind: str
    index: ProjectIndex
    query: str
    grades: Mapping[int, int]
    exclude: frozenset[int] = frozenset()


def read_sets(folders: Sequence[Path]) -> dict[str, list[Project]]:
    """The sets in these folders, and the short notes that are meant for fitting."""
    sets = {
        folder.name: [
            Project([document(*row) for row in documents], [("asked", question) for question in questions])
            for documents, questions in read_projects(folder)
        ]
        for folder in folders
    }
    return sets | {NOTES: [*map(notes_project, read_notes("fit")), _prompts_project()]}


def notes_project(notes: Sequence[Note]) -> Project:
    numbers = {note.path: number for number, note in enumerate(notes)}
    return Project(
        [document(number, "", note.body, note.path) for number, note in enumerate(notes)],
        [
            (KINDS[note.mark], Question(text, {number: 1}))
            for number, note in enumerate(notes)
            for text in note.questions
        ],
        [(numbers[note.corrects], numbers[note.path]) for note in notes if note.corrects],
    )


def cases(name: str, sets: Mapping[str, list[Project]], indexer: Indexer) -> Iterator[Case]:
    """Every question of one set, then cases made from a sample of them, in projects both whole and cut down."""
    chance = random.Random(name)
    indexed = [(project, indexer.index(project.documents)) for project in sets[name]]
    asked = [(kind, index, question) for project, index in indexed for kind, question in project.questions]
    yield from (Case(kind, index, *question) for kind, index, question in asked)
    prompts = read_sections("prompts.txt")
    agents = tomllib.loads(_AGENT_PROMPTS.read_text())
    chatter = prompts["chatter"] + agents["chatter"] + agents["other"] + agents["unknown_errors"]
    others = [
        [question.text for project in projects for _, question in project.questions]
        for other, projects in sets.items()
        if other != name
    ]

    def in_a_prompt(text: str) -> str:
        openings, endings = (chance.sample(prompts[part], chance.randint(1, 2)) for part in ("openings", "endings"))
        return " ".join([*openings, text, *endings[chance.randint(0, 1) :]])

    def unanswerable(index: ProjectIndex) -> Iterator[Case]:
        yield Case("chatter", index, chance.choice(chatter), {})
        yield Case("unrelated", index, chance.choice(chance.choice(others)), {})

    for _, index, (text, grades) in chance.choices(asked, k=_SAMPLE):
        yield Case("in a prompt", index, in_a_prompt(text), grades)
        yield Case("unrelated prompt", index, in_a_prompt(chance.choice(chance.choice([*others, chatter]))), {})
        yield Case("answer removed", index, text, {}, frozenset(grades))
        yield from unanswerable(index)
    for size in _SMALL_SIZES * 2:
        documents, questions, _ = chance.choice(sets[name])
        by_id = {memory.id: memory for memory in documents}
        chosen = [question for _, question in chance.choices(questions, k=min(size, 6))]
        ids = {number for question in chosen for number in list(question.grades)[:1] if number in by_id}
        ids.update(chance.sample(sorted(by_id), min(size - len(ids), len(by_id))))
        index = indexer.index(by_id[number] for number in sorted(ids))
        for text, grades in chosen:
            yield Case("small project", index, text, {number: grades[number] for number in ids & grades.keys()})
            yield from unanswerable(index)
    if name == NOTES:
        yield from cut_down(sets[name], indexer)


def cut_down(projects: Sequence[Project], indexer: Indexer) -> Iterator[Case]:
    """The notes' questions in smaller projects, and easy searches, without which an easy match would seem outdated.

    A small project keeps its notes' neighbours too, or any two notes on one topic would be a fact and its correction.
    """
    chance = random.Random(0)
    for documents, questions, corrected in projects:
        facts = {number for kind, (_, grades) in questions if kind != "corrections" for number in grades}
        for size in (1, 2, 3, 4, 6, 10, 20, len(documents)):
            ids = set(chance.sample(range(len(documents)), min(size, len(documents))))
            ids |= {_neighbour(documents, number, chance) for number in sorted(ids)}
            ids |= {number for pair in corrected if not ids.isdisjoint(pair) for number in pair}
            index = indexer.index(documents[number] for number in sorted(ids))
            for number in sorted(ids & facts):
                words = documents[number].body.split()[: chance.randint(3, 6)]
                yield Case("own words", index, " ".join(words), {number: 1})
            for kind, question in questions if len(ids) < len(documents) else ():
                if not ids.isdisjoint(question.grades):
                    yield Case(FEW_CORRECTED if kind == "corrections" else "few notes", index, *question)


def _neighbour(documents: Sequence[Document], number: int, chance: random.Random) -> int:
    """Another note in the same folder, if there is one."""
    folder = documents[number].path.partition("/")[0]
    others = [other.id for other in documents if other.path.startswith(f"{folder}/") and other.id != number]
    return chance.choice(others or [number])


def _prompts_project() -> Project:
    notes = tomllib.loads(_AGENT_PROMPTS.read_text())["notes"]
    return notes_project(
        [
            Note(".", note["path"], note["body"], note.get("prompts", []) + note.get("errors", []), None)
            for note in notes
        ]
    )
