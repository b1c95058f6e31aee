"""A call's worst case before it is made, and its cost after."""

import logging
from collections.abc import Collection
from enum import StrEnum
from functools import cache

from msgspec import Struct

from mimir.pricing import Price, Usage
from mimir.signals import Completion
from mimir.spend.money import MOST

log = logging.getLogger(__name__)
_MOST_TOKENS = 10**10


class State(StrEnum):
    """How a call ended."""

    PENDING = "pending"
    SETTLED = "settled"
    OVERRUN = "overrun"  # its reported usage came to more than the reservation
    ERROR = "error"
    UNREACHABLE = "unreachable"
    CUT = "cut"
    TIMEOUT = "timeout"
    STOPPED = "stopped"  # by the gateway, since the reply ran past its limit
    NO_USAGE = "no_usage"
    ABANDONED = "abandoned"  # its server never settled it


class Basis(StrEnum):
    """What a call's cost rests on."""

    EXACT = "exact"  # the provider's counts, at known rates
    ESTIMATED = "estimated"  # the gateway's own counts
    UNPRICED = "unpriced"  # counts of something that has no rate, at the dearest known one
    RESERVED = "reserved"  # nothing is known, so it costs its reservation
    FREE = "free"  # the provider refused it, or never got it


ASSUMED = (Basis.ESTIMATED, Basis.UNPRICED, Basis.RESERVED)


class Payer(Struct, frozen=True):
    """The key that pays for a call, with the hash of the secret that was shown for it."""

    key_id: int
    user_id: int
    secret_hash: str


class Ticket(Struct, frozen=True, kw_only=True):
    """Who pays for a call, and how the ledger labels it. A direct call has no `grant_id`."""

    payer: Payer
    decision_id: str
    entry_id: str
    model: str
    grant_id: str | None = None
    workflow_id: str | None = None
    step_id: str | None = None
    repo: str | None = None
    conversation: str | None = None
    plan: "Plan | None" = None  # of a direct call, whose decision is stored with its reservation

    @property
    def key_id(self) -> int:
        return self.payer.key_id

    @property
    def user_id(self) -> int:
        return self.payer.user_id


class Plan(Struct, frozen=True):
    """The oracle's answer for a name. Many calls get the same one, so their decisions share its record."""

    id: str
    name: str  # the model or task class that was asked for
    entry_ids: tuple[str, ...]  # best first
    record: str  # JSON


class Demand(Struct, frozen=True, kw_only=True):
    """Bounds on one call. Output counts are for each of its `choices`."""

    price: Price
    input_tokens: int
    output_tokens: int
    least_output_tokens: int = 1  # the provider refuses a lower limit
    choices: int = 1
    searches: int = 0
    service_tier: str | None = None
    without: Collection[str] = ()  # rates that the request rules out
    leaner: "Demand | None" = None  # the same call with fewer searches, for when money is short

    def worst_case(self, output_tokens: int) -> int:
        """The most that the call can cost under this output limit."""
        tier = self.price.covering_tier(self.service_tier)
        return self.searches * self.price.search_fee + self.price.worst_case(
            self.input_tokens, output_tokens * self.choices, service_tier=tier, without=self.without
        )

    @property
    def least_cost(self) -> int:
        """The worst case under the lowest output limit."""
        return self.worst_case(min(self.least_output_tokens, self.output_tokens))

    def fit(self, money: int) -> tuple[int, int] | None:
        """The highest output limit that `money` pays for and the worst case under it, or None if it pays for none."""
        if (worst := self.worst_case(self.output_tokens)) <= money:
            return self.output_tokens, worst
        if self.least_cost > money:
            return None
        tier, for_tokens = self.price.covering_tier(self.service_tier), money - self.searches * self.price.search_fee
        total = self.price.affordable_output(for_tokens, self.input_tokens, service_tier=tier, without=self.without)
        limit = (total or 0) // self.choices
        return limit, self.worst_case(limit)


class Reservation(Struct, frozen=True):
    """Money set aside for one call, and the limits that keep the call within it."""

    call_id: str
    ticket: Ticket
    price: Price
    amount: int
    output_tokens: int
    started_at: int = 0
    searches: int = 0

    def settlement(
        self,
        state: State,
        usage: Usage | None = None,
        status: int | None = None,
        completion: Completion | None = None,
        bodies: tuple[str, str] | None = None,
        *,
        estimated: bool = False,
        unpriced: Collection[str] = (),
    ) -> "Settlement":
        """Works out the call's cost. For a whole reply, `SETTLED` and `NO_USAGE` mean the same.

        `estimated` says that the counts are not the provider's. `unpriced` names what was used that they leave out.
        """
        # Every call has a prompt, so a count of none comes from a server that does not count.
        if not (usage and usage.prompt_tokens and usage.total_tokens <= _MOST_TOKENS):
            usage = None
        cost, basis, missing = self._charge(usage, estimated, tuple(unpriced)) if usage else (0, Basis.FREE, ())
        if cost > MOST or (usage is None and state not in (State.ERROR, State.UNREACHABLE)):
            cost, basis = self.amount, Basis.RESERVED
        if state in (State.SETTLED, State.NO_USAGE):
            state = State.NO_USAGE if basis in (Basis.RESERVED, Basis.ESTIMATED) else State.SETTLED
        if cost > self.amount:
            state = State.OVERRUN
        return Settlement(self, state, basis, cost, usage, missing, status, completion, bodies)

    def _charge(self, usage: Usage, estimated: bool, unpriced: tuple[str, ...]) -> tuple[int, Basis, tuple[str, ...]]:
        quote = self.price.quote(usage)
        for rate in quote.stand_ins:
            _warn_once(self.ticket.model, rate)
        if usage.input_tokens is None or usage.output_tokens is None:
            return self.amount, Basis.RESERVED, ()
        missing = quote.missing + (() if self.price.free else unpriced)
        if quote.cost_microdollars is None:
            cost = min(self.price.high_estimate(usage), self.amount)
        else:
            cost = min(quote.cost_microdollars, self.amount) if estimated else quote.cost_microdollars
        if unpriced:  # with no rate to go by, each counts as a web search, the dearest tool that has one
            cost = max(cost, min(cost + len(unpriced) * self.price.search_fee, self.amount))
        return cost, Basis.UNPRICED if missing else Basis.ESTIMATED if estimated else Basis.EXACT, missing


class Settlement(Struct, frozen=True):
    """How a call ended, and what it cost."""

    reservation: Reservation
    state: State
    basis: Basis
    cost: int
    usage: Usage | None
    missing: tuple[str, ...]  # the rates that an unpriced call lacked
    status: int | None
    completion: Completion | None  # None says nothing of the lane
    bodies: tuple[str, str] | None


@cache
def _warn_once(model: str, rate: str) -> None:
    log.warning(
        "%s has no %s rate, so the ledger may differ from the provider's bill: set one in [pricing]", model, rate
    )
