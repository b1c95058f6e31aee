"""The user's machine: repo detection, agent set-up, the stdio bridge, the citation check and the Python client."""

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.contract.arguments import Cite, File
from mimir.contract.errors import ServiceError

__all__ = ["CheckoutError", "Cite", "Client", "File", "ServiceError"]
