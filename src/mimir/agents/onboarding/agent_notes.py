"""The notes that agents keep in their built-in memory."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.agents.files.discovery import read_note
from mimir.agents.git.checkout import Checkout
from mimir.agents.onboarding.transcripts import agent_histories
from mimir.contract.arguments import File
from mimir.contract.errors import InvalidParams, TooLarge
from mimir.contract.results import Ingested, Skipped

_HEADING_OR_POINTER = re.compile(r"\s*(?:#.*|[-*] \[[^]]*\]\([^):]*\.md\).*)?")


class AgentNote(NamedTuple):
    file: Path
    name: str  # the agent, the repository unless it is for all of them, and the file's name


def agent_notes(checkout: Checkout | None) -> Iterator[AgentNote]:
    """The files of notes about this checkout, and those that an agent keeps for all projects."""
    for agent, history, folder in agent_histories():
        if history.user_notes and (folder / history.user_notes).is_file():
            yield AgentNote(folder / history.user_notes, f"{agent.name}/{history.user_notes}")
        if history.notes and checkout:
            # An agent may give all the worktrees of a repository the memory of the main one.
            main = Path(checkout.git("worktree", "list", "--porcelain").partition("\n")[0].removeprefix("worktree "))
            files = {file.name: file for root in (main, checkout.root) for file in sorted(history.notes(folder, root))}
            for name, file in files.items():
                yield AgentNote(file, f"{agent.name}/{checkout.repo}/{name}")


def import_note(client: Client, note: AgentNote) -> Ingested:
    """Sends one file. One that cannot be read or stored comes back as skipped, and the others are not held up."""
    try:
        text = read_note(note.file.resolve())
        if not _holds_no_notes(text):
            return client.ingest([File(note.name, text)])
    except (CheckoutError, InvalidParams, TooLarge) as error:
        return Ingested(written=0, unchanged=0, skipped=[Skipped(path=note.name, reason=str(error))])
    return Ingested(written=0, unchanged=0, skipped=[])


def _holds_no_notes(text: str) -> bool:
    """Whether a file is empty, or only an index of the files beside it."""
    return all(map(_HEADING_OR_POINTER.fullmatch, text.splitlines()))
