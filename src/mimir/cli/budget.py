"""The `budget` command of `mimir key`, `mimir user` and `mimir team`."""

from itertools import chain
from typing import TYPE_CHECKING

import click

from mimir.access.caller import CONSOLE
from mimir.cli.admin import json_option, open_services, print_json_lines, print_table
from mimir.spend.money import dollars, exact_column, from_dollars

if TYPE_CHECKING:
    from mimir.spend.budgets import Budget, Holder, Renewal

_HELP = {
    "key": ("a key may spend", "laptop", "Without one, the key has only its user's."),
    "user": ("a user may spend over all their keys", "alice", "Without one, the user has their team's default."),
    "team": ("each member of a team may spend", "backend", "A member's own budget comes first."),
}


def budget_command(holder: "Holder") -> click.Command:
    what, example, note = _HELP[holder]
    example = f"mimir {holder} budget {example} --usd 200 --per month"

    @click.command(help=f"Set what {what} on models, or with no --usd show it. {note}\n\n\b\n{example}")
    @click.argument("name", metavar=holder.upper())
    @click.option("--usd", metavar="DOLLARS", help="The most that may be spent. 0 also ends open grants.")
    @click.option(
        "--per",
        type=click.Choice(["day", "month", "never"]),
        help="Renew each calendar day or month, in UTC. Left out, it stays as it was; a new budget never renews.",
    )
    @click.option("--remove", is_flag=True, help="Remove the budget.")
    @click.option("--release", is_flag=True, help="End the open grants, which gives back what they hold.")
    @json_option
    def budget(name: str, usd: str | None, per: "Renewal | None", remove: bool, release: bool, as_json: bool) -> None:
        if per and usd is None:
            raise click.UsageError("--per needs --usd.")
        if remove and usd is not None:
            raise click.UsageError("Give only one of --usd and --remove.")
        budgets = open_services().spend.budgets
        if release:
            budgets.release_grants(CONSOLE, name, holder)
        if remove or usd is not None:
            budgets.set(CONSOLE, name, None if usd is None else from_dollars(usd), per, holder)
        if remove:
            click.echo("Removed the budget.")
        elif holder == "team" and (teams := [each for each in budgets.of_teams(CONSOLE) if each.team == name.lower()]):
            if as_json:
                print_json_lines(teams)
            else:
                print_table(
                    ("team", "each member", "per"), ((t.team, dollars(t.budget_microdollars), t.per) for t in teams)
                )
        elif holder != "team" and (standing := budgets.get(CONSOLE, name, holder)):
            (print_json_lines if as_json else print_budgets)([standing])
        elif not release:
            raise click.ClickException(f"That {holder} has no budget. Give it one with --usd.")

    return budget


def print_budgets(budgets: "list[Budget]") -> None:
    amounts = [(b.budget_microdollars, b.spent_microdollars, b.held_microdollars, b.left_microdollars) for b in budgets]
    money = exact_column(chain.from_iterable(amounts))
    print_table(
        ("for", "budget", "per", "spent", "held", "left", "note"),
        (
            (
                *(each.name, money(each.budget_microdollars), each.per),
                *map(money, (each.spent_microdollars, each.held_microdollars, each.left_microdollars)),
                f"unusable: {each.unusable}" if each.unusable else each.team and f"default of the team {each.team}",
            )
            for each in budgets
        ),
    )
