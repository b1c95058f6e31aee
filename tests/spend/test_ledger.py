import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from mimir.access.caller import CONSOLE, Caller
from mimir.contract.errors import NotFound, Unauthorized, Unavailable
from mimir.spend import accounts, upkeep
from mimir.spend.calls import State
from mimir.spend.errors import BudgetExceeded
from mimir.spend.ledger import Ledger
from mimir.spend.reports import Filter
from mimir.storage.database import LOCK_WAIT_SECONDS
from tests.support.harness import wait_until

WORST = 1501  # 100 tokens in at the one-hour cache rate, and 100 out
USED = 351  # 100 in and 10 out


def calls(key):
    return list(key.spend.reports.calls(CONSOLE, Filter(key=key.name)))


def test_a_call_settles_once(spender):
    key = spender()
    reservation = key.reserve(key.route().grant)
    assert key.standing() == (WORST, 100_000 - WORST, 900_000)
    key.settle(reservation, output_tokens=10)
    key.settle(reservation, State.ERROR)
    assert key.standing() == (USED, 100_000 - USED, 900_000)


def test_a_grant_that_a_spent_budget_left_short_names_that_budget(spender):
    spent, ample = spender(100, "month"), spender()
    with pytest.raises(BudgetExceeded, match=r"monthly budget of \$0.0001.*renews on 2027-04-01") as caught:
        spent.reserve(spent.route().grant)
    assert "ceiling" not in str(caught.value)
    with pytest.raises(BudgetExceeded, match="route again with a higher ceiling"):
        ample.reserve(ample.route(ceiling=100).grant)
    assert [each.code for each in spent.spend.reports.refusals(CONSOLE, Filter(), 9)] == ["budget_exceeded"] * 2


def test_an_expired_grant_gives_its_money_back_with_no_upkeep(spender, now):
    key = spender(100_000)
    grant = key.route().grant
    in_flight = key.reserve(grant)
    now.advance(seconds=900)
    assert key.standing() == (WORST, 0, 100_000 - WORST)
    with pytest.raises(Unauthorized, match="expired"):
        key.reserve(grant)
    assert key.route().grant.budget_microdollars == 100_000 - WORST
    key.settle(in_flight, output_tokens=10)
    assert key.standing() == (USED, 100_000 - WORST, WORST - USED)


def test_a_process_with_a_slow_clock_cannot_spend_what_was_given_back(spender, now):
    key = spender(100_000)
    grant = key.route().grant
    now.advance(seconds=901)
    assert key.route().grant.budget_microdollars == 100_000
    now.advance(seconds=-60)
    with pytest.raises(Unauthorized):
        key.reserve(grant)


@pytest.mark.parametrize(("per", "days", "renewed"), [("day", 1, True), ("month", 16, False), ("month", 17, True)])
def test_a_budget_renews_with_the_calendar(spender, now, per, days, renewed):
    key, lifelong = spender(100_000, per), spender(100_000)
    for each in (key, lifelong):
        each.settle(each.reserve(each.route().grant))
    now.advance(days=days)
    assert key.route().grant.budget_microdollars == 100_000 - (0 if renewed else WORST)
    assert lifelong.route().grant.budget_microdollars == 100_000 - WORST


def test_a_grant_that_crosses_midnight_spends_the_day_it_was_minted_in(spender, now):
    key = spender(100_000, "day")
    now.advance(seconds=12 * 3600 - 60)
    grant = key.route().grant
    now.advance(seconds=120)
    key.settle(key.reserve(grant))
    assert key.standing() == (0, 0, 100_000)


def test_a_rotated_key_has_its_grants_money_back_at_once(spender, services, now):
    key = spender(200_000)
    for _ in range(2):
        key.route()
        now.advance(seconds=500)  # the first has expired by the end, and the second has not
    key.secret = services.keys.rotate(CONSOLE, key.name)
    assert key.route(ceiling=10**9).grant.budget_microdollars == 200_000


def test_a_disabled_users_grant_stays_over_and_its_money_returns(spender, services):
    key = spender(100_000)
    grant = key.route().grant
    services.users.enable(CONSOLE, "admin")  # who was not disabled, so nothing ends
    key.settle(key.reserve(grant), State.ERROR)
    services.users.disable(CONSOLE, "admin")
    services.users.enable(CONSOLE, "admin")
    with pytest.raises(Unauthorized):
        key.reserve(grant)
    assert key.route().grant.budget_microdollars == 100_000


def test_a_cut_reaches_a_grant_of_the_period_before(spender, now):
    key = spender(100_000, "day")
    now.advance(seconds=12 * 3600 - 60)
    grant = key.route().grant
    now.advance(seconds=120)
    key.route()
    key.spend.budgets.set(CONSOLE, key.name, 150_000, "day")
    key.reserve(grant)
    other = spender(100_000, "day")
    now.advance(seconds=24 * 3600 - 120)
    grant = other.route().grant
    now.advance(seconds=120)
    other.spend.budgets.set(CONSOLE, other.name, 10, "day")
    with pytest.raises(Unauthorized):
        other.reserve(grant)


