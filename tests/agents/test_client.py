import json

import pytest

from mimir.agents import Cite, Client, File
from mimir.contract.errors import Conflict, NotFound, RateLimited, TooLarge, Unauthorized, Unavailable
from tests.support.harness import Server
from tests.support.machine import stand_in


@pytest.fixture
def client(server):
    agent = server.agent()
    with Client(server.url, agent.key, repo=agent.repo) as client:
        yield client


def test_a_memorys_life(client):
    long = "Ünïcode line.\r\n" * 6000
    assert client.write("Ops/Port", "It is 8443.", kind="gotcha", cites=[Cite("config.py", "PORT")]).created
    assert client.write("ops/port", long).version == 2
    memory = client.read("ops/port")
    assert (memory.body, memory.kind, memory.next_offset, memory.hint) == (long, "gotcha", None, None)
    assert [entry.version for entry in client.history("ops/port").versions] == [2, 1]
    assert client.delete("ops/port").deleted
    with pytest.raises(NotFound, match=r"^ops/port was deleted"):
        client.read("ops/port")
    client.restore("ops/port", version=1)
    assert [match.path for match in client.search("8443").results] == ["ops/port"]
    assert "8443" in client.digest().text
    assert client.projects() == [client.info().project]
    with pytest.raises(Conflict):
        client.write("ops/port", "x", expected_version=0)
    with pytest.raises(TooLarge):
        client.write("big", "x" * 9_000_000)


def test_listings_go_past_one_page(machine):
    with Client(local=True, repo="example.com/acme/shop") as client:
        for start in range(0, 1200, 400):
            assert client.ingest([File(f"n{n}.md", f"Note {n}") for n in range(start, start + 400)]).written == 400
        assert len({entry.path for entry in client.tree().entries}) == 1200
        assert len({memory.path for memory in client.memories()}) == 1200


@pytest.mark.parametrize("key", ["mimir_wrong", "mimir_a\r\nX-Other: b", "mimir_é"])
def test_a_bad_key_is_unauthorized(server, key):
    with Client(server.url, key, unscoped=True) as client, pytest.raises(Unauthorized):
        client.projects()


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"result": 1}', b'{"result": {}}', b"\xff"])
def test_another_kind_of_server_is_named_as_such(body):
    with (
        stand_in(lambda _: (200, {}, body)) as (url, _),
        Client(url, "key", unscoped=True) as client,
        pytest.raises(Unavailable, match="Check the address"),
    ):
        client.projects()


def test_a_rate_limit_is_waited_out_only_on_request():
    limited = (429, {"retry-after": 1}, b"Slow down")
    answers = iter([limited, limited, (200, {}, json.dumps({"result": {"projects": []}}).encode())])
    waits = []
    with stand_in(lambda _: next(answers)) as (url, _), Client(url, "key", unscoped=True) as client:
        with pytest.raises(RateLimited):
            client.projects()
        client.on_wait = waits.append
        assert client.projects() == []
    assert waits == [1]


def test_https_goes_through_the_proxy_without_showing_it_the_key(machine, monkeypatch):
    with stand_in(lambda _: (407, {}, b"")) as (proxy, seen):
        monkeypatch.setenv("https_proxy", proxy.replace("//", "//ann:p%40ss@"))
        monkeypatch.setenv("no_proxy", "other.invalid")
        with Client("https://mimir.invalid", "key") as client, pytest.raises(Unavailable, match="407"):
            client.projects()
    assert (seen[0]["Proxy-Authorization"], seen[0]["Authorization"]) == ("Basic YW5uOnBAc3M=", None)


def test_a_connection_that_the_server_closed_is_opened_again(tmp_path):
    with Server(tmp_path, embedding_model="none") as server:
        agent = server.agent()
        with Client(server.url, agent.key, repo=agent.repo) as client:
            client.write("a", "Text.")
            server.stop()
            with pytest.raises(Unavailable, match="nothing listens"):
                client.read("a")
            server.start()
            client.read("a")
            server.stop()
            server.start()
            assert client.read("a").body == "Text."
