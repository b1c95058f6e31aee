"""Labelled retrieval sets in BEIR layout, and the score of a ranking against their labels."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.system import TOP, Document
from benchmarks.wire import BenchmarkError


class Question(NamedTuple):
    text: str
    grades: dict[int, int]  # by document number


class Project(NamedTuple):
    documents: list[Document]
    questions: list[Question]


def ndcg(ranking: Sequence[int], grades: Mapping[int, int]) -> float:
    """nDCG@10 with the grade as the gain, as trec_eval and so BEIR compute it."""
    found = (grades.get(number, 0) for number in ranking[:TOP])
    return _dcg(found) / ideal_dcg(grades)


def ideal_dcg(grades: Mapping[int, int]) -> float:
    return _dcg(sorted(grades.values(), reverse=True)[:TOP])


def read_projects(folder: Path) -> list[Project]:
    """One project for each `group` that has questions. A set without groups is one project.

    Adversarial questions, and those with no relevant document, are left out. A relevant document
    that the corpus lacks still counts towards the ideal ranking.
    """
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
    projects: defaultdict[str | None, Project] = defaultdict(lambda: Project([], []))
    for row in _rows(folder / "corpus.jsonl"):
        number, title, text = numbers[str(row["_id"])], (row.get("title") or "").strip(), row.get("text") or ""
        if body := text if text.strip() else title:
            projects[row.get("group")].documents.append(Document(number, title, body))
    labels = _read_labels(folder)
    for row in _rows(folder / "queries.jsonl"):
        grades = labels.get(str(row["_id"]))
        if not grades or row.get("category") == "adversarial":
            continue
        if row.get("group") not in projects:
            raise BenchmarkError(f"{folder}: no document is in the group of question {row['_id']}")
        question = Question(row["text"], {numbers[document]: grade for document, grade in grades.items()})
        projects[row.get("group")].questions.append(question)
    if asked := [project for project in projects.values() if project.questions]:
        return asked
    raise BenchmarkError(f"{folder}: no question has a relevant document")


def _dcg(gains: Iterable[int]) -> float:
    return sum(max(gain, 0) / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _rows(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from map(json.loads, filter(bytes.strip, file))


def _read_labels(folder: Path) -> dict[str, dict[str, int]]:
    path = next((path for path in (folder / "qrels.tsv", folder / "qrels/test.tsv") if path.exists()), None)
    if not path:
        raise BenchmarkError(f"{folder} has neither qrels.tsv nor qrels/test.tsv")
    labels: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for line in filter(str.strip, path.read_text("utf-8-sig").splitlines()):
        question, document, grade = line.split("\t")
        if grade != "score" and int(grade) > 0:
            labels[question][document] = int(grade)
    return labels
