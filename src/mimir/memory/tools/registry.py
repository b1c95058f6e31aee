"""The registration point for tools."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, get_type_hints

from mimir.access.roles import names_private
from mimir.contract.arguments import Arguments, Scoped
from mimir.contract.results import Result
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.memory.context import Call

Handler = TypeVar("Handler", bound=Callable[[Call, Any], Result])
Effect = Literal["reads", "writes"]


class Tool(NamedTuple):
    run: Callable[[Call, Any], Result]
    arguments: type[Arguments]
    effect: Effect
    description: str  # a tool without one serves the command line, and is not listed to models
    is_idempotent: bool


TOOLS: dict[str, Tool] = {}


def tool(
    name: str, effect: Effect, description: str = "", *, is_idempotent: bool = True
) -> Callable[[Handler], Handler]:
    """Registers `def handler(call, wanted)`. The annotation of `wanted` gives the tool's arguments and its schema."""

    def register(handler: Handler) -> Handler:
        def run(call: Call, wanted: Any) -> Result:
            if isinstance(wanted, Scoped) and names_private(wanted.project):
                call.audit_under(PRIVATE_PROJECT)  # the handler may fail before it looks the project up
            result = handler(call, wanted)
            result.branch_versions = call.branches.to_judge()
            return result

        TOOLS[name] = Tool(run, get_type_hints(handler)["wanted"], effect, description, is_idempotent)
        return handler

    return register
