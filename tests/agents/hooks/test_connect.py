import json

from mimir.agents.client.logins import Logins

URL = "http://127.0.0.1:1"


def test_connect_says_what_is_sent_and_keeps_what_was_switched_off(machine):
    def connect(*arguments):
        said = machine.run("connect", "claude-code", *arguments).stdout
        hooks = json.loads((machine.cwd / ".claude/settings.json").read_text())["hooks"]
        return said, {event: groups[0]["hooks"][0]["command"] for event, groups in hooks.items()}

    machine.checkout(remote="https://git.example.com/acme/shop.git")
    Logins(URL, {URL: "made-up"}).save()
    said, everything = connect()
    assert f"hooks send {URL} each prompt, the error lines of failed commands and the names of the files" in said

    for arguments in ["--without", "prompts,subagents"], []:
        said, commands = connect(*arguments)
        assert "each prompt" not in said and "the error lines" in said
        assert set(everything) - set(commands) == {"SubagentStart"}
        assert all(command.endswith(" --without prompts,subagents") for command in commands.values())

    said, commands = connect("--without", "all")
    assert "hooks send" not in said and list(commands) == ["SessionStart"]
    assert connect("--without", "none")[1] == everything
    assert "'promts' is not one of" in machine.run("connect", "claude-code", "--without", "promts", code=2).stderr


def test_a_plugin_that_someone_else_wrote_is_left_alone(machine):
    plugin = {".opencode/plugins/mimir.js": b"export const Grafana = async () => ({})\n"}
    machine.checkout(files=plugin)
    assert "Mimir did not write" in machine.run("connect", "opencode", "--local", code=1).stderr
    machine.run("connect", "opencode", "--remove")
    assert machine.files() == plugin
