"""POST /v1/route, and how a grant ends."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from mimir import DecisionRecord
from mimir.access import audit_log
from mimir.access.caller import CONSOLE
from tests.gateway.routed import User, descriptor
from tests.support.harness import request, wait_until


def standing(user):
    budget = user.budget()
    return budget.spent_microdollars, budget.held_microdollars, budget.left_microdollars


def test_a_grant_holds_the_lesser_of_the_ceiling_and_what_is_left(any_user):
    routes = [any_user.route("gpt", ceiling=600_000) for _ in range(3)]
    assert [route.grant and route.grant.budget_microdollars for route in routes] == [600_000, 400_000, None]
    assert timedelta(minutes=14) < routes[0].grant.expires_at - datetime.now(UTC) <= timedelta(minutes=15)
    assert "cost" in routes[2].reasons
    assert standing(any_user) == (0, 1_000_000, 0)


def test_with_no_budget_nothing_paid_is_placed(gateways):
    user = User(gateways("sqlite"), budget=None)
    reasons = {each.id: each.reason.code for each in user.route("gpt", "unpriced").candidates}
    assert (reasons["gpt"], reasons["unpriced"]) == ("cost", "unpriced")
    assert user.route().placement.model == "llama:tiny"


def test_a_route_leaves_a_record_that_replays_and_an_audit_row(any_user):
    route = any_user.route("gpt", "claude", workflow_id="w", step_id="s", parent_step_id="p")
    stored = any_user.spend.reports.decision(CONSOLE, route.decision_id)
    assert DecisionRecord.replay(stored.record).to_event() == stored.record
    assert stored.record["snapshot"]["parent_remaining"] == 1_000_000
    assert (stored.route_log["parent_step_id"], stored.route_log["status"]) == ("p", "success")
    assert json.loads(any_user.server.cli("spend", "--decision", route.decision_id).stdout) == stored.record
    audit, wanted = any_user.server.services.audit, audit_log.AuditFilter(user=any_user.name)
    [row] = wait_until(lambda: list(audit_log.entries(audit, CONSOLE, wanted)), "the audit row", 30)
    assert (row.tool, row.outcome, row.detail) == ("route", "ok", f"{route.decision_id} placed")


def test_a_grant_is_stored_hashed(user):
    grant = user.grant("gpt")
    assert not any(grant.encode() in file.read_bytes() for file in (user.server.folder / "data").glob("mimir.db*"))


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (descriptor(ceiling=0), "budget_ceiling_microdollars"),
        (descriptor(task_clas="x"), "task_clas"),
        (descriptor(task_class="a\0b"), "task_class"),
        (descriptor(workflow_id=7), "workflow_id"),
        (descriptor(step_id="s" * 201), "step_id"),
        (b"[1]", "descriptor"),
    ],
)
def test_a_bad_descriptor_is_a_422_that_names_the_field(user, body, field):
    status, _, reply = user.post("/v1/route", body)
    assert (status, reply["error"], reply["field"]) == (422, "invalid_descriptor", field)


def test_each_kind_of_key_opens_only_its_own_door(user, upstream):
    grant = user.grant("gpt")
    assert user.post("/v1/route", descriptor(), grant)[0] == 401
    assert user.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, grant)[0] == 401
    assert user.call("chat", grant + "x")[0] == 401
    assert request(user.server.port, "POST", "/v1/route", "{}")[0] == 401
    assert request(user.server.port, "GET", "/v1/route")[0] == 405
    assert User(user.server, budget=None, read_only=True).post("/v1/route", descriptor())[0] == 403
    assert upstream.received == []


def test_a_release_gives_back_what_was_not_spent(any_user, upstream):
    grant = any_user.grant("gpt")
    any_user.call("chat", grant)
    first, again = (any_user.post("/v1/grants/release", b"", grant)[2] for _ in range(2))
    assert (first["released_microdollars"], again["released_microdollars"]) == (100_000 - upstream.bill, 0)
    assert standing(any_user) == (upstream.bill, 0, 1_000_000 - upstream.bill)
    assert any_user.call("chat", grant)[0] == 401


def test_only_the_key_that_asked_may_release_by_decision(any_user):
    first, second = any_user.route("gpt"), any_user.route("gpt")
    assert User(any_user.server).post("/v1/grants/release", {"decision_id": first.decision_id})[0] == 404
    assert any_user.post("/v1/grants/release", {})[0] == 400
    assert standing(any_user) == (0, 200_000, 800_000)
    assert any_user.post("/v1/grants/release", {"decision_id": first.decision_id})[0] == 200
    assert any_user.post("/v1/grants/release", {"key": second.grant.key})[0] == 200
    assert standing(any_user) == (0, 0, 1_000_000)


@pytest.mark.parametrize("how", ["revoked", "rotated", "disabled", "admin ended"])
def test_a_grant_ends_with_its_key(any_user, upstream, how):
    services, grant = any_user.server.services, any_user.grant("gpt")
    assert any_user.call("chat", grant)[0] == 200
    {
        "revoked": lambda: services.keys.revoke(CONSOLE, any_user.key_name),
        "rotated": lambda: services.keys.rotate(CONSOLE, any_user.key_name),
        "disabled": lambda: services.users.disable(CONSOLE, any_user.name),
        "admin ended": lambda: services.spend.budgets.set(CONSOLE, any_user.key_name, 50_000),
    }[how]()
    for _ in range(2):
        status, _, reply = any_user.call("chat", grant)
        assert (status, how in reply["error"]["message"]) == (401, True)
    assert len(upstream.received) == 1
    if how != "revoked":
        assert standing(any_user)[:2] == (upstream.bill, 0)


def test_a_grant_does_not_outlive_its_key(gateways, upstream):
    user = User(gateways("sqlite"), expires_in=timedelta(seconds=3))
    route = user.route("gpt")
    wait_until(lambda: datetime.now(UTC) > route.grant.expires_at, "the key to expire", 10)
    assert "it has expired" in user.call("chat", route.grant.key)[2]["error"]["message"]
    assert standing(user) == (0, 0, 1_000_000)