def test_routes_and_calls_outwait_a_long_queue_for_the_lock(spender, services):
    key = spender()
    grant = key.route().grant
    with ThreadPoolExecutor() as pool:
        with services.database.write() as connection:
            accounts.lock_users(services.database, connection, [key.caller.user_id])
            route, call = pool.submit(key.route), pool.submit(key.reserve, grant)
            time.sleep(LOCK_WAIT_SECONDS + 0.3)
        assert (route.result().grant.budget_microdollars, call.result().amount) == (100_000, WORST)


def test_a_settlement_that_the_database_cannot_take_is_tried_again(spender, services, monkeypatch):
    key = spender()
    grant = key.route().grant
    reservation = key.reserve(grant)

    def refuse(**_):
        raise Unavailable("The database is locked.")

    with monkeypatch.context() as patch:
        patch.setattr(services.database, "write", refuse)
        key.settle(reservation, output_tokens=10)
        with pytest.raises(Unavailable):
            key.reserve(grant)
    wait_until(lambda: key.standing()[0] == USED, "the settlement", 30)


def test_a_route_that_cannot_commit_holds_nothing_and_is_logged(spender, services, monkeypatch, caplog):
    key, write = spender(), services.database.write

    @contextmanager
    def fails_at_the_end(**options):
        with write(**options) as connection:
            yield connection
            raise Unavailable("The database is out of disk space.")

    monkeypatch.setattr(services.database, "write", fails_at_the_end)
    with pytest.raises(Unavailable):
        key.route()
    assert key.standing() == (0, 0, 1_000_000)
    assert '"error_class":"grant_failed"' in caplog.text


def test_old_records_go_and_the_ledger_stays(spender, now, monkeypatch):
    key = spender()
    route, reports = key.route(), key.spend.reports
    reservation = key.reserve(route.grant)
    key.settle(reservation, output_tokens=10, bodies=("question", "answer"))
    with pytest.raises(NotFound):
        reports.capture(Caller(user_id=99, user="other"), reservation.call_id)

    def kept_after(days):
        now.advance(days=days)
        key.spend.upkeep.run_once()
        kept = []
        for name, find in {
            "capture": lambda: reports.capture(CONSOLE, reservation.call_id),
            "decision": lambda: reports.decision(CONSOLE, route.decision_id),
            "grant": lambda: key.spend.grants.ticket(route.grant.key, live=False),
        }.items():
            with suppress(NotFound, Unauthorized):
                find()
                kept.append(name)
        return kept

    assert kept_after(0) == kept_after(400) == ["capture", "decision", "grant"]  # a clock that leaps is not believed
    now.advance(days=-400)
    monkeypatch.setattr(upkeep, "trusted_now", lambda _: now())
    assert kept_after(6) == ["capture", "decision", "grant"]
    assert kept_after(2) == ["decision", "grant"]
    assert kept_after(90) == ["grant"]  # counted from its end, which came with the leap
    assert kept_after(400) == []
    assert (key.standing()[0], [call.cost_microdollars for call in calls(key)]) == (USED, [USED])


def test_after_a_cooldown_one_placement_probes_the_lane(spender, now):
    key = spender()
    grant = key.route().grant
    for _ in range(3):
        key.settle(key.reserve(grant), State.ERROR, lane_status=503)

    def lanes():
        with ThreadPoolExecutor(6) as pool:
            return sorted(pool.map(lambda _: key.route("gpt", "claude", ceiling=1).placement.lane, range(6)))

    assert lanes() == ["claude"] * 6
    now.advance(seconds=31)
    assert lanes() == ["claude"] * 5 + ["gpt"]
    key.settle(key.reserve(grant), output_tokens=1, lane_status=200)
    assert lanes() == ["gpt"] * 6


def test_random_work_in_parallel_never_passes_a_budget_or_loses_a_microdollar(spender, services, now):
    keys = [spender(60_000) for _ in range(2)]
    second = Ledger(services.database, services.spend.config)  # as another process has
    grants = [(key, key.route(ceiling=5000).grant) for key in keys]

    def work(seed):
        dice = random.Random(seed)
        for _ in range(40):
            key, grant = dice.choice(grants[-6:])
            match dice.choice(["route", "route", "call", "call", "call", "call", "release", "wait"]):
                case "route" if minted := key.route(ceiling=dice.randint(1, 8000)).grant:
                    grants.append((key, minted))
                case "call":
                    with suppress(Unauthorized, BudgetExceeded):
                        reservation = key.reserve(grant, dice.randint(1, 300))
                        if dice.random() < 0.9:
                            state = dice.choice([State.ERROR, State.CUT])
                            second.settle(reservation.settlement(state))
                case "release":
                    key.spend.grants.release(grant.key)
                case "wait":
                    now.advance(seconds=100)
                    key.spend.upkeep.run_once()
            spent, held, _ = key.standing()
            assert spent + held <= 60_000

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    second.close()
    now.advance(days=1)
    services.spend.upkeep.run_once()
    for key in keys:
        spent = sum(call.cost_microdollars for call in calls(key))
        assert key.standing() == (spent, 0, 60_000 - spent)
        assert "pending" not in {call.state for call in calls(key)}
    assert sum(len(calls(key)) for key in keys) > 10
