"""The key helper that an agent runs before it calls the gateway."""

import click

from mimir.agents.client.logins import server_url
from mimir.agents.client.servers import Server
from mimir.agents.git.checkout import Checkout
from mimir.agents.setup.gateway import labelled_key
from mimir.cli.checkout import emit


@click.command("gateway-key")
@click.option("--url", required=True, help="The server's address.")
def gateway_key(url: str) -> None:
    """Print your saved key for a server, labelled with the repository that this folder is in.

    `mimir connect --gateway` has agents run this, so that their files need hold no key.

    Example: mimir gateway-key --url https://mimir.example.com
    """
    checkout = Checkout.find()
    key = Server(server_url(url), "--url", trusted=False).key()
    emit(labelled_key(key, checkout.known_repo if checkout else None))
