"""The user's machine: repo detection, agent set-up, the stdio bridge, the citation check and the Python client."""

from importlib import import_module

TYPE_CHECKING = False  # each name is imported when first used, since every hook imports this package
if TYPE_CHECKING:
    from mimir.agents.client.api import Client
    from mimir.agents.errors import CheckoutError
    from mimir.contract.arguments import Cite, File
    from mimir.contract.errors import ServiceError

__all__ = ["CheckoutError", "Cite", "Client", "File", "ServiceError"]
_MODULES = {
    "CheckoutError": "agents.errors",
    "Cite": "contract.arguments",
    "Client": "agents.client.api",
    "File": "contract.arguments",
    "ServiceError": "contract.errors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'mimir.agents' has no attribute {name!r}")
        return getattr(import_module(f"mimir.{_MODULES[name]}"), name)
