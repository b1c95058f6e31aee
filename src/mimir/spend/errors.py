"""How spending fails, beside the errors that every service shares.

* BudgetExceeded
  * BudgetReserved
* BadField
  * BadDescriptor
"""

from mimir.contract.errors import InvalidParams, ServiceError


class BudgetExceeded(ServiceError):
    code = "budget_exceeded"


class BudgetReserved(BudgetExceeded):
    """The grant or budget could pay, were it not for its calls in flight."""

    code = "budget_reserved"


class BadField(InvalidParams):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field


class BadDescriptor(BadField):
    code = "invalid_descriptor"
