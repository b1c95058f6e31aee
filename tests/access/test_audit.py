import json
from contextlib import suppress

from tests.support.harness import Agent, Server, ToolError, fails, wait_until


def rows(server, *filters):
    return [json.loads(line) for line in server.cli("audit", "--json", *filters).stdout.splitlines()][::-1]


def test_each_call_leaves_exactly_one_row_and_no_body(any_server, agent):
    calls = [
        ("memory_write", {"path": "A/b", "body": "confidential"}),
        ("memory_write", {"path": "a/b", "body": "confidential", "expected_version": 7}),
        ("memory_search", {"query": "confidential"}),
        ("memory_read", {"path": [5]}),
        ("memory_forget", {}),
        ("memory_delete", {"path": "a/b"}),
    ]
    for tool, arguments in calls:
        with suppress(ToolError):
            agent.call(tool, **arguments)
    found = wait_until(lambda: len(seen := rows(any_server, "--user", agent.user)) >= 6 and seen, "audit rows")
    name = agent.repo.rpartition("/")[2]
    assert [(row["tool"], row["outcome"], row["project"], row["path"]) for row in found] == [
        ("memory_write", "ok", name, "a/b"),
        ("memory_write", "conflict", name, "a/b"),
        ("memory_search", "ok", name, None),
        ("memory_read", "invalid_params", None, None),
        ("unknown", "invalid_params", None, None),
        ("memory_delete", "ok", name, "a/b"),
    ]
    assert {(row["key"], row["address"]) for row in found} == {("key", "127.0.0.1")}
    assert "confidential" not in str(found)
    assert agent.key not in str(found)


def test_two_processes_share_the_rate_limit_and_refusals_are_recorded_at_a_bounded_rate(tmp_path, database_url):
    settings = {"database_url": database_url, "rate_limit": 20, "embedding_model": "none"}
    with Server(tmp_path, **settings) as one, Server(tmp_path, **settings) as two:
        agent = one.agent()
        for number in range(20):
            agent.at(port=(one, two)[number % 2].port).tree()
        for running in (one, two):
            with fails("rate_limited", "20 calls a minute"):
                agent.at(port=running.port).tree()
        status, headers, _ = agent.post({"jsonrpc": "2.0", "id": 1, "method": "tools/call"})
        assert status == 429
        assert 0 < int(headers["retry-after"]) <= 60
        assert one.agent().paths() == []
        for _ in range(60):
            with fails("unauthorized"):
                Agent(one.port, "mimir_wrong").tree()
    assert 10 <= len(rows(one, "--outcome", "unauthorized")) <= 20
    assert len(rows(one, "--outcome", "rate_limited")) == 3
