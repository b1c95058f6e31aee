"""Devin."""

from mimir.contract.agents.agent import Agent

AGENT = Agent(
    name="devin",
    title="Devin",
    status="unconfirmed",
    basis="others' guides name this file, and the copies of Devin's own that we read name .devin/config.json",
    docs="https://docs.devin.ai/cli/extensibility/mcp/configuration",
    next_step="Start a new Devin session.",
    project_file=".devin/mcp_config.json",
    user_file="~/.config/devin/mcp_config.json",
    windows_user_file="{apps}/devin/mcp_config.json",
    http_fields={"transport": "http"},
)
