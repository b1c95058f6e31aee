"""What an agent keeps on the user's machine: transcripts of its sessions, and notes of its own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec


class Prompt(NamedTuple):
    text: str


class Reply(NamedTuple):
    text: str


class Command(NamedTuple):
    line: str
    output: str
    exit_code: int | None


Step = Prompt | Reply | Command


class Transcript(NamedTuple):
    """One session with the user. A subagent's is left out, since no person wrote its prompts."""

    folder: Path  # where the agent ran
    changed_at: float
    steps: Callable[[], Iterable[Step]]


class History(NamedTuple):
    """How to read an agent's own folder. The agents document none of it, so readers pass over what they do not know."""

    folder: str
    transcripts: Callable[[Path], Iterable[Transcript]]  # given that folder
    notes: Callable[[Path, Path], Iterable[Path]] | None = None  # given that folder and the root of a checkout
    user_notes: str | None = None  # a file of that folder with notes for all projects


def json_lines(file: Path) -> Iterator[Any]:
    """The records of a file. A line that is cut short, as the last one of a running session may be, is left out."""
    with suppress(OSError), file.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, RecursionError):
                yield msgspec.json.decode(line)


def text_of(content: object) -> str:
    """The text of a message, which is either a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(str(block["text"]) for block in content if isinstance(block, dict) and "text" in block)
    return content if isinstance(content, str) else ""
