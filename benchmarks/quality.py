"""Retrieval quality on sets in BEIR layout: nDCG@10, and doubt on questions that nothing bears on.

    python -m benchmarks.quality stackfaq/ cranfield/ --system mimir mem0

Each group of a set is a project. Documents are written one by one under neutral paths, and
questions wait until all are embedded. Unrelated questions come from the other sets given, or
from --unrelated.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import report
from benchmarks.beir import Project, ndcg, read_projects
from benchmarks.registry import SYSTEMS
from benchmarks.stores import Stores
from benchmarks.system import System

UNRELATED_QUESTIONS = 200


class Score(NamedTuple):
    ndcg: float
    questions: int
    unanswered: float
    unrelated_silent: float | None


def evaluate(system: System, projects: Sequence[Project], unrelated: Sequence[str]) -> Score:
    scores: list[float] = []
    empty: list[bool] = []
    silent: list[bool] = []
    for index, project in enumerate(projects):
        if index:
            system.open_empty_project()
        for document in project.documents:
            system.write(document)
        system.settle()
        for question in project.questions:
            scores.append(ndcg(ranking := system.search(question.text), question.grades))
            empty.append(not ranking)
        silent += [not system.claims_a_match(question) for question in unrelated[index :: len(projects)]]
    return Score(fmean(scores), len(scores), fmean(empty), fmean(silent) if silent else None)


def draw_unrelated(sets: Sequence[Sequence[Project]]) -> list[str]:
    """As many questions from each set."""
    drawn: list[str] = []
    for projects in sets:
        questions = [question.text for project in projects for question in project.questions]
        drawn += random.Random(0).sample(questions, min(len(questions), UNRELATED_QUESTIONS // len(sets)))
    return drawn


def print_tables(names: Sequence[str], scores: dict[str, list[Score]]) -> None:
    rows = [[system, *_with_mean([score.ndcg for score in row], ".3f")] for system, row in scores.items()]
    report.print_table(["nDCG@10", *names, "mean"], rows)
    print()
    rows = [[system, *_with_mean([score.unanswered for score in row], ".1%")] for system, row in scores.items()]
    report.print_table(["Real questions that get nothing", *names, "mean"], rows)
    shares = {system: [score.unrelated_silent for score in row] for system, row in scores.items()}
    if any(share is not None for row in shares.values() for share in row):
        print()
        rows = [[system, *_with_mean(row, ".0%")] for system, row in shares.items()]
        report.print_table(["Unrelated questions that get nothing or only weak hits", *names, "mean"], rows)


def _with_mean(values: Sequence[float | None], style: str) -> list[str]:
    mean = fmean(value for value in values if value is not None)
    return [report.NOT_RUN if value is None else format(value, style) for value in (*values, mean)]


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--system", "--systems", nargs="+", action="extend", choices=SYSTEMS, help="default: mimir")
    parser.add_argument("--unrelated", nargs="+", type=Path, default=[], metavar="FOLDER")
    options = parser.parse_args()

    folders = [folder.resolve() for folder in options.folders]
    sources = [folder.resolve() for folder in options.unrelated] or folders
    sets = {folder: read_projects(folder) for folder in {*folders, *sources}}
    scores: dict[str, list[Score]] = {name: [] for name in options.system or ["mimir"]}
    for name, row in scores.items():
        for folder in folders:
            unrelated = draw_unrelated([sets[other] for other in sources if other != folder])
            with Stores(options.stores).scratch(SYSTEMS[name]) as system, system:
                row.append(evaluate(system, sets[folder], unrelated))
            report.note(f"{name} on {folder.name}: {row[-1].ndcg:.4f} over {row[-1].questions:,} questions")

    names = [folder.name for folder in folders]
    print_tables(names, scores)
    rows = [
        {"system": system, "set": name, **score._asdict()}
        for system, row in scores.items()
        for name, score in zip(names, row, strict=True)
    ]
    report.write_json(options.json, rows=rows)


if __name__ == "__main__":
    report.run(main)
