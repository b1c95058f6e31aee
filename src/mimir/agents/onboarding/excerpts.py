"""Picks the moments that may teach something out of transcripts, by the rules that the hooks use in a live session."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from mimir import redact
from mimir.agents.hooks.failures import failure_lines
from mimir.agents.hooks.moments import prompt_moment, typed_by_user
from mimir.agents.hooks.shell import ShellCommand
from mimir.agents.onboarding.transcripts import transcripts_of
from mimir.contract.agents.history import Command, Prompt, Reply, Step
from mimir.contract.prompts import learn_text

DEFAULT_LIMIT = 40
_PROMPT_CHARS, _REPLY_CHARS, _COMMAND_CHARS = 600, 300, 200
_COMMANDS_BETWEEN = 3


class Excerpt(NamedTuple):
    subject: str  # equal for two excerpts that teach the same thing
    lines: list[str]


def learn_prompt(root: Path, limit: int = DEFAULT_LIMIT) -> str:
    """The `learn` prompt for the checkout at `root`, with its newest excerpts."""
    texts: dict[str, str] = {}
    for agent, transcript in transcripts_of(root):
        heading = f"{agent.title}, {date.fromtimestamp(transcript.changed_at)}"
        for excerpt in reversed(excerpts_of(transcript.steps())):
            texts.setdefault(excerpt.subject, "\n".join([heading, *excerpt.lines]))
    return learn_text(list(texts.values())[:limit], max(len(texts) - limit, 0))


def excerpts_of(steps: Iterable[Step]) -> list[Excerpt]:
    """The masked excerpts of one session, oldest first."""
    excerpts: list[Excerpt] = []
    failures: dict[str, tuple[Command, list[str], int]] = {}  # by task, with how many commands had run by then
    commands: list[str] = []
    previous: Step | None = None
    awaiting_reply: list[Excerpt] = []
    for step in steps:
        found = None
        match step:
            case Prompt():
                awaiting_reply.clear()
                found = _lesson(typed_by_user(step.text), previous)
            case Command():
                command = ShellCommand(step.line)
                if command.task:
                    task, errors = str(command.task), failure_lines(command, step.output, step.exit_code)
                    if errors is not None:
                        failures.setdefault(task, (step, errors, len(commands) + 1))
                    elif task in failures:
                        failed, errors, start = failures.pop(task)
                        found = _fix(failed, errors, commands[start:], step)
                    commands.append(step.line)
            case Reply():
                for excerpt in awaiting_reply:
                    excerpt.lines.append(f"Agent, afterwards: {_short(step.text, _REPLY_CHARS)}")
                awaiting_reply.clear()
        if found:
            excerpts.append(found)
            awaiting_reply.append(found)
        previous = step
    return excerpts


def _lesson(prompt: str, previous: Step | None) -> Excerpt | None:
    if not (moment := prompt_moment(prompt)):
        return None
    said = _short(prompt, _PROMPT_CHARS)
    return Excerpt(said.lower(), [*(_corrected(previous) if moment == "correction" else ()), f"User: {said}"])


def _corrected(step: Step | None) -> Iterator[str]:
    if isinstance(step, Reply):
        yield f"Agent: {_short(step.text, _REPLY_CHARS)}"
    elif isinstance(step, Command):
        yield f"Agent ran: {_short(step.line, _COMMAND_CHARS)}"


def _fix(failed: Command, errors: list[str], between: list[str], passed: Command) -> Excerpt:
    failure = [f"Failed: {_short(failed.line, _COMMAND_CHARS)}", *(f"  {line}" for line in errors)]
    tried = [f"Ran: {_short(line, _COMMAND_CHARS)}" for line in between[-_COMMANDS_BETWEEN:]]
    return Excerpt("\n".join(failure), [*failure, *tried, f"Passed: {_short(passed.line, _COMMAND_CHARS)}"])


def _short(text: str, chars: int) -> str:
    # Masked whole, since a cut could part a secret from what gives it away.
    line = " ".join(redact.text(text).split())
    return line if len(line) <= chars else f"{line[:chars]}…"
