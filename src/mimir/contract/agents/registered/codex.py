"""Codex."""

from mimir.contract.agents.agent import ON_PROMPT, ON_TOOL_USE, Agent, HookEvent, Hooks, Relocation

# Codex passes on to a server only the variables that its entry lists.
_BRIDGE_VARIABLES = [
    *("MIMIR_URL", "MIMIR_TOKEN", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"),
]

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
)
