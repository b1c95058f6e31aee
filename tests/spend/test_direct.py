import pytest

from mimir import DecisionRecord
from mimir.access.caller import CONSOLE
from mimir.contract.errors import Forbidden, InvalidParams, NotFound, Unauthorized
from mimir.pricing import Usage
from mimir.spend.calls import State
from mimir.spend.direct import DirectCalls
from mimir.spend.ledger import Ledger
from mimir.spend.reports import Filter
from tests.spend.direct import SONNET
from tests.support.harness import wait_until


def ids(route):
    return [target.entry.id for target in route.targets]


def test_a_model_answers_to_the_names_that_clients_send(developer):
    alice = developer()
    for name in (SONNET, f"{SONNET}[1m]", "claude-sonnet-4.6", f"anthropic/{SONNET}", f"anthropic:{SONNET}", "sonnet"):
        assert ids(alice.route(name)) == ["sonnet", "spare"]
    for name, entry in {"gpt-4o": "prod", "models/gpt-4o-mini": "mini", "qwen3:8b": "qwen"}.items():
        assert ids(alice.route(name, "openai")) == [entry]
    assert alice.spend.direct.models("anthropic") == [SONNET, "claude-haiku-4-5", "auto", "review", "hard"]


def test_a_name_that_cannot_be_served_gets_its_remedy_and_is_recorded(developer):
    alice = developer()
    cases = [
        ("claude-sonnet-4-5", "anthropic", NotFound, f'Try {SONNET}.*model = "anthropic:claude-sonnet-4-5", lane'),
        ("claude-sonnet-9", "anthropic", NotFound, "no price.*mimir prices refresh.*priced_as"),
        ("claude-opus-4-6", "anthropic", Forbidden, "policy.allowed_models"),
        ("gpt-4o-maxi", "openai", Forbidden, r'no price.*\[pricing."openai:gpt-4o-maxi"\]'),
        (SONNET, "openai", InvalidParams, "anthropic format.*not translated"),
        ("azure:gpt-4o-mini", "openai", NotFound, "no model called"),
        ("\0\ud800" * 10**5, "gemini", NotFound, "no model in gemini format"),
    ]
    for name, format, error, message in cases:
        with pytest.raises(error, match=message):
            alice.route(name, format, repo="git@github.com:Acme/shop.git")
    wait_until(lambda: sum(each.times for each in alice.refusals()) == len(cases), "the refusals")
    assert {each.repo for each in alice.refusals()} == {"github.com/acme/shop"}


def test_a_fallback_is_a_second_call_of_one_decision_that_replays(developer):
    alice = developer().budget(0.02)  # enough for one reservation at a time
    route = alice.route(repo="https://token@github.com/acme/shop")
    alice.settle(alice.reserve(route), None, State.ERROR, 529)
    alice.settle(alice.reserve(route, attempt=1), Usage(1000, 100))
    assert [(c.entry_id, c.state, c.basis, c.cost_microdollars, c.repo) for c in alice.calls()] == [
        ("spare", "settled", "exact", 4500, "github.com/acme/shop"),
        ("sonnet", "error", "free", 0, "github.com/acme/shop"),
    ]
    (summary,) = alice.spend.reports.decisions(CONSOLE, Filter(), 10)
    assert (summary.id, summary.calls, summary.cost_microdollars) == (route.decision_id, 2, 4500)
    replayed = DecisionRecord.replay(alice.spend.reports.decision(CONSOLE, route.decision_id).record)
    assert (replayed.decision_id, replayed.outcome.entry.id) == (route.decision_id, "sonnet")


