"""mimir key"""

from datetime import timedelta

import click

from mimir.access.caller import CONSOLE
from mimir.access.users import FIRST_USER
from mimir.cli.admin import duration, json_option, open_services, print_json_lines, print_table
from mimir.cli.budget import budget_command


@click.group()
def key() -> None:
    """Manage API keys. KEY is a key's name, USER/NAME, or its id.

    \b
    export MIMIR_TOKEN=$(mimir key create --name laptop --expires-in 90d)
    """


@key.command()
@click.option("--user", default=FIRST_USER, show_default=True)
@click.option("--name", help="What the audit record calls it.")
@click.option("--expires-in", type=duration, metavar="DURATION", help="Such as 12h or 90d.")
@click.option("--read-only", is_flag=True)
@click.option("--project", "projects", multiple=True, help="Hold the key to this project. Repeatable.")
def create(
    user: str, name: str | None, expires_in: timedelta | None, read_only: bool, projects: tuple[str, ...]
) -> None:
    """Mint a key and print it. It cannot be shown again."""
    keys = open_services().keys
    click.echo(
        keys.create(CONSOLE, user, name=name, expires_in=expires_in, read_only=read_only, project_names=projects)
    )


@key.command("list")
@click.option("--user", help="Only this user's.")
@json_option
def list_keys(user: str | None, as_json: bool) -> None:
    """List keys and OAuth authorizations, without their secrets."""
    keys = open_services().credentials.all(CONSOLE, user)
    if as_json:
        print_json_lines(keys)
        return
    print_table(
        ("id", "user", "name", "ends in", "status", "read-only", "projects", "expires", "last used"),
        (
            (
                *(each.id, each.user, each.name, each.last_four or "(OAuth)", each.status, each.read_only),
                "all" if each.projects is None else ",".join(each.projects) or "none",
                *(each.expires_at, each.last_used_at),
            )
            for each in keys
        ),
    )


key.add_command(budget_command("key"))


@key.command()
@click.argument("name", metavar="KEY")
def rotate(name: str) -> None:
    """Print a new secret for a key and end the old one. Its limits and budget stay."""
    click.echo(open_services().keys.rotate(CONSOLE, name))


@key.command()
@click.argument("name", metavar="KEY")
def revoke(name: str) -> None:
    """End a key or an OAuth authorization, from its next call."""
    click.echo(f"Revoked {open_services().credentials.revoke(CONSOLE, name)}.")
