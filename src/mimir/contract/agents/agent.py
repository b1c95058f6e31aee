"""What Mimir must know about a coding agent to set it up.

A file's name is relative to the checkout, unless it starts with `~/` or with `{apps}/`, which stands for the
platform's folder of application settings.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from mimir.contract.agents.history import History
from mimir.contract.recall import Feature

SERVER_NAME = "mimir"
ON_PROMPT: tuple[Feature, ...] = ("prompts", "files", "capture")
ON_TOOL_USE: tuple[Feature, ...] = ("files", "errors", "capture")
ON_COMPACTION: tuple[Feature, ...] = ("compaction", "capture")


class HookEvent(NamedTuple):
    name: str
    serves: tuple[Feature, ...] = ()  # it is left out once all of these are switched off
    matcher: str | None = None


class Hooks(NamedTuple):
    """Where the agent is told to run `mimir hook`, and on which events. The first is the start of a session."""

    project_file: str
    user_file: str | None
    events: tuple[HookEvent, ...]
    shape: Literal["grouped", "flat", "cursor", "plugin"] = "grouped"
    largest_budget: int | None = None  # in tokens, where the agent cuts a longer digest short


class AllowRule(NamedTuple):
    """An item in a list of the agent's settings that lets it call Mimir's tools without asking."""

    project_file: str
    user_file: str
    path: tuple[str, ...]
    rule: str


class Relocation(NamedTuple):
    """An environment variable that moves the user's files whose names begin with `start`."""

    start: str
    variable: str
    kept: str = ""  # the part of `start` that stays, below the folder that the variable names


class GatewayAccess(NamedTuple):
    """How an agent reaches the gateway: with the key itself, or by a command that prints it."""

    url: str
    key: str
    key_command: list[str]
    key_command_line: str


class RequiredSetting(NamedTuple):
    """A setting of the user's without which the agent bypasses the gateway. It is written only if it is absent."""

    file: str
    path: tuple[str, ...]
    value: str
    remedy: str


class Gateway(NamedTuple):
    """The settings that send the agent's model calls to the gateway.

    The first one's value must mention Mimir, which is how they are told from settings for another provider.
    """

    project_file: str | None
    user_file: str
    settings: Callable[[GatewayAccess], Mapping[tuple[str, ...], object]]
    holds_key: bool = False
    required: RequiredSetting | None = None
    overriding_variables: tuple[str, ...] = ()


class Agent(NamedTuple):
    name: str
    title: str
    # "tested": the tests run it. "confirmed": checked against its vendor's documentation or source.
    # "unconfirmed": `mimir connect` only prints the steps.
    status: Literal["tested", "confirmed", "unconfirmed"]
    basis: str
    docs: str
    next_step: str

    # Where its servers are listed.
    user_file: str
    project_file: str | None = None
    section: str = "mcpServers"
    preferred_suffix: str | None = None  # it reads the file with this suffix instead, if there is one
    relocations: tuple[Relocation, ...] = ()  # the first that applies
    windows_user_file: str | None = None
    aliases: tuple[str, ...] = ()

    # The entry that starts the bridge.
    bridge_fields: Mapping[str, Any] = {}
    command_is_list: bool = False  # one list, in place of `command` and `args`
    workspace_reference: str | None = None  # set where a server may start outside the open folder
    user_workspace_reference: str | None = None  # the same for the user's file, which also serves windows with none

    # The entry that calls the server directly.
    http_fields: Mapping[str, Any] | None = {}  # None: it cannot call a private server directly
    url_field: str = "url"
    headers_field: str = "headers"
    key_reference: str | None = None  # how its configuration names the key without holding it
    key_field: str | None = None  # where that reference goes, if not in the Authorization header
    key_prompt: Mapping[str, Any] | None = None  # the item of the file's `inputs` that the reference names

    # Fields of either entry. Where the user has given one another value, that stays.
    default_fields: Mapping[str, Any] = {}
    allow_fields: Mapping[str, Any] = {}  # they let it call Mimir's tools without asking
    allow_rule: AllowRule | None = None
    allows_by_default: bool = False
    default_settings: Mapping[str, Any] = {}  # at the top level of the same file, and likewise

    instruction_file: str | None = "AGENTS.md"
    instruction_rivals: tuple[str, ...] = ()  # it reads only the first of these that exists
    instruction_fallback: str | None = None  # read only while `instruction_file` is missing, or imports it with @
    user_instruction_file: str | None = None

    hooks: Hooks | None = None
    history: History | None = None
    gateway: Gateway | None = None

    @property
    def confirmed(self) -> bool:
        return self.status != "unconfirmed"
