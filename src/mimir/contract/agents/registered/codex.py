"""Codex."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mimir.contract.agents.agent import (
    ON_PROMPT,
    ON_TOOL_USE,
    Agent,
    Gateway,
    GatewayAccess,
    HookEvent,
    Hooks,
    Relocation,
)
from mimir.contract.agents.history import Command, History, Prompt, Reply, Step, Transcript, json_lines, text_of

# Codex passes on to a server only the variables that its entry lists.
_BRIDGE_VARIABLES = [
    *("MIMIR_URL", "MIMIR_TOKEN", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"),
    *("MIMIR_DATABASE_URL", "MIMIR_EMBEDDING_MODEL", "HF_HOME", "HF_HUB_OFFLINE", "XDG_CACHE_HOME", "CODEX_HOME"),
]


def _transcripts(home: Path) -> Iterator[Transcript]:
    for file in home.glob("*sessions/**/rollout-*.jsonl"):
        match next(json_lines(file), None):
            case {"payload": {"source": {"subagent": _}}}:
                pass
            case {"type": "session_meta", "payload": {"cwd": str(folder)}}:
                yield Transcript(Path(folder), file.stat().st_mtime, partial(_steps, file))


def _steps(file: Path) -> Iterator[Step]:
    for record in json_lines(file):
        match record:
            case {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}:
                match item:
                    case {"type": "UserMessage", "content": content}:
                        yield Prompt(text_of(content))
                    case {"type": "AgentMessage", "content": content}:
                        yield Reply(text_of(content))
                    case {"command": [*_, str(line)], "exit_code": int(code)}:
                        yield Command(line, text_of(item.get("aggregated_output")), code)
            # As its earlier versions wrote them.
            case {"type": "event_msg", "payload": {"type": "user_message", "message": str(text)}}:
                yield Prompt(text)
            case {"type": "event_msg", "payload": {"type": "agent_message", "message": str(text)}}:
                yield Reply(text)


def _gateway_settings(access: GatewayAccess) -> dict[tuple[str, ...], object]:
    provider = {"name": "Mimir", "base_url": f"{access.url}/v1", "wire_api": "responses"}
    auth = {"command": access.key_command[0], "args": access.key_command[1:]}
    return {("model_provider",): "mimir", ("model_providers", "mimir"): provider | {"auth": auth}}


AGENT = Agent(
    name="codex",
    title="Codex",
    status="tested",
    basis="Codex's source",
    docs="https://developers.openai.com/codex/mcp",
    next_step="Start Codex, trust the project, and approve the hook with /hooks.",
    project_file=".codex/config.toml",
    user_file="~/.codex/config.toml",
    section="mcp_servers",
    relocations=(Relocation("~/.codex/", "CODEX_HOME"),),
    bridge_fields={"env_vars": _BRIDGE_VARIABLES},
    headers_field="http_headers",
    key_reference="MIMIR_TOKEN",
    key_field="bearer_token_env_var",
    allow_fields={"default_tools_approval_mode": "approve"},
    # By default it waits one second for its servers, and then starts the turn without their tools.
    default_settings={"mcp_optional_startup_grace_ms": 15000},
    user_instruction_file="~/.codex/AGENTS.md",
    hooks=Hooks(
        ".codex/hooks.json",
        "~/.codex/hooks.json",
        events=(
            HookEvent("SessionStart"),
            HookEvent("UserPromptSubmit", ON_PROMPT),
            HookEvent("PostToolUse", ON_TOOL_USE, "^(Bash|apply_patch|mcp__mimir__memory_(read|write|edit))$"),
            HookEvent("SubagentStart", ("subagents",)),
        ),
    ),
    history=History("~/.codex/", _transcripts),
    gateway=Gateway(None, "~/.codex/config.toml", _gateway_settings),  # it ignores providers in a project's file
)
