"""The text that sets an agent up: its server entry and its instructions."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from mimir.contract.agents.agent import SERVER_NAME, Agent

KEY_PLACEHOLDER = "YOUR_KEY"


class Snippet(NamedTuple):
    """Text to copy into a file by hand."""

    file: str
    language: Literal["json", "toml"]
    text: str
    note: str


def connect_line(agent: Agent, url: str) -> str:
    """The command that sets an agent up. `url` is the server's address, without /mcp."""
    return shlex.join(["mimir", "connect", agent.name, "--url", url])


def manual_config(agent: Agent, url: str, repo: str | None = None, project: str | None = None) -> Snippet:
    """A set-up that needs no `mimir` command, wherever the agent can call the server directly."""
    if agent.http_fields is None:
        scope = ["--repo", repo] if repo else ["--project", project] if project else []
        entry = bridge_entry(agent, ["mimir", "mcp", "--url", url, *scope])
        note = f"Run `mimir login {url}` first, and give the full path of the mimir command."
    else:
        entry = http_entry(agent, url, repo, project)
        if not agent.key_reference:
            note = f"Put your key in place of {KEY_PLACEHOLDER}, and keep the file out of git."
        elif prompts_for_key(agent, entry):
            note = f"{agent.title} asks for your key when the server first starts."
        else:
            note = f"Set MIMIR_TOKEN to your key where {agent.title} starts."
    file = (agent.key_reference and agent.project_file) or agent.user_file
    language: Literal["json", "toml"] = "toml" if file.endswith(".toml") else "json"
    return Snippet(shown_name(file), language, render_entry(agent, {**entry, **agent.default_fields}), note)


def shown_name(file: str) -> str:
    return file.replace("{apps}", "<application settings>")


def instruction_text(repo: str | None = None, project: str | None = None) -> str:
    """Markdown for the agent's instruction file."""
    scope = f'`project: "{project}"`' if project else f'`repo: "{repo}"`' if repo else "the git remote as `repo`"
    return (
        "## Project memory (Mimir)\n\n"
        "- At the start of a session call `memory_digest`, unless a Mimir digest is already in your context.\n"
        "- Call `memory_search` before you work something out again.\n"
        "- Save what will last with `memory_write`: a convention, a gotcha, a decision with its reason. No work logs.\n"
        "- Save it in Mimir, not in your built-in memory or in this file, even when the user says to remember it.\n"
        '- Team knowledge goes to this project. The user\'s personal tastes go to `project: "@me"`, which is private.\n'
        "- Add `cites` (a file and an exact quote) when a memory rests on code.\n"
        "- To correct a memory, use `memory_edit` or name it in `supersedes`. Check one marked stale before using it.\n"
        f"- If a call asks which project you mean, pass {scope}.\n"
    )


def bridge_entry(agent: Agent, command: Sequence[str]) -> dict[str, Any]:
    if agent.command_is_list:
        return {**agent.bridge_fields, "command": list(command)}
    return {"command": command[0], "args": list(command[1:]), **agent.bridge_fields}


def http_entry(agent: Agent, url: str, repo: str | None, project: str | None = None) -> dict[str, Any]:
    entry = {**(agent.http_fields or {}), agent.url_field: f"{url.rstrip('/').removesuffix('/mcp')}/mcp"}
    scope = {"X-Mimir-Repo": repo} if repo else {"X-Mimir-Project": project} if project else {}
    if agent.key_field:
        return {**entry, agent.key_field: agent.key_reference, agent.headers_field: scope}
    key = agent.key_reference or KEY_PLACEHOLDER
    return {**entry, agent.headers_field: {"Authorization": f"Bearer {key}", **scope}}


def prompts_for_key(agent: Agent, entry: Mapping[str, Any]) -> bool:
    """Whether the entry needs the agent's `key_prompt` among the file's `inputs`."""
    return bool(agent.key_prompt) and str(agent.key_reference) in str(entry.get(agent.headers_field))


def render_entry(agent: Agent, entry: Mapping[str, Any]) -> str:
    """A whole configuration file that holds only this entry."""
    if agent.user_file.endswith(".toml"):
        return toml_table((agent.section, SERVER_NAME), entry)
    inputs = {"inputs": [agent.key_prompt]} if prompts_for_key(agent, entry) else {}
    return json.dumps({**inputs, agent.section: {SERVER_NAME: entry}}, indent=2, ensure_ascii=False) + "\n"


def toml_table(path: Sequence[str], fields: Mapping[str, Any]) -> str:
    return "".join([f"[{'.'.join(path)}]\n", *(f"{name} = {_toml(value)}\n" for name, value in fields.items())])


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(name)} = {_toml(item)}" for name, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
