"""Two replicas on one PostgreSQL behind nginx."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from mimir.access.caller import CONSOLE
from tests.support.faults.writers import body_of, new_word
from tests.support.harness import Server, fails
from tests.support.nginx import nginx

CLIENTS = 16
REPLICA_HEADER = "add_header X-Replica $upstream_addr always;"


def replicas(folder, database_url, rounds=50):
    """Each client writes through nginx, then searches the replica that did not take the write."""
    with ExitStack() as running:
        servers = [Server(folder / name, database_url=database_url) for name in "ab"]
        for server in servers:  # at once, on an empty database
            running.callback(server.start(wait=False).stop)
        for server in servers:
            server.wait_until_up()
        ports = {server.port for server in servers}
        proxy = running.enter_context(nginx(folder, *ports, directives=REPLICA_HEADER))
        services, owner = servers[0].services, servers[0].agent()
        owner.write(path="start", body="The first note.")

        def client(number):
            agent, seen = servers[0].agent(repo=owner.repo).at(port=proxy), Counter()
            for turn in range(rounds):
                services.projects.grant(CONSOLE, owner.repo, agent.user, "write")
                path, word = f"client{number}/n{turn % 5}", new_word()
                call = {"name": "memory_write", "arguments": {"path": path, "body": body_of(word)}}
                _, headers, reply = agent.post({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
                assert json.loads(reply)["result"]["path"] == path
                (other,) = ports - {int(headers["X-Replica"].rpartition(":")[2])}
                assert agent.at(port=other).found(word)[:1] == [path]
                seen[other] += 1
                services.projects.grant(CONSOLE, owner.repo, agent.user, None)
                _refused(agent, ports, "forbidden")
            services.keys.revoke(CONSOLE, agent.key)
            _refused(agent, ports, "unauthorized")
            return seen

        with ThreadPoolExecutor(CLIENTS) as pool:
            seen = sum(pool.map(client, range(CLIENTS)), Counter())
        assert set(seen) == ports
    return {
        "clients": CLIENTS,
        "writes found by the next search on the other replica": seen.total(),
        "revoked grants refused by both": CLIENTS * rounds,
        "revoked keys refused by both": CLIENTS,
    }


def _refused(agent, ports, code):
    for port in ports:
        with fails(code):
            agent.at(port=port).search(query="first note")
