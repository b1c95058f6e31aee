"""mimir audit"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

import click

from mimir.access import audit_log
from mimir.access.caller import CONSOLE
from mimir.cli.admin import duration, json_option, open_services, print_json_lines, print_table
from mimir.contract.errors import NotFound

_TABLE_ROWS = 50
_ALL_TIME = timedelta(days=36500)


@click.command()
@click.option("--user")
@click.option("--key", help="A key's name, USER/NAME or id.")
@click.option("--tool")
@click.option("--project", help="A name or a repo.")
@click.option("--path", help="A memory, or a folder.")
@click.option("--outcome", help="ok, or an error code.")
@click.option("--since", type=duration, metavar="DURATION", help="Such as 2h or 7d.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), help=f"At most this many. The table's default is {_TABLE_ROWS}."
)
@json_option
def audit(since: timedelta | None, limit: int | None, as_json: bool, **filters: str | None) -> None:
    """Print the audit record, newest first.

    \b
    mimir audit --outcome forbidden --since 7d
    """
    services = open_services()
    if filters["project"]:
        with suppress(NotFound):  # the record outlives a project
            filters["project"] = services.projects.settings(CONSOLE, filters["project"]).project.name
    wanted = audit_log.AuditFilter(since=datetime.now(UTC) - min(since, _ALL_TIME) if since else None, **filters)
    entries = audit_log.entries(services.audit, CONSOLE, wanted)
    if as_json:
        print_json_lines(islice(entries, limit))
        return
    print_table(
        ("time", "user", "key", "tool", "project", "path", "outcome", "ms", "address", "detail"),
        (
            (
                *(e.time, e.user, e.key and f"{e.key} #{e.key_id}", e.tool, e.project, e.path, e.outcome),
                *(f"{e.duration_ms:.1f}", e.address, e.detail),
            )
            for e in islice(entries, limit or _TABLE_ROWS)
        ),
    )
