"""mimir gateway"""

import os
import shlex
from pathlib import Path

import click

from mimir.routing.config import parse_document
from mimir.spend.config import RoutingConfig
from mimir.spend.starter import PROVIDERS, starter


@click.group()
def gateway() -> None:
    """Set the gateway up."""


@gateway.command()
@click.argument("file", default="mimir.toml", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(file: Path, force: bool) -> None:
    """Write a routing file from the provider keys in the environment. FILE is mimir.toml by default, or - to print it.

    Each provider gets a lane, with its models that can call tools. The file names the variables and holds no key.

    \b
    ANTHROPIC_API_KEY=… OPENAI_API_KEY=… mimir gateway init
    """
    text, model_counts, notes = starter(os.environ)
    if not model_counts:
        variables = ", ".join(provider.key_variables[0] for provider in PROVIDERS)
        raise click.ClickException(f"No provider's key is in the environment. Set one of {variables}.")
    config = RoutingConfig.from_settings(parse_document(text.encode(), str(file)))
    if str(file) == "-":
        click.echo(text, nl=False)
        return
    try:
        with file.open("w" if force else "x", encoding="utf-8") as output:
            output.write(text)
    except FileExistsError:
        raise click.ClickException(f"{file} exists. Give another name, or --force to replace it.") from None
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
    click.echo(f"Wrote {file}, with these lanes:")
    for name, lane in config.lanes.items():
        click.echo(f"  {name}: {model_counts[name]} models at {lane.base_url}, with the key in {lane.api_key_env}")
    for note in notes:
        click.echo(f"\n{note} The file has an entry for it to check and uncomment.")
    click.echo(
        f"\nNext:\n  MIMIR_CONFIG={shlex.quote(str(file.resolve()))} mimir serve\n"
        "  mimir user budget NAME --usd 200 --per month\n  mimir connect AGENT --gateway"
    )
