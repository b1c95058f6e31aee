"""The spending service."""

from functools import cached_property

from mimir.access.audit import Audit
from mimir.access.keys import Keys
from mimir.contract.errors import NotFound
from mimir.spend.budgets import Budgets
from mimir.spend.config import RoutingConfig
from mimir.spend.direct import DirectCalls
from mimir.spend.grants import Grants
from mimir.spend.ledger import Ledger
from mimir.spend.offers import Offers
from mimir.spend.reports import Reports
from mimir.spend.upkeep import Upkeep

ROUTING_IS_OFF = "Routing is off on this server. An admin switches it on by setting MIMIR_CONFIG."


class SpendService:
    """The parts of spending. Budgets and reports need only the database; the others read the routing file."""

    def __init__(self, audit: Audit, config_path: str | None) -> None:
        self._audit = audit
        self._config_path = config_path
        self.is_on = config_path is not None
        self.budgets = Budgets(audit)
        self.reports = Reports(audit.database)

    @cached_property
    def config(self) -> RoutingConfig:
        if self._config_path is None:
            raise NotFound(ROUTING_IS_OFF)
        config = RoutingConfig.load(self._config_path)
        # Checked now, so that a fault in them stops the server as it starts.
        config.budget_webhook()
        Offers(config)
        return config

    @cached_property
    def grants(self) -> Grants:
        return Grants(self._audit, self.config)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._audit.database, self.config)

    @cached_property
    def direct(self) -> DirectCalls:
        return DirectCalls(self._audit.database, Keys(self._audit), self.config, self.ledger)

    @cached_property
    def upkeep(self) -> Upkeep:
        return Upkeep(self._audit.database, self.config.options, self.config.budget_webhook())

    def close(self) -> None:
        if "upkeep" in vars(self):
            self.upkeep.stop()
        if "ledger" in vars(self):
            self.ledger.close()
