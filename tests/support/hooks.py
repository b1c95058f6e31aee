"""Events as Claude Code sends them to `mimir hook`, and a bridge that stays up as an agent's does."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.harness import unique
from tests.support.machine import MIMIR

PATIENT = {"MIMIR_HOOK_SECONDS": "100"}  # so that a busy machine cannot turn an answer into silence


class HookSession:
    """Each method sends one event, and returns the text that the model would get."""

    def __init__(self, machine, *arguments, agent="claude-code", **env):
        self.machine, self.arguments, self.env = machine, [agent, *arguments], PATIENT | env
        self.id = unique("session")

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.machine.cwd), **fields}
        printed = self.machine.run("hook", *self.arguments, stdin=json.dumps(event), **self.env).stdout
        if not printed:
            return ""
        reply = json.loads(printed)
        if self.arguments[0] == "cursor":
            return reply["additional_context"]
        assert reply["hookSpecificOutput"]["hookEventName"] == name
        return reply["hookSpecificOutput"]["additionalContext"]

    def prompt(self, text, **fields):
        return self.send("UserPromptSubmit", prompt=text, **fields)

    def read(self, file, **fields):
        given = {"file_path": str(self.machine.cwd / file)}
        return self.send("PostToolUse", tool_name="Read", tool_input=given, tool_response={}, **fields)

    def ran(self, command, output=""):
        response = {"stdout": output, "stderr": "", "interrupted": False}
        return self.send("PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_response=response)

    def failed(self, command, output):
        given = {"command": command}
        return self.send("PostToolUseFailure", tool_name="Bash", tool_input=given, error=f"Exit code 1\n{output}")


@contextmanager
def running_bridge(machine, *arguments, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([MIMIR, "mcp", *arguments], cwd=machine.cwd, env=machine.env | env, **pipes) as bridge:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=bridge.stdin, flush=True)
        assert bridge.stdout.readline()
        yield bridge


def listeners(machine):
    """The sockets on which this machine's hooks are answered."""
    return [path for path in machine.temp.glob("mimir-hooks-*/*") if path.is_socket()]
