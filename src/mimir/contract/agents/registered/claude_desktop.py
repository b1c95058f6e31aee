"""Claude Desktop."""

from mimir.contract.agents.agent import Agent

AGENT = Agent(
    name="claude-desktop",
    title="Claude Desktop",
    status="confirmed",
    basis="MCP's own guide to Claude Desktop",
    docs="https://modelcontextprotocol.io/docs/develop/connect-local-servers",
    next_step="Quit Claude Desktop and start it again.",
    user_file="{apps}/Claude/claude_desktop_config.json",
    http_fields=None,
    instruction_file=None,
)
