"""Cline."""

from mimir.contract.agents.agent import Agent, Relocation

AGENT = Agent(
    name="cline",
    title="Cline",
    status="confirmed",
    basis="Cline's documentation and source",
    docs="https://github.com/cline/cline/blob/main/docs/mcp/mcp-overview.mdx",
    next_step="Restart Cline.",
    user_file="~/.cline/data/settings/cline_mcp_settings.json",
    relocations=(Relocation("~/.cline/data/", "CLINE_DATA_DIR"), Relocation("~/.cline/", "CLINE_DIR")),
    http_fields={"type": "streamableHttp"},
    key_reference=None,  # its command line shares the file with its extension, and expands no variable
)