def test_a_degraded_lane_comes_last_until_an_admin_retries_it(developer, now):
    alice = developer().budget(1)
    alice.settle(alice.reserve(), None, State.ERROR, 429, retry_after="86400")
    now.advance(seconds=3600)
    assert ids(alice.route()) == ["spare", "sonnet"]
    with pytest.raises(Forbidden):
        alice.spend.grants.retry_lane(alice.caller, "anthropic")
    alice.spend.grants.retry_lane(CONSOLE, "anthropic")
    alice.settle(alice.reserve(), None, State.ERROR, 503)
    assert ids(alice.route()) == ["sonnet", "spare"]
    alice.settle(alice.reserve(), None, State.ERROR, 503)
    assert ids(alice.route()) == ["sonnet", "spare"]  # both are down, and both are still tried
    now.advance(days=-1)
    assert alice.spend.grants.health().states() == {}


def test_a_task_class_lets_the_oracle_choose(developer):
    alice = developer()
    assert ids(alice.route("auto")) == ["haiku", "sonnet", "spare"]
    assert ids(alice.route("review")) == ["haiku", "sonnet"]
    assert ids(alice.route("hard")) == ["sonnet", "spare"]
    assert ids(alice.route("auto", input_tokens=200_000))[0] == "haiku"
    assert ids(alice.route("auto", input_tokens=200_001))[0] == "sonnet"
    assert ids(alice.route("auto", "openai", needs=["vision"])) == ["mini", "prod"]
    with pytest.raises(InvalidParams, match="haiku: context 200000"):
        alice.route("auto", input_tokens=10**7)


def test_a_conversation_stays_on_its_model_on_every_replica(developer, team_services, now):
    alice, spend = developer().budget(1), team_services.spend
    first = alice.route("auto", conversation="one")
    alice.settle(alice.reserve(first), None, State.ERROR, 503)
    alice.settle(alice.reserve(first, attempt=1), Usage(10, 10))
    now.advance(seconds=60)
    ledger = Ledger(team_services.database, spend.config)
    replica = DirectCalls(team_services.database, team_services.keys, spend.config, ledger)
    assert ids(replica.route(alice.payer, "auto", "anthropic", conversation="one")) == ["sonnet", "spare", "haiku"]
    assert ids(replica.route(alice.payer, "auto", "anthropic", conversation="two"))[0] == "haiku"
    ledger.close()


def test_a_key_that_has_ended_is_refused_though_its_payer_was_remembered(developer, team_services):
    ends = {
        "revoked": lambda each: team_services.keys.revoke(CONSOLE, each.name),
        "rotated": lambda each: team_services.keys.rotate(CONSOLE, each.name),
        "disabled": lambda each: team_services.users.disable(CONSOLE, each.user),
    }
    for how, end in ends.items():
        each = developer(how).budget(1)
        each.reserve()
        end(each)
        with pytest.raises(Unauthorized, match=how):
            each.reserve()
    with pytest.raises(Forbidden, match="read-only"):
        team_services.spend.direct.payer(team_services.keys.create(CONSOLE, "admin", read_only=True))


def test_a_settlement_that_fails_costs_no_other_its_own(developer, team_services):
    alice = developer().budget(1)
    reservations = [alice.reserve() for _ in range(5)]
    with team_services.database.write() as connection:  # so that they queue, and share a batch
        team_services.database.serialize(connection, f"spend:{alice.payer.user_id}")
        done = [
            alice.spend.ledger.settle(each.settlement(State.SETTLED, Usage(1000, 100), object() if n == 3 else 200))
            for n, each in enumerate(reservations)
        ]
    for each in done:
        each.result()
    assert [call.state for call in alice.calls()] == ["settled", "pending", "settled", "settled", "settled"]


def test_two_keys_of_one_name_are_reported_apart(developer, team_services):
    old = developer().budget(1, holder="user")
    old.pay(0.03)
    team_services.keys.revoke(CONSOLE, old.name)
    developer().pay(0.06)
    totals = old.spend.reports.totals(CONSOLE, "key", Filter())
    assert [total.cost_microdollars for total in totals] == [60_000, 30_000]
    assert [call.cost_microdollars for call in old.calls(key=totals[1].name)] == [30_000]
    assert len(old.calls(key="laptop")) == 2
