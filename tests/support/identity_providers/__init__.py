"""Identity providers on loopback: npm's oidc-provider, and a stand-in whose answers a test can spoil."""

from tests.support.identity_providers.real import RealProvider
from tests.support.identity_providers.stand_in import StandInProvider

__all__ = ["RealProvider", "StandInProvider"]
