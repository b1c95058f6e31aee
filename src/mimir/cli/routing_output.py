"""Plain output for the routing commands, which must run without the server extra."""

import json
from collections.abc import Collection, Sequence
from functools import partial

import click

from mimir.spend import money

dollars = partial(money.dollars, least_decimals=6)  # so that a column's points line up


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """Print aligned rows. The first is the heading, and `right` holds the columns of numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = (cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row))
        click.secho("  ".join(cells).rstrip(), bold=number == 0 or None)
