"""mimir project"""

import sys
from typing import get_args

import click

from mimir.access import reach
from mimir.access.caller import CONSOLE
from mimir.access.grants import RANK
from mimir.access.projects import Openness, ProjectSettings
from mimir.access.users import FIRST_USER
from mimir.cli.admin import json_option, open_services, print_json_lines, print_table
from mimir.contract.arguments import Role

project_argument = click.argument("name", metavar="PROJECT")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


@click.group()
def project() -> None:
    """Manage projects. PROJECT is a name or a repo.

    \b
    mimir project grant github.com/acme/shop dev write
    """


@project.command()
@click.argument("name", required=False)
@click.option("--repo", help="Any spelling of its git remote.")
@click.option("--owner", default=FIRST_USER, show_default=True)
def create(name: str | None, repo: str | None, owner: str) -> None:
    """Create a project from a name, a repo or both. An agent's first write also creates one."""
    if name and not repo and ("/" in name or ":" in name):
        name, repo = None, name
    click.echo(f"Created {open_services().projects.create(CONSOLE, owner, name=name, repo=repo)}, owned by {owner}.")


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List projects and who may use them."""
    projects = open_services().projects
    listed = [projects.settings(CONSOLE, each.name) for each in projects.all(CONSOLE)]
    fields = ("name", "repo", "memory_count", "open", "grants", "includes", "teams")
    if as_json:
        rows = [
            (
                s.project.name,
                s.project.repo,
                s.project.memory_count,
                s.project.open_role,
                s.grants,
                s.includes,
                _team_roles(s),
            )
            for s in listed
        ]
        print_json_lines(dict(zip(fields, row, strict=True)) for row in rows)
        return
    print_table(
        ("name", "repo", "memories", *fields[3:]),
        (
            (
                *(each.project.name, each.project.repo, each.project.memory_count, each.project.open_role),
                " ".join(f"{user}:{role}" for user, role in each.grants.items()) or None,
                " ".join(each.includes) or None,
                " ".join(f"{team}:{role}" for team, role in _team_roles(each).items()) or None,
            )
            for each in listed
        ),
    )


def _team_roles(settings: ProjectSettings) -> dict[str, Role]:
    """Each team's best role, by a grant for the project or for a prefix."""
    held = [*settings.team_grants.items(), *((team, role) for team, _, role in settings.prefix_grants)]
    return dict(sorted(held, key=lambda grant: (grant[0], RANK[grant[1]])))


@project.command()
@project_argument
@click.argument("user")
@click.argument("role", type=click.Choice(get_args(Role)))
def grant(name: str, user: str, role: Role) -> None:
    """Give a user a role, in place of the one they had."""
    services = open_services()
    services.projects.grant(CONSOLE, name, user, role)
    click.echo(f"Granted {role} to {user}. {reach.of_user_in_project(services.audit, CONSOLE, user, name)}")


@project.command()
@project_argument
@click.argument("user")
def revoke(name: str, user: str) -> None:
    """Take a user's grant away, from their next call."""
    services = open_services()
    services.projects.grant(CONSOLE, name, user, None)
    left = reach.of_user_in_project(services.audit, CONSOLE, user, name)
    click.echo(f"{user} has no grant now. {left}")
    if not any(
        each.role == "owner" and not each.is_disabled for each in reach.in_project(services.audit, CONSOLE, name)
    ):
        click.echo(f"It has no owner. Give it one with: mimir project grant {left.project} USER owner")


@project.command("open")
@project_argument
@click.argument("role", type=click.Choice(get_args(Openness)))
def open_project(name: str, role: Openness) -> None:
    """Let every user read or write, or make the project private again."""
    open_services().projects.open(CONSOLE, name, role)
    click.echo("Only users with a grant may use it." if role == "private" else f"Every user may {role}.")


@project.command()
@project_argument
@click.argument("other")
@click.option("--remove", is_flag=True, help="Stop including it.")
def include(name: str, other: str, remove: bool) -> None:
    """Let search, read and digest also cover OTHER, for those who may read it."""
    projects = open_services().projects
    (projects.exclude if remove else projects.include)(CONSOLE, name, other)
    click.echo("No longer included." if remove else "Included.")


@project.command()
@project_argument
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Rename a project."""
    click.echo(f"Renamed to {open_services().projects.rename(CONSOLE, name, new_name)}.")


@project.command()
@project_argument
@click.argument("repo")
def move(name: str, repo: str) -> None:
    """Change a project's repo. The old one stays as an alias."""
    open_services().projects.move(CONSOLE, name, repo)
    click.echo("Moved. The old repo still leads here.")


@project.command()
@project_argument
@click.argument("path")
@yes_option
def purge(name: str, path: str, yes: bool) -> None:
    """Erase every version, passage and vector of a path, for a secret that got in."""
    from mimir.memory.store import retention

    if not yes and sys.stdin.isatty():
        click.confirm(f"Erase {path} and its history for good?", abort=True)
    retention.purge(open_services().audit, CONSOLE, name, path)
    click.echo("Erased. Earlier backups still hold it, so replace the secret too.")


@project.command()
@project_argument
@yes_option
def delete(name: str, yes: bool) -> None:
    """Erase a project and all its memories."""
    projects = open_services().projects
    found = projects.settings(CONSOLE, name).project
    if not yes:
        click.confirm(
            f"Erase {found.name} and its {found.memory_count} memories for good? (--yes skips this)", abort=True
        )
    projects.delete(CONSOLE, found.name)
    click.echo(f"Erased {found.name}.")
