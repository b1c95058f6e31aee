"""Slow, oversized and malformed requests, while another client works."""

import json
import resource
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from mimir.contract.limits import REQUEST_BYTES
from mimir.server.http.connections import MOST_CONNECTIONS
from tests.support.faults.watching import MIB, peak_mib, resident_mib
from tests.support.harness import Server

GROWTH_MIB = 600  # the uploads alone would take more, were they all read
STALL_SECONDS = 5  # a bound for a busy machine; the figure is reported


def head(agent, *lines):
    fields = [*(f"{name}: {value}" for name, value in agent.headers.items()), *lines]
    return "\r\n".join(["POST /mcp HTTP/1.1", "Host: mimir", *fields, "", ""]).encode()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def status_of(port, pieces):
    """The status that answers these bytes, or None if the server hung up before it could be read."""
    with connect(port) as connection:
        with suppress(ConnectionError):
            for piece in pieces:
                connection.sendall(piece)
        with suppress(ConnectionError):
            return int(line[9:]) if (line := connection.recv(12, socket.MSG_WAITALL)) else None


def bad_requests(folder, database_url, repeats=10):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4 * MOST_CONNECTIONS, hard)), hard))
    with Server(folder, database_url=database_url, embedding_model="none") as server:
        bystander, careless = server.agent(), server.agent()
        bystander.write(path="note", body="The build cache is keyed by the lock file.")
        start_mib, done = resident_mib(server), threading.Event()

        def keep_working():
            waits = []
            while not done.wait(0.02):
                started = time.monotonic()
                assert bystander.found("lock file")[0] == "note"
                if len(waits) % 10 == 0:  # large enough to need room of its own
                    bystander.write(path="long", body=f"{len(waits)} " + "A long page of text. " * 5000)
                waits.append(time.monotonic() - started)
            return waits

        with ThreadPoolExecutor(1) as watcher, ThreadPoolExecutor(8) as pool, ExitStack() as held:
            working = watcher.submit(keep_working)
            try:
                jobs = [(name, pool.submit(job)) for name, job in _quick_ones(careless).items() for _ in range(repeats)]
                sent = Counter(name for name, job in jobs if job.result() is None)
                sent["replies of 10 MB left unread"] = _leave_unread(careless, held, 5 * repeats + 10)
                sent["stalled connections"] = _stall(careless, held)
                time.sleep(repeats / 2)
            finally:
                done.set()
            waits = sorted(working.result())
        growth = peak_mib(server) - start_mib
        assert server.health()["status"] == "ok"
    assert growth < GROWTH_MIB, f"the process grew by {growth} MiB"
    assert waits[-1] < STALL_SECONDS
    assert "Traceback" not in server.log.read_text()
    return {
        **sent,
        "peak growth of the process, MiB": growth,
        "other client's rounds, none failed": len(waits),
        "its median and slowest, ms": (round(waits[len(waits) // 2] * 1000), round(waits[-1] * 1000)),
    }


def _quick_ones(agent):
    def answered(pieces, *statuses):
        def job():
            assert (status := status_of(agent.port, pieces)) in statuses, (pieces[0][:200], status)

        return job

    def posted(body, *statuses):
        return answered([head(agent, f"Content-Length: {len(body)}"), body], *statuses)

    block = b"x" * MIB
    lists = b"[" + b"[]," * (REQUEST_BYTES // 3 - 2) + b"[]]"
    inner = {"name": "memory_ingest", "arguments": {"files": lists[: 7 * MIB - 3].decode() + "[]]"}}
    return {
        "header of 64 MiB": answered([b"POST /mcp HTTP/1.1\r\nX-Long: ", *[block] * 64], 431, None),
        "10,000 headers": answered([head(agent, *["a: b"] * 10_000)], 431, None),
        "body declared at 1 GiB": answered([head(agent, f"Content-Length: {1 << 30}")], 413),
        "chunked body of 32 MiB": answered(
            [head(agent, "Transfer-Encoding: chunked"), *[b"100000\r\n" + block + b"\r\n"] * 32], 413
        ),
        "8 MiB of empty lists": posted(lists, 413),
        "the same inside a string": posted(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": inner}).encode(), 200
        ),
        "deep nesting": posted(b"[" * 100_000, 400),
        "8 MiB that is not JSON": posted(b"\xff" * REQUEST_BYTES, 400),
        "not HTTP": answered([bytes(range(256))], 400),
        "10,000 requests with no reply read": answered([b"GET /x HTTP/1.1\r\n\r\n" * 10_000], 404, None),
    }


def _leave_unread(agent, held, count):
    for number in range(5):
        agent.write(path=f"large/{number}", title="Large", summary="Large.", body="word " * 200_000)
    call = {"name": "memory_list", "arguments": {"with_bodies": True}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
    for _ in range(count):
        connection = held.enter_context(connect(agent.port))
        connection.sendall(head(agent, f"Content-Length: {len(body)}") + body)
        assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    return count


def _stall(agent, held):
    """More than the server takes: half-sent heads, half-sent small bodies, and 80 uploads of 8 MiB that never end."""
    starts = [b"POST /mcp HTTP/1.1\r\nX-Slow: " + b"x" * 30_000, head(agent, "Content-Length: 60000") + b" " * 59_999]
    count = MOST_CONNECTIONS + 200
    for number in range(count):
        with suppress(ConnectionError):
            held.enter_context(connect(agent.port)).sendall(starts[number % 2])
    upload = head(agent, f"Content-Length: {REQUEST_BYTES}") + b" " * (REQUEST_BYTES - 1)

    def send(connection):
        connection.settimeout(2)
        with suppress(OSError):
            connection.sendall(upload)

    uploads = [held.enter_context(connect(agent.port)) for _ in range(80)]
    with ThreadPoolExecutor(len(uploads)) as pool:
        list(pool.map(send, uploads))
    return count + len(uploads)
