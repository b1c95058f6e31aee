"""Every exception that the routing library raises on purpose.

* MimirError
    * InvalidInput
        * InvalidDescriptor
        * InvalidConfig
        * InvalidUsage
        * InvalidEvent
        * InvalidResponse
    * UnpricedModel
    * UnpricedUsage
    * PriceTableError
    * RouterError
"""

from collections.abc import Callable


class MimirError(Exception):
    """The base of Mimir's exceptions."""


class InvalidInput(MimirError, ValueError):
    """A value is wrong. `field` names it and `problem` says how."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"


class InvalidDescriptor(InvalidInput):
    """A workload descriptor is wrong."""


class InvalidConfig(InvalidInput):
    """A catalog, rate, policy, limit or other setting is wrong."""


class InvalidUsage(InvalidInput):
    """Token counts are unreadable or negative."""


class InvalidEvent(InvalidInput):
    """An event is outside the vocabulary."""


class InvalidResponse(InvalidInput):
    """A router's answer is malformed, or lacks what the caller needs."""


class UnpricedModel(MimirError):
    """Neither the configuration nor the price table prices `model`. The message offers near names."""

    def __init__(self, model: str, near_names: Callable[[], list[str]] = list) -> None:
        super().__init__(model)
        self.model = model
        self._near_names = near_names  # a search of the whole table, so only for a message that is read

    def __reduce__(self) -> tuple[object, ...]:
        return UnpricedModel, (self.model,)

    def __str__(self) -> str:
        near = " or ".join(map(repr, self._near_names()))
        problem = f"model {self.model!r} has no price: configure its input and output rates under pricing"
        return f"{problem}; or did you mean {near}?" if near else problem


class UnpricedUsage(MimirError):
    """The model has a price, but a count is null or has no rate. `missing` names each."""

    def __init__(self, model: str, missing: tuple[str, ...]) -> None:
        super().__init__(model, missing)
        self.model = model
        self.missing = missing

    def __str__(self) -> str:
        return f"cannot price this usage of {self.model!r}: missing {', '.join(self.missing)}"


class PriceTableError(MimirError):
    """A price table cannot be read, fetched or written."""


class RouterError(MimirError):
    """A router gave no verdict. `status` is None if it never answered; `code` is its `error` field."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
