"""`mimir price` and `mimir prices`."""

import click
import msgspec

from mimir import Pricing, Quote, Usage
from mimir.cli.routing_output import dollars, print_json, print_table
from mimir.pricing.price import round_up
from mimir.pricing.rates import FEES, MILLION, TIERS
from mimir.pricing.refresh import UPSTREAM, refresh
from mimir.pricing.table import BUNDLED
from mimir.routing.router import Router

COUNT = click.IntRange(min=0)


@click.command()
@click.argument("model")
@click.option("--input", "uncached", type=COUNT, required=True, metavar="N", help="Input tokens, the cache excluded.")
@click.option("--output", type=COUNT, required=True, metavar="N", help="Output tokens.")
@click.option("--cache-read", type=COUNT, default=0, metavar="N", help="Tokens read from the cache.")
@click.option("--cache-write", type=COUNT, default=0, metavar="N", help="Tokens written to the cache.")
@click.option("--searches", type=COUNT, default=0, metavar="N", help="Web searches that the provider ran.")
@click.option("--tier", type=click.Choice(["standard", *TIERS]), help="The service tier.")
@click.option(
    "--config", "-c", envvar="MIMIR_CONFIG", show_envvar=True, metavar="FILE", help="A routing file with your rates."
)
@click.option("--json", "as_json", is_flag=True, help="Print the quote.")
def price(
    model: str,
    uncached: int,
    output: int,
    cache_read: int,
    cache_write: int,
    searches: int,
    tier: str | None,
    config: str | None,
    as_json: bool,
) -> None:
    """Price one call. Exits with 1 if it cannot be priced.

    \b
    mimir price openai:gpt-4o --input 4000 --output 500
    """
    pricing = Router.from_file(config).pricing if config else Pricing()
    usage = Usage(uncached, output, cache_read, cache_write, web_search_requests=searches)
    quote = pricing.quote(model, usage, service_tier=tier)
    if as_json:
        print_json(msgspec.to_builtins(quote))
    cost = pricing.cost_microdollars(model, usage, service_tier=tier)  # raises with near names
    if not as_json:
        _print_quote(quote, cost)


def _print_quote(quote: Quote, cost: int) -> None:
    rows = [("KIND", "COUNT", "A MILLION", "COST")]
    for line in quote.breakdown:
        rate = line.rate or 0
        shown = f"{dollars(rate // MILLION)} each" if line.kind in FEES else dollars(rate)
        rows.append((line.kind, f"{line.count:,}", shown, dollars(round_up(line.count * rate))))
    print_table([*rows, ("total", "", "", dollars(cost))], right={1, 2, 3})
    click.echo(f"\n{quote.model}: {cost} microdollars")
    for kind in quote.stand_ins:
        click.echo(f"There is no {kind} rate, so the input rate stood in.", err=True)


@click.group()
def prices() -> None:
    """Manage the price table."""


@prices.command("refresh")
@click.argument("source", default=UPSTREAM)
@click.option(
    "--to",
    "path",
    default=BUNDLED,
    metavar="FILE",
    help="A table to name as pricing_db_path. [default: the bundled one]",
)
def refresh_prices(source: str, path: str) -> None:
    """Update the price table from SOURCE, a URL or a file in LiteLLM's format (by default, LiteLLM's own).

    Models that the source has dropped are kept. If anything fails, the table stays as it was.

    \b
    mimir prices refresh --to prices.json
    """
    done = refresh(source, path)
    click.echo(
        f"{path}: {done.added} added, {done.changed} changed, {done.unchanged} unchanged, "
        f"{done.retired} retired but kept"
    )
