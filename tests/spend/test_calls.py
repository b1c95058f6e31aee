import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.pricing import Price, Pricing, Usage
from mimir.spend.calls import Demand, Payer, Reservation, State, Ticket

RATE = st.integers(0, 10**8)
RATES = st.fixed_dictionaries(
    {"input": RATE, "output": RATE},
    optional=dict.fromkeys(["cache_read", "cache_write", "reasoning", "input_above_500", "output_above_500"], RATE),
)


@given(RATES, st.integers(0, 10**5), st.integers(1, 1000), st.integers(1, 2000), st.integers(1, 4), st.data())
def test_no_usage_within_the_bounds_costs_more_than_the_reservation(rates, budget, tokens_in, asked, choices, data):
    price = Price("model", rates)
    demand = Demand(price=price, input_tokens=tokens_in, output_tokens=asked, least_output_tokens=16, choices=choices)
    if (fit := demand.fit(budget)) is None:
        assert demand.worst_case(min(16, asked)) > budget
        return
    limit, reserved = fit
    assert reserved <= budget
    assert limit == asked or (16 <= limit < asked and demand.worst_case(limit + 1) > budget)
    read, written, prompt = sorted(data.draw(st.integers(0, tokens_in)) for _ in range(3))
    output = limit * choices
    usage = Usage(prompt - written, output, read, written - read, reasoning_tokens=data.draw(st.integers(0, output)))
    assert price.quote(usage).cost_microdollars <= reserved


def test_a_missing_cache_rate_is_logged_once(caplog):
    ticket = Ticket(payer=Payer(1, 1, ""), decision_id="rd_1", entry_id="bare", model="acme:bare")
    reservation = Reservation("rc_1", ticket, Price("acme:bare", {"input": 10**6, "output": 10**6}), 100, 10)
    for _ in range(2):
        assert reservation.settlement(State.NO_USAGE, Usage(1, 1, cache_creation_input_tokens=5)).cost == 7
    assert caplog.text.count("acme:bare has no cache_write rate") == 1


def settle(model, state, usage, **how):
    ticket = Ticket(payer=Payer(1, 1, ""), decision_id="rd_1", entry_id="entry", model=model)
    settled = Reservation("rc_1", ticket, Pricing().price(model), 530_000, 1000).settlement(state, usage, **how)
    return settled.state, settled.basis, settled.cost


@pytest.mark.parametrize(
    ("state", "usage", "how", "expected"),
    [
        (State.SETTLED, Usage(1000, 100), {}, ("settled", "exact", 4500)),
        (State.SETTLED, Usage(1000, 100, web_search_requests=2), {}, ("settled", "exact", 24_500)),
        (State.SETTLED, None, {}, ("no_usage", "reserved", 530_000)),
        (State.SETTLED, Usage(1000, None), {}, ("no_usage", "reserved", 530_000)),
        (State.SETTLED, Usage(1000, 10**5), {}, ("overrun", "exact", 1_503_000)),
        (State.SETTLED, Usage(1000, 100, service_tier="scale"), {}, ("settled", "unpriced", 4500)),
        (State.SETTLED, Usage(1000, 100), {"unpriced": ["code_execution"]}, ("settled", "unpriced", 14_500)),
        (State.CUT, Usage(1000, 100), {"estimated": True}, ("cut", "estimated", 4500)),
        (State.STOPPED, Usage(1000, 10**5), {"estimated": True}, ("stopped", "estimated", 530_000)),
        (State.CUT, None, {}, ("cut", "reserved", 530_000)),
        (State.ERROR, Usage(1000, 100), {}, ("error", "exact", 4500)),
        (State.ERROR, None, {}, ("error", "free", 0)),
    ],
)
def test_a_call_is_charged_on_the_best_that_is_known(state, usage, how, expected):
    assert settle("anthropic:claude-sonnet-4-6", state, usage, **how) == expected


@pytest.mark.parametrize(("tier", "cost"), [("scale", 350), ("flex", 210)])
def test_a_tier_with_no_rate_costs_the_dearest_known_one_unless_it_is_a_discount(tier, cost):
    usage = Usage(1000, 100, service_tier=tier)
    assert settle("openai:gpt-4o-mini", State.SETTLED, usage) == ("settled", "unpriced", cost)


def test_searches_are_reserved_before_any_output():
    price = Price("model", {"input": 0, "output": 10**6, "search": 10_000})
    demand = Demand(price=price, input_tokens=1, output_tokens=1000, searches=3)
    assert [demand.fit(money) for money in (40_000, 30_400, 30_000)] == [(1000, 31_000), (400, 30_400), None]
