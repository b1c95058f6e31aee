import json
import socket
import subprocess

import pytest

from tests.support.harness import wait_until
from tests.support.hooks import HookSession, listeners, running_bridge
from tests.support.machine import MIMIR, stand_in


def imports_of_a_hook(machine, *arguments):
    event = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": "src/money.py"}}
    done = machine.run("hook", "claude-code", *arguments, stdin=json.dumps(event), PYTHONPROFILEIMPORTTIME="1")
    assert "Round half-even" in done.stdout
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_with_a_bridge_a_hook_imports_next_to_nothing(shop):
    with running_bridge(shop):
        assert not imports_of_a_hook(shop) & {"click", "msgspec", "json", "ssl", "socket", "typing", "pathlib"}
    assert not listeners(shop)


def test_a_local_bridge_answers_from_its_own_index(machine):
    machine.checkout(files={"src/money.py": "MODE = 1\n"})
    machine.run("write", "orders/rounding", "--cite", "src/money.py", "--local", stdin="Round half-even.")
    assert "sqlalchemy" in imports_of_a_hook(machine, "--local")
    assert not listeners(machine)
    with running_bridge(machine, "--local"):
        assert "click" not in imports_of_a_hook(machine, "--local")


def test_with_no_bridge_a_listener_stays_until_the_login_changes(shop):
    assert "click" in imports_of_a_hook(shop)
    wait_until(lambda: listeners(shop), "a listener")
    assert "click" not in imports_of_a_hook(shop)
    (shop.home / ".config/mimir/logins.json").write_text('{"default": "http://127.0.0.1:1"}')
    wait_until(lambda: not listeners(shop), "the listener to end")


def test_a_bridge_does_not_answer_for_another_key_or_checkout(session):
    shop = session.machine
    assert HookSession(shop, MIMIR_TOKEN=shop.server.agent().key).read("src/money.py") == ""
    shop.checkout("other", "https://git.example.com/acme/unheard-of.git", {"src/money.py": ""})
    assert HookSession(shop).read("src/money.py") == ""


def test_a_bridge_stops_answering_once_the_checkout_stands_for_another_repo(session):
    shop = session.machine
    shop.git("config", "branch.main.remote", "origin")
    assert "click" not in imports_of_a_hook(shop)
    shop.git("remote", "set-url", "origin", "https://git.example.com/acme/unheard-of.git")
    assert session.read("src/money.py") == ""


def test_a_killed_bridge_costs_no_answer_and_its_socket_is_removed(shop):
    with running_bridge(shop) as bridge:
        bridge.kill()
    (abandoned,) = listeners(shop)
    assert "Round half-even" in HookSession(shop).read("src/money.py")
    wait_until(lambda: not abandoned.exists(), "the socket to be removed")


def test_a_folder_that_others_can_enter_is_not_used(shop):
    with running_bridge(shop):
        (socket_path,) = listeners(shop)
        socket_path.parent.chmod(0o755)
        done = shop.run("hook", PYTHONPROFILEIMPORTTIME="1")
    assert "auth/cookie" in done.stdout and "click" in done.stderr


def test_a_server_that_hangs_is_given_up_on_and_then_left_alone(machine):
    machine.checkout(remote="https://git.example.com/acme/shop.git", files={"a.py": ""})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        machine.env |= {"MIMIR_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "MIMIR_TOKEN": "made-up"}
        with running_bridge(machine):
            session = HookSession(machine, MIMIR_HOOK_SECONDS="0.2")
            assert session.prompt("Where is the retry limit set?") == ""
            silent.accept()[0].close()
            wait_until(lambda: list(machine.temp.rglob("timed-out")), "the deadline to pass")
            assert session.read("a.py") == ""
            silent.setblocking(False)
            with pytest.raises(BlockingIOError):
                silent.accept()


@pytest.mark.parametrize("reply", [(500, {}, b"oops"), (200, {}, b'{"result": {"notes": 7}}'), (429, {}, b"{}")])
def test_a_broken_server_means_silence(machine, reply):
    machine.checkout(remote="https://git.example.com/acme/shop.git")
    with stand_in(lambda _: reply) as (url, seen):
        assert HookSession(machine, MIMIR_URL=url, MIMIR_TOKEN="made-up").prompt("No, that's wrong. Ask Ann.") == ""
    assert seen


def test_odd_events_and_wrong_options_never_fail_a_turn(session):
    shop, tool = session.machine, {"hook_event_name": "PostToolUse", "tool_name": "Bash"}
    events = [
        '{"hook_event_name": "UserPromptSubmit", "prompt": "cut sh',
        json.dumps({"hook_event_name": "Stop"}),
        json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": ["x"], "session_id": 7}),
        json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "\ud83d\0 " + "z" * 3_000_000}),
        json.dumps(tool | {"tool_input": {"command": "cat 'a\0b' ~x/" + "n" * 999 + ' "open'}, "tool_response": 1}),
        json.dumps(tool | {"tool_input": None}),
    ]
    for event in events:
        done = shop.run("hook", "codex", stdin=event)
        assert (done.stdout, done.stderr) == ("", "")
    assert "No such option" in shop.run("hook", "codex", "--wrong", stdin=events[1]).stderr
    assert "No such option" in shop.run("hook", "codex", "--wrong", code=2).stderr


def test_an_input_that_stays_open_gets_the_digest(shop):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([MIMIR, "hook"], cwd=shop.cwd, env=shop.env, **pipes) as hook:
        assert b"auth/cookie" in hook.stdout.read()
