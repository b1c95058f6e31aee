"""mimir user"""

import click

from mimir.access import reach
from mimir.access.caller import CONSOLE
from mimir.access.users import LINK_DAYS
from mimir.cli.admin import DEFAULT_PORT, json_option, open_services, print_json_lines, print_table
from mimir.cli.budget import budget_command


@click.group()
def user() -> None:
    """Manage users.

    \b
    mimir user add dev && mimir user link dev
    """


@user.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let them manage users, grants and ownership.")
def add(name: str, admin: bool) -> None:
    """Add a user. Without a password it serves as an application's account."""
    name = open_services().users.add(CONSOLE, name, is_admin=admin)
    click.echo(f"Added {name}. Next: `mimir user link {name}` for a password, or `mimir key create --user {name}`.")


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List users."""
    users = open_services().users.all(CONSOLE)
    if as_json:
        print_json_lines(users)
    else:
        rows = [
            (each.name, each.is_admin, each.has_password, "disabled" if each.disabled else "active", each.identity)
            for each in users
        ]
        print_table(("name", "admin", "password", "status", "single sign-on"), rows)


@user.command()
@click.argument("name")
def access(name: str) -> None:
    """List the projects that a user can reach, and where each role comes from."""
    found = reach.of_user(open_services().audit, CONSOLE, name)
    print_table(("project", "role", "through"), ((each.project, *source) for each in found for source in each.sources))


@user.command()
@click.argument("name")
def promote(name: str) -> None:
    """Make a user an admin."""
    open_services().users.set_admin(CONSOLE, name, True)
    click.echo(f"{name} is an admin.")


@user.command()
@click.argument("name")
def demote(name: str) -> None:
    """Take a user's admin rights away."""
    open_services().users.set_admin(CONSOLE, name, False)
    click.echo(f"{name} is not an admin.")


@user.command()
@click.argument("name")
def disable(name: str) -> None:
    """End a user's keys, tokens and logins, from their next call."""
    affected = open_services().users.disable(CONSOLE, name)
    click.echo(f"Disabled {name}.")
    if affected.keys:
        click.echo(f"Keys that stop working: {', '.join(affected.keys)}")
    if affected.ownerless_projects:
        click.echo(f"Projects left with no owner: {', '.join(affected.ownerless_projects)}")
        click.echo("Give each one with: mimir project grant PROJECT USER owner")


@user.command()
@click.argument("name")
def enable(name: str) -> None:
    """Undo `disable`. The user's unrevoked keys work again."""
    open_services().users.enable(CONSOLE, name)
    click.echo(f"Enabled {name}.")


@user.command()
@click.argument("name")
def unlink(name: str) -> None:
    """Detach a user from single sign-on. Their keys stay, and no longer depend on the provider."""
    open_services().users.unlink(CONSOLE, name)
    click.echo(f"Unlinked {name}. If they are leaving, also run: mimir user disable {name}")


@user.command()
@click.argument("name")
def link(name: str) -> None:
    """Print a one-time address where the user sets a password, or just signs in if passwords are off."""
    services = open_services()
    origin = services.settings.public_origin or f"http://127.0.0.1:{DEFAULT_PORT}"
    click.echo(origin + services.users.password_link(CONSOLE, name))
    advice = "" if services.settings.public_url else " If the server is at another address, set MIMIR_PUBLIC_URL."
    click.echo(f"It works once, within {LINK_DAYS} days.{advice}", err=True)


user.add_command(budget_command("user"))
