"""mimir spend"""

from datetime import UTC, datetime, timedelta
from itertools import islice

import click
import msgspec

from mimir.access.caller import CONSOLE
from mimir.cli.admin import duration, json_option, open_services, print_json_lines, print_table
from mimir.cli.budget import print_budgets
from mimir.spend.calls import Basis, State
from mimir.spend.money import exact_column
from mimir.spend.records import Call, RefusedCall, Total
from mimir.spend.reports import GROUPINGS, Filter, Grouping

_TABLE_CALLS = 50
_ALL_TIME = timedelta(days=36500)


@click.command()
@click.option("--by", type=click.Choice(GROUPINGS), default="key", show_default=True, help="What to add up by.")
@click.option("--calls", is_flag=True, help="List each call, newest first.")
@click.option("--refusals", is_flag=True, help="List refused calls with their reasons, newest first.")
@click.option("--budgets", is_flag=True, help="List what each budget has spent, holds and has left.")
@click.option("--decision", metavar="ID", help="Print one decision's record, as JSON.")
@click.option("--capture", metavar="CALL_ID", help="Print the bodies that were captured of one call, as JSON.")
@click.option("--since", type=duration, metavar="DURATION", help="Such as 2h or 30d. The default is all time.")
@click.option("--user")
@click.option("--key", help="A key's name, or USER/NAME.")
@click.option("--repo", help="As host/owner/repo.")
@click.option("--state", type=click.Choice(sorted({*map(str, State), *map(str, Basis)})), help="Of calls.")
@click.option("--model", help="As provider:model_id.")
@click.option("--workflow")
@click.option("--limit", type=click.IntRange(1, 10**9), help=f"At most this many. A table of calls has {_TABLE_CALLS}.")
@json_option
def spend(
    by: Grouping,
    calls: bool,
    refusals: bool,
    budgets: bool,
    decision: str | None,
    capture: str | None,
    since: timedelta | None,
    limit: int | None,
    as_json: bool,
    **filters: str | None,
) -> None:
    """Report what routed calls cost. ASSUMED is the part that is estimated, unpriced or charged at a reservation.

    \b
    mimir spend --by repo --since 30d
    mimir spend --calls --workflow invoices --json
    """
    if sum(map(bool, (calls, refusals, budgets, decision, capture))) > 1:
        raise click.UsageError("Give only one of --calls, --refusals, --budgets, --decision and --capture.")
    if (budgets or decision or capture) and (since or any(filters.values())):
        raise click.UsageError("Filters apply only to totals, --calls and --refusals.")
    if filters["state"] and not calls:
        raise click.UsageError("--state needs --calls.")
    service = open_services().spend
    wanted = Filter(since=datetime.now(UTC) - min(since, _ALL_TIME) if since else None, **filters)
    if decision:
        click.echo(msgspec.json.encode(service.reports.decision(CONSOLE, decision).record))
    elif capture:
        click.echo(msgspec.json.encode(service.reports.capture(CONSOLE, capture)))
    elif budgets:
        (print_json_lines if as_json else print_budgets)(service.budgets.all(CONSOLE)[:limit])
    elif refusals:
        (print_json_lines if as_json else _print_refusals)(
            service.reports.refusals(CONSOLE, wanted, limit or _TABLE_CALLS)
        )
    elif calls and as_json:
        print_json_lines(islice(service.reports.calls(CONSOLE, wanted), limit))
    elif calls:
        _print_calls(list(islice(service.reports.calls(CONSOLE, wanted), limit or _TABLE_CALLS)))
    elif as_json:
        print_json_lines(service.reports.totals(CONSOLE, by, wanted, limit))
    else:
        _print_totals(by, service.reports.totals(CONSOLE, by, wanted), limit)


def _print_totals(by: Grouping, totals: list[Total], limit: int | None) -> None:
    rows = [msgspec.structs.astuple(total) for total in totals]
    rows = [*rows[:limit], ("total", *(sum(row[column] for row in rows) for column in range(1, 6)))]
    dollars = exact_column(amount for row in rows for amount in row[-2:])
    print_table(
        (by, "calls", "tokens in", "tokens out", "cost", "assumed"),
        ((name, *(f"{n:,}" for n in counts), dollars(cost), dollars(assumed)) for name, *counts, cost, assumed in rows),
    )


def _print_refusals(refusals: list[RefusedCall]) -> None:
    print_table(
        ("time", "key", "model", "times", "reason"),
        ((each.time, each.key, each.model, each.times, each.message) for each in refusals),
    )


def _print_calls(calls: list[Call]) -> None:
    dollars = exact_column(amount for call in calls for amount in (call.reserved_microdollars, call.cost_microdollars))
    print_table(
        ("time", "call", "key", "model", "repo or workflow", "state", "basis", "in", "out", "reserved", "cost"),
        (
            (
                *(call.time, call.id, call.key, call.model, call.repo or call.workflow_id, call.state, call.basis),
                *(call.input_tokens, call.output_tokens),
                *map(dollars, (call.reserved_microdollars, call.cost_microdollars)),
            )
            for call in calls
        ),
    )
