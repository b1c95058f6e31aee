"""The `mimir` command. A command's module is imported only when that command runs."""

from importlib import import_module

import click

from mimir.errors import MimirError

# section -> name -> ("module:function", one line of help)
SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "In a checkout": {
        "connect": ("connect:connect", "Set a coding agent up to use Mimir."),
        "login": ("login:login", "Save a server's address and your key."),
        "doctor": ("doctor:doctor", "Say why an agent cannot connect."),
        "mcp": ("bridge:mcp", "Serve MCP on standard input and output."),
        "hook": ("hook:hook", "Give an agent the memories that bear on its current step."),
        "gateway-key": ("gateway_key:gateway_key", "Print the key with which an agent calls the gateway."),
        "search": ("memories:search", "Search the project's memory."),
        "read": ("memories:read", "Print one memory."),
        "write": ("memories:write", "Write a memory from standard input."),
        "edit": ("memories:edit", "Change part of a memory."),
        "move": ("memories:move", "Rename or move a memory or a folder."),
        "tree": ("memories:tree", "List memories."),
        "digest": ("memories:digest", "Print what an agent gets at the start of a session."),
        "delete": ("memories:delete", "Delete a memory."),
        "history": ("memories:history", "List a memory's versions."),
        "revert": ("memories:revert", "Bring back an old version, or undo a delete."),
        "ingest": ("files:ingest", "Import files and folders of notes."),
        "onboard": ("onboarding:onboard", "Print a prompt that has an agent study the repository."),
        "learn": ("onboarding:learn", "Print a prompt with the lessons of past agent sessions."),
        "import-agent-memory": ("onboarding:import_agent_memory", "Copy your agents' built-in memory into @me."),
        "export": ("files:export", "Write every memory out as Markdown."),
        "check": ("check:check", "List memories whose citations went stale."),
    },
    "On the server": {
        "serve": ("serve:serve", "Run the server."),
        "user": ("user:user", "Manage users."),
        "team": ("team:team", "Manage teams and their grants."),
        "key": ("key:key", "Manage API keys and their budgets."),
        "project": ("project:project", "Manage projects and who may use them."),
        "audit": ("audit:audit", "Print the audit record."),
        "gateway": ("gateway:gateway", "Write a routing file from the provider keys in the environment."),
        "spend": ("spend:spend", "Report what routed calls cost."),
        "backup": ("backup:backup", "Take a verified copy of the database."),
        "restore": ("backup:restore", "Load a backup into the database."),
    },
    "Routing": {
        "route": ("route:route", "Show which model a workload would get, and why."),
        "price": ("price:price", "Price one call."),
        "prices": ("price:prices", "Manage the price table."),
        "smoke": ("smoke:smoke", "Run the routing library end to end."),
    },
}
COMMANDS = {name: target for section in SECTIONS.values() for name, (target, _) in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        ctx.meta["mimir.extra"] = "client" if cmd_name in SECTIONS["In a checkout"] else "server"
        module, function = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"mimir.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except MimirError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            extra = ctx.meta["mimir.extra"]
            raise click.ClickException(
                f"This command needs the {extra} extra ({error.name} is missing). "
                f"In a clone of Mimir, run: pip install '.[{extra}]'"
            ) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="mimir-well")
def main() -> None:
    """Shared project memory for coding agents, and model routing with budgets."""
