"""Finds the agents' transcripts of the sessions in one checkout."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mimir.agents.setup.configs import locate
from mimir.contract.agents import AGENTS
from mimir.contract.agents.agent import Agent
from mimir.contract.agents.history import History, Transcript


def agent_histories() -> Iterator[tuple[Agent, History, Path]]:
    """Each agent whose own files Mimir can read, with their folder on this machine."""
    for agent in AGENTS.values():
        if agent.history:
            yield agent, agent.history, Path(*locate(agent, agent.history.folder, None))


def transcripts_of(root: Path) -> list[tuple[Agent, Transcript]]:
    """The sessions that ran in the checkout at `root`, newest first."""
    found = [
        (agent, transcript)
        for agent, history, folder in agent_histories()
        for transcript in history.transcripts(folder)
        if _checkout_root(transcript.folder) == root
    ]
    return sorted(found, key=lambda pair: -pair[1].changed_at)


def _checkout_root(folder: Path) -> Path | None:
    """The checkout around a folder. None if the folder is gone, since it may have been a repository of its own."""
    with suppress(OSError, ValueError):
        folder = folder.resolve(strict=True)
        return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    return None
