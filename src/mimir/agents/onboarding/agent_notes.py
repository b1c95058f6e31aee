"""The notes that agents keep in their built-in memory."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mimir.agents.git.checkout import Checkout
from mimir.agents.onboarding.transcripts import agent_histories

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


def holds_no_notes(text: str) -> bool:
    """Whether a file is empty, or only an index of the files beside it."""
    return all(map(_HEADING_OR_POINTER.fullmatch, text.splitlines()))
