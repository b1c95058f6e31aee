import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from mimir.access.caller import CONSOLE
from mimir.contract.errors import Forbidden, Unauthorized
from mimir.pricing import Usage
from mimir.spend.calls import State
from mimir.spend.errors import BudgetExceeded, BudgetReserved
from mimir.spend.ledger import Ledger
from tests.spend.direct import DOLLAR


def open_grant(developer, usd):
    asked = {"task_class": "chat", "budget_ceiling_microdollars": usd * DOLLAR, "latency_tolerance_ms": 1}
    return developer.spend.grants.route(
        developer.caller, developer.secret, asked | {"runtime_preference": "managed"}
    ).grant


def test_with_no_budget_a_key_calls_only_free_models(developer):
    alice = developer()
    assert alice.reserve(alice.route("qwen3:8b", "openai"), output_tokens=10**5).output_tokens == 10**5
    with pytest.raises(BudgetExceeded, match="mimir user budget alice"):
        alice.reserve()


def test_a_users_budget_covers_all_their_keys_and_names_its_renewal(developer, now):
    laptop, desk, bob = developer().budget(0.6, "month", "user"), developer(key="desk").budget(5), developer("bob")
    laptop.pay(0.3)
    desk.pay(0.297)
    for _ in range(3):
        with pytest.raises(BudgetExceeded) as caught:
            desk.reserve()
    assert "the monthly budget of $0.60 for the user alice, $0.003 is left ($0.597 spent)" in str(caught.value)
    assert "It renews on 2027-04-01 at 00:00 UTC" in str(caught.value)
    assert [(r.code, r.times, r.message) for r in desk.refusals()] == [("budget_exceeded", 3, str(caught.value))]
    assert bob.refusals() == bob.spend.budgets.all(bob.caller) == []
    now.advance(days=17)
    desk.pay(0.3)


def test_the_tighter_of_a_keys_and_a_users_budget_refuses(developer):
    alice = developer().budget(100, "month", "user").budget(0.001)
    with pytest.raises(BudgetExceeded, match=r"for the key alice/laptop.*does not renew"):
        alice.reserve()


def test_each_member_of_a_team_has_its_default_unless_they_have_their_own(developer, team_services):
    alice, bob, budgets = developer(), developer("bob"), team_services.spend.budgets
    for team, usd in {"backend": 0.31, "everyone": 0.1}.items():
        team_services.teams.create(CONSOLE, team)
        budgets.set(CONSOLE, team, round(usd * DOLLAR), "month", "team")
        for each in (alice, bob):
            team_services.teams.add(CONSOLE, team, each.user)
    for each in (alice, bob):
        each.pay(0.3)
    with pytest.raises(BudgetExceeded, match="the default of the team backend"):
        alice.pay(0.03)
    bob.budget(0.05, "month", "user")
    assert [(b.user, b.team, b.left_microdollars) for b in budgets.all(CONSOLE)] == [
        ("alice", "backend", 10_000),
        ("bob", None, 0),
    ]
    budgets.set(CONSOLE, "bob", None, holder="user")
    assert bob.standing("user").team == "backend"
    with pytest.raises(Forbidden):
        budgets.set(bob.caller, "bob", DOLLAR, holder="user")


def test_raising_one_members_budget_keeps_the_period_of_their_team(developer, team_services):
    alice, budgets = developer(), team_services.spend.budgets
    team_services.teams.create(CONSOLE, "backend")
    team_services.teams.add(CONSOLE, "backend", alice.user)
    budgets.set(CONSOLE, "backend", DOLLAR, "month", "team")
    budgets.set(CONSOLE, alice.user, 2 * DOLLAR, holder="user")
    assert (alice.standing("user").team, alice.standing("user").per) == (None, "month")


def test_a_new_amount_keeps_the_period(developer):
    alice = developer().budget(10, "month").budget(20)
    assert alice.standing().per == "month"
    assert alice.budget(20, "never").standing().per is None


def test_money_in_open_grants_is_called_held_and_can_be_released(developer):
    alice = developer().budget(10, "month", "user")
    grants = [open_grant(alice, 5) for _ in range(3)]
    standing = alice.standing("user")
    assert (grants[2], standing.spent_microdollars, standing.held_microdollars) == (None, 0, 10 * DOLLAR)
    with pytest.raises(BudgetExceeded, match=r"\(\$10.00 held by open grants"):
        alice.reserve()
    assert ["held by open grants" in each.message for each in alice.refusals()] == [True, True]
    bob = developer("bob")
    with pytest.raises(Forbidden):
        alice.spend.budgets.release_grants(bob.caller, "alice", "user")
    alice.spend.budgets.release_grants(alice.caller, "alice", "user")
    assert alice.standing("user").left_microdollars == 10 * DOLLAR


@pytest.mark.parametrize("amount", [DOLLAR, None])
def test_cutting_or_removing_a_users_budget_ends_their_grants(developer, amount):
    alice = developer().budget(10, holder="user")
    grant = open_grant(alice, 5)
    alice.spend.budgets.set(CONSOLE, "alice", amount, holder="user")
    with pytest.raises(Unauthorized):
        alice.spend.grants.ticket(grant.key)


def test_an_agents_huge_output_limit_leaves_room_for_its_subagents(developer):
    alice = developer().budget(2)
    calls = [alice.reserve(output_tokens=128_000) for _ in range(6)]
    assert min(call.output_tokens for call in calls) == 16_384
    with pytest.raises(BudgetReserved):  # and not a reply that is cut short
        alice.reserve(output_tokens=128_000)
    assert not alice.standing().is_running_out
    alice.settle(calls[0], Usage(1000, 10))
    assert alice.reserve(output_tokens=128_000).output_tokens == 16_384
    assert developer("bob").budget(200).reserve(output_tokens=128_000).output_tokens == 128_000


def test_the_last_of_a_budget_buys_a_shorter_reply_but_no_useless_one(developer):
    assert developer().budget(0.018).reserve(output_tokens=32_000).output_tokens == 1000
    with pytest.raises(BudgetExceeded, match="Out of budget"):
        developer("bob").budget(0.004).reserve(output_tokens=32_000)


def test_parallel_calls_on_two_ledgers_pass_no_budget_and_lose_nothing(developer, team_services, now):
    keys = [developer().budget(0.25, holder="user"), developer(key="desk").budget(0.06), developer(key="ci")]
    ledgers = [team_services.spend.ledger, Ledger(team_services.database, team_services.spend.config)]

    def call(seed):
        dice = random.Random(seed)
        key = dice.choice(keys)
        with suppress(BudgetExceeded):
            route = key.route()
            if dice.random() < 0.3:
                key.settle(key.reserve(route, ledger=dice.choice(ledgers)), None, State.UNREACHABLE, 502)
            reservation = key.reserve(route, 1, dice.choice(ledgers), output_tokens=dice.randint(1, 300))
            usage = Usage(dice.randint(1, 1000), dice.randint(0, reservation.output_tokens))
            if dice.random() < 0.9:
                key.settle(reservation, dice.choice([None, usage]), dice.choice([State.CUT, State.SETTLED]))

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(call, range(200)))
    ledgers[1].close()
    now.advance(days=1)
    team_services.spend.upkeep.run_once()
    user, desk = keys[0].standing("user"), keys[1].standing()
    assert 150_000 < user.spent_microdollars == sum(each.cost_microdollars for each in keys[0].calls()) <= 250_000
    assert desk.spent_microdollars == sum(each.cost_microdollars for each in keys[0].calls(key="desk")) <= 60_000
    assert user.reserved_microdollars == 0
