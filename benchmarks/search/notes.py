"""Reads the short notes, corrections, look-alikes and prompts in data/, whose README gives the format."""

from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).with_name("data")
KINDS = {".": "facts", ">": "corrections", "~": "look-alikes"}


class Note(NamedTuple):
    mark: str
    path: str
    body: str
    questions: list[str]
    corrects: str | None  # a path


def read_notes(part: str) -> list[list[Note]]:
    """The projects of one folder in data/, each with its notes in the order in which they are written."""
    projects = []
    for file in sorted((DATA / part).glob("*.txt")):
        notes: list[Note] = []
        for line in file.read_text().splitlines():
            path, body, *questions = line[2:].split(" | ")
            notes.append(Note(line[0], path, body, questions, notes[-1].path if line[0] == ">" else None))
        # Some plain facts come after the corrections, or the newest note would always be the right one.
        late = {note.path for note in notes[::4] if note.mark == "."}
        projects.append(sorted(notes, key=lambda note: 2 if note.path in late else note.mark == ">"))
    return projects


def read_sections(name: str) -> dict[str, list[str]]:
    """The lines under each heading of a file in data/."""
    sections = [section.splitlines() for section in f"\n{(DATA / name).read_text()}".split("\n# ")[1:]]
    return {heading: lines for heading, *lines in sections}
