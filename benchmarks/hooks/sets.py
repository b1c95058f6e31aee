"""Projects loaded into a server, with the prompts and errors that recall should answer and those it should not."""

import random
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.beir import read_projects
from benchmarks.mimir_server import Mimir, imported_path
from benchmarks.stores import Stores

_QUESTIONS = 100  # drawn from each public set


class Case(NamedTuple):
    text: str
    answers: frozenset[str] = frozenset()  # paths; none if the right answer is silence
    is_error: bool = False

    def is_met_by(self, delivered: set[str]) -> bool:
        return bool(delivered & self.answers) if self.answers else not delivered


class LoadedSet(NamedTuple):
    name: str
    server: Mimir
    cases: dict[str, list[Case]]  # by kind


def loaded_sets(stores: Stores, folders: Sequence[Path], prompts: str) -> Iterator[LoadedSet]:
    """The invented project of a file in `prompts/`, then the first project of each set in BEIR layout."""
    invented = tomllib.loads((Path(__file__).parent / f"prompts/{prompts}.toml").read_text(encoding="utf-8"))
    silent = {
        "chatter": [Case(text) for text in invented["chatter"]],
        "other subjects": [Case(text) for text in invented["other"]],
    }
    with _invented_project(stores, invented) as (server, cases):
        yield LoadedSet("agent-style prompts", server, cases | silent)
    for folder in folders:
        documents, questions = read_projects(folder)[0]
        drawn = random.Random(0).sample(questions, min(len(questions), _QUESTIONS))
        answerable = [Case(text, frozenset(map(imported_path, grades))) for text, grades in drawn]
        with stores.scratch(Mimir, documents) as server, server:
            server.search_in_full(documents[0].text[:100])
            yield LoadedSet(folder.name, server, {"answerable": answerable} | silent)


@contextmanager
def _invented_project(stores: Stores, invented: dict[str, Any]) -> Iterator[tuple[Mimir, dict[str, list[Case]]]]:
    def labelled(field: str) -> list[Case]:
        notes = invented["notes"]
        return [Case(text, frozenset([n["path"]]), field == "errors") for n in notes for text in n.get(field, [])]

    unknown = [Case(text, is_error=True) for text in invented["unknown_errors"]]
    with stores.scratch(Mimir) as server, server:
        for note in invented["notes"]:
            server.call("memory_write", path=note["path"], body=note["body"])
        server.settle()
        yield server, {"answerable": labelled("prompts"), "known errors": labelled("errors"), "unknown errors": unknown}
