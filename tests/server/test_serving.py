"""Workers, metrics, logs and stopping."""

import json
import logging
import os
import pty
import signal
import subprocess
import time

import psutil
import pytest

from mimir.access.caller import CONSOLE
from mimir.server import logs
from tests.support.faults.bad_requests import connect, head
from tests.support.faults.watching import metrics
from tests.support.harness import MIMIR, Server, fails, request, wait_until


def quiet(folder, workers=1, **settings):
    return Server(folder, arguments=["--workers", str(workers)], embedding_model="none", **settings)


def workers_of(server):
    return [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in child.cmdline()[-2]]


def is_listening(server):
    try:
        connect(server.port).close()
    except ConnectionError:
        return False
    return True


def test_metrics_need_an_admins_key(server):
    agent, admin = server.agent(), server.agent("admin", read_only=True)
    for headers, status in (({}, 401), ({"Authorization": "Bearer mimir_x"}, 401), (agent.headers, 403)):
        answer, _, body = request(server.port, "GET", "/metrics", headers=headers)
        assert (answer, b"mimir_calls" in body) == (status, False)
    before = metrics(server, admin.key)
    agent.write(path="note", body="A note.")
    with fails("not_found"):
        agent.read(path="absent")
    after = metrics(server, admin.key)
    for sample in (
        ("mimir_calls_total", "ok", "memory_write"),
        ("mimir_calls_total", "not_found", "memory_read"),
        ("mimir_call_seconds_count", "memory_write"),
    ):
        assert after[sample] - before.get(sample, 0) == 1
    assert after["mimir_model_loaded",] == after["mimir_workers",] == 1
    assert agent.user not in str(after) and "shop" not in str(after)


def test_workers_share_data_and_metrics_and_a_dead_one_is_replaced(tmp_path, database_url):
    with quiet(tmp_path, 2, database_url=database_url) as server:
        agent, admin = server.agent(), server.agent("admin").key
        wait_until(lambda: metrics(server, admin)["mimir_workers",] == 2, "both workers")
        first, second = workers_of(server)
        for number, paused in enumerate([first, second] * 2):  # the other one has to answer
            paused.suspend()
            try:
                assert agent.found("walrus") == [f"n{number - 1}"][:number]
                agent.write(path=f"n{number}", body="walrus", supersedes=[f"n{number - 1}"][:number])
                assert metrics(server, admin)["mimir_calls_total", "ok", "memory_write"] == number + 1
            finally:
                paused.resume()
            time.sleep(0.3)  # for its batch of audit rows, lest it be paused while it holds the write lock
        first.kill()
        wait_until(lambda: "has ended" in server.log.read_text(), "the supervisor")
        wait_until(lambda: metrics(server, admin)["mimir_workers",] == 2, "a new worker")
        assert metrics(server, admin)["mimir_calls_total", "ok", "memory_write"] == 4


def test_workers_do_not_outlive_a_killed_supervisor(tmp_path):
    with quiet(tmp_path, 2) as server:
        workers = workers_of(server)
        server.kill()
        try:
            wait_until(lambda: not is_listening(server), "the port", 60)
        except AssertionError:
            for worker in workers:
                worker.kill()
            raise


@pytest.mark.parametrize(("workers", "stop"), [(1, signal.SIGTERM), (1, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_stop_finishes_the_request_under_way(tmp_path, workers, stop):
    with quiet(tmp_path, workers) as server:
        agent = server.agent()
        call = {"name": "memory_write", "arguments": {"path": "late", "body": "Sent during the stop."}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
        with connect(server.port) as idle, connect(server.port) as busy:
            busy.sendall(head(agent, f"Content-Length: {len(body)}", "Expect: 100-continue"))
            assert b" 100 " in busy.recv(100)
            server.process.send_signal(stop)
            assert idle.recv(1) == b""
            busy.sendall(body)
            assert b'"created":true' in busy.makefile("rb").read()
        assert server.process.wait(60) == 0
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert lines[-1]["message"] == "Mimir has stopped"
    assert "error" not in {line["level"] for line in lines}


def test_the_log_is_json_with_no_body_key_or_link(tmp_path):
    with quiet(tmp_path, log_level="debug") as server:
        agent = server.agent()
        link = server.services.users.password_link(CONSOLE, agent.user)
        request(server.port, "GET", link)
        agent.write(path="note", body="xylophone")
        agent.found("xylophone")
        with server.services.database.write() as connection:
            connection.exec_driver_sql("CREATE UNIQUE INDEX one_of_each ON memories (body)")
        with fails("internal"):
            agent.write(path="other", body="xylophone")
        for _ in range(50):
            with connect(server.port) as connection:
                connection.sendall(b"\0" + agent.key.encode())
                connection.recv(100)
    text = server.log.read_text()
    assert not any(secret in text for secret in ("xylophone", agent.key, link.rpartition("/")[2]))
    lines = [json.loads(line) for line in text.splitlines()]
    calls = [(line["tool"], line["outcome"]) for line in lines if line.get("user_name") == agent.user]
    assert calls == [("memory_write", "ok"), ("memory_search", "ok"), ("memory_write", "internal")]
    (failure,) = [line["exception"] for line in lines if "exception" in line]
    assert failure[1] == "sqlalchemy.exc.IntegrityError" and "mimir.memory.store.changes:" in "".join(failure)
    assert 0 < text.count("Invalid HTTP") <= 20


@pytest.mark.parametrize("formatter", [logs._Json(), logs._Readable()], ids=["json", "readable"])
def test_what_a_library_logs_is_masked(formatter):
    key, token, quoted = "mimir_" + "aB3" * 15, "Zq-" * 14, "xylo" + "phone"
    try:
        raise ExceptionGroup("tasks", [KeyError(quoted)])
    except ExceptionGroup as error:
        record = logging.makeLogRecord({"msg": f"{key} at /password/{token}\udc80", "levelname": "ERROR"})
        record.exc_info = type(error), error, error.__traceback__
    line = formatter.format(record)
    assert "KeyError" in line and not any(secret in line for secret in (key, token, quoted))


def test_a_terminal_gets_readable_lines(tmp_path):
    server, (screen, terminal) = quiet(tmp_path), pty.openpty()
    command = [*MIMIR, "serve", "--port", str(server.port)]
    server.process = subprocess.Popen(command, env=server.env, stdout=terminal, stderr=terminal)
    try:
        server.wait_until_up()
        shown = os.read(screen, 10_000).decode()
    finally:
        server.stop()
        os.close(screen), os.close(terminal)
    assert f" info Mimir is starting at {server.url} " in shown and "{" not in shown
