"""Claude Code, Codex, Gemini CLI and OpenCode, run headless against a scripted model, with no network but loopback."""

from tests.support.real_agents.agents import REAL_AGENTS, RealAgent, Session
from tests.support.real_agents.model import ScriptedModel
from tests.support.real_agents.steps import Call, Mcp, Read, Say, Shell, Subagent

__all__ = ["REAL_AGENTS", "Call", "Mcp", "Read", "RealAgent", "Say", "ScriptedModel", "Session", "Shell", "Subagent"]
