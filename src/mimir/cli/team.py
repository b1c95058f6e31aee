"""mimir team"""

from typing import get_args

import click

from mimir.access.caller import CONSOLE
from mimir.cli.admin import json_option, open_services, print_json_lines, print_table
from mimir.cli.budget import budget_command
from mimir.contract.arguments import Role

team_argument = click.argument("name", metavar="TEAM")
target_argument = click.argument("target", metavar="PROJECT|PREFIX/")


@click.group()
def team() -> None:
    """Manage teams. A PREFIX ends in a slash, and stands for every repo under it.

    \b
    mimir team create platform --group eng-platform
    mimir team grant platform github.com/acme/ write
    """


@team.command()
@team_argument
@click.option("--group", help="Take its members from this group at the identity provider.")
def create(name: str, group: str | None) -> None:
    """Create a team."""
    click.echo(f"Created {open_services().teams.create(CONSOLE, name, group)}.")


@team.command("list")
@json_option
def list_teams(as_json: bool) -> None:
    """List teams, with their grants and members."""
    teams = open_services().teams.all(CONSOLE)
    if as_json:
        print_json_lines(teams)
        return
    print_table(
        ("name", "group", "grants", "members"),
        (
            (
                *(each.name, each.group),
                " ".join(f"{target}:{role}" for target, role in (each.prefixes | each.projects).items()) or None,
                " ".join(each.members) or None,
            )
            for each in teams
        ),
    )


@team.command()
@team_argument
@click.argument("users", metavar="USER...", nargs=-1, required=True)
def add(name: str, users: tuple[str, ...]) -> None:
    """Add users to a team that is kept by hand."""
    teams = open_services().teams
    for user in users:
        teams.add(CONSOLE, name, user)
        click.echo(f"Added {user}.")


@team.command()
@team_argument
@click.argument("user")
def remove(name: str, user: str) -> None:
    """Take a user out of a team, from their next call."""
    open_services().teams.remove(CONSOLE, name, user)
    click.echo(f"Removed {user}.")


@team.command()
@team_argument
@click.argument("group", required=False)
def follow(name: str, group: str | None) -> None:
    """Replace a team's members with those of a provider's GROUP. With none, keep them by hand from now on."""
    open_services().teams.follow(CONSOLE, name, group)
    click.echo(f"Its members follow {group}." if group else "Its members are kept by hand.")


@team.command()
@team_argument
@target_argument
@click.argument("role", type=click.Choice(get_args(Role)))
def grant(name: str, target: str, role: Role) -> None:
    """Give a team a role in one project, or in every repo under a prefix."""
    click.echo(f"Granted {role} in {_set_role(name, target, role)}.")


@team.command()
@team_argument
@target_argument
def revoke(name: str, target: str) -> None:
    """Take a team's grant away, from its members' next calls."""
    click.echo(f"Revoked the grant for {_set_role(name, target, None)}.")


@team.command()
@team_argument
def delete(name: str) -> None:
    """Delete a team and its grants."""
    open_services().teams.delete(CONSOLE, name)
    click.echo(f"Deleted {name}.")


def _set_role(name: str, target: str, role: Role | None) -> str:
    services = open_services()
    if target.endswith(("/", "/*")):
        return f"every repo under {services.teams.grant_prefix(CONSOLE, name, target, role)}"
    services.projects.grant_team(CONSOLE, target, name, role)
    return target


team.add_command(budget_command("team"))
