"""What a scripted model can do in one reply. Each agent turns these into calls of its own tools."""

from dataclasses import dataclass, field


@dataclass
class Say:
    """Ends the turn with this text."""

    text: str = "Done."


@dataclass
class Call:
    """Calls a tool by the name that the agent gives it. A string for arguments is the input of a custom tool."""

    name: str
    arguments: dict | str
    namespace: str | None = None


class Mcp:
    """Calls one of Mimir's tools."""

    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments = tool, arguments


@dataclass
class Read:
    """Reads a file of the checkout. Codex has no tool for that, and runs `cat`."""

    file: str


@dataclass
class Shell:
    command: str


@dataclass
class Subagent:
    """Starts a subagent and waits for it. The prompt must occur nowhere else in the session."""

    prompt: str
    steps: list = field(default_factory=list)
