"""How each agent is started, and what it calls its tools."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from tests.support.harness import require, require_program
from tests.support.real_agents.network import UNSHARE, run_isolated
from tests.support.real_agents.steps import Call, Mcp, Read, Say, Shell, Subagent

_INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mimir-tests/agents"
_PACKAGES = Path(__file__).with_name("packages.txt")
_KEY = "made-up-key"


@dataclass
class Session:
    """What one run printed, and what its model received."""

    stdout: str
    stderr: str
    code: int
    all_requests: list

    @property
    def requests(self):
        """Those of the main conversation: one before each step, and one after the last."""
        return [request for request in self.all_requests if request.role == "main"]

    @property
    def subagent_requests(self):
        return [request for request in self.all_requests if request.role == "subagent"]

    @property
    def received(self):
        """The whole main conversation, as the model last saw it."""
        return self.requests[-1].text


class RealAgent:
    """An agent on a `Machine`, whose user has trusted the checkout and lets it read files and run commands.

    Nothing here mentions Mimir: the server entry, the hooks and the permission for its tools come from `connect`.
    """

    name: str  # as `mimir connect` knows it

    def __init__(self, model):
        is_current = (_INSTALLED / _PACKAGES.name).exists() and (
            (_INSTALLED / _PACKAGES.name).read_text() == _PACKAGES.read_text()
        )
        require(is_current, "the pinned coding agents are not installed: run scripts/install-agents")
        self._path = [_INSTALLED / "node_modules/.bin", Path(require_program("ip")).parent]
        require_program("unshare")
        require(subprocess.run([*UNSHARE, "true"]).returncode == 0, "this user may not make a network namespace")
        self.model = model

    def run(self, machine, prompt, *steps, ports=(), direct=True, resume=False, arguments=(), env=None, check=True):
        """Runs one headless turn in the machine's current folder.

        The agent reaches the model, `machine.server` if there is one, and `ports`. With `direct=False` it is given no
        provider, so its own files or `env` must name one. `resume` continues the folder's latest session.
        """
        subagents = {
            step.prompt: [*self._calls(machine, step.steps), self.end_subagent()]
            for step in steps
            if isinstance(step, Subagent)
        }
        self.model.follow(self._calls(machine, steps), subagents)
        first = len(self.model.requests)
        command = self.command(prompt, resume, [*(self.provider_arguments() if direct else ()), *arguments])
        variables = (self.provider_variables() if direct else {}) | (env or {})
        reachable = {self.model.port, *ports, *([machine.server.port] if hasattr(machine, "server") else [])}
        done = self.run_command(machine, command, reachable, variables)
        session = Session(done.stdout, done.stderr, done.returncode, self.model.requests[first:])
        if check:
            assert done.returncode == 0, done.stdout + done.stderr
            assert session.requests, f"{self.name} never called the model: {done.stdout}{done.stderr}"
            assert not self.model.steps, f"{self.name} stopped before {self.model.steps}: {done.stdout}{done.stderr}"
        return session

    def run_command(self, machine, command, ports, env):
        """Runs one of the agent's own commands, which reaches only `ports`."""
        path = os.pathsep.join(map(str, [*self._path, machine.env["PATH"]]))
        variables = machine.env | {"PATH": path, "PWD": str(machine.cwd)} | self.prepare(machine) | env
        return run_isolated(command, ports, 400, env=variables, cwd=machine.cwd)

    def provider_arguments(self):
        return []

    def end_subagent(self):
        return Say()

    def _calls(self, machine, steps):
        calls = []
        for step in steps:
            match step:
                case Mcp():
                    calls.append(self.mcp(step.tool, step.arguments))
                case Read():
                    calls.append(self.read(str(machine.cwd / step.file)))
                case Shell():
                    calls.append(self.shell(step.command))
                case Subagent():
                    calls += self.subagent(step.prompt)
                case _:
                    calls.append(step)
        return calls


class ClaudeCode(RealAgent):
    name = "claude-code"

    def prepare(self, machine):
        _merge(machine.home / ".claude.json", {"projects": {str(machine.cwd): {"hasTrustDialogAccepted": True}}})
        return {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

    def provider_variables(self):
        return {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": _KEY}

    def command(self, prompt, resume, arguments):
        allowed = ["--permission-mode", "default", "--allowedTools", "Bash,Read,Edit,Write,Agent"]
        return ["claude", "-p", prompt, *allowed, *["--continue"] * resume, *arguments]

    def mcp(self, tool, arguments):
        return Call(f"mcp__mimir__{tool}", arguments)

    def read(self, file):
        return Call("Read", {"file_path": file})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def subagent(self, prompt):
        return [Call("Agent", {"description": "Look into it", "prompt": prompt, "run_in_background": False})]


class Codex(RealAgent):
    """Its default model calls tools from JavaScript, which it hands to a custom tool."""

    name = "codex"

    def prepare(self, machine):
        settings = {
            "check_for_update_on_startup": False,
            "sandbox_mode": "workspace-write",
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "projects": {str(machine.cwd): {"trust_level": "trusted"}},
        }
        _merge(machine.home / ".codex/config.toml", settings)
        return {}

    def provider_variables(self):
        return {"SCRIPTED_KEY": _KEY}

    def provider_arguments(self):
        provider = f'{{name="Scripted", base_url="{self.model.url}/v1", env_key="SCRIPTED_KEY", wire_api="responses"}}'
        return ["-c", "model_provider=scripted", "-c", f"model_providers.scripted={provider}"]

    def command(self, prompt, resume, arguments):
        # The flag stands for the user's approval of the hooks, which only the interactive program can ask for.
        return ["codex", "exec", *["resume", "--last"] * resume, "--dangerously-bypass-hook-trust", *arguments, prompt]

    def mcp(self, tool, arguments):
        return self._script(f"mcp__mimir__{tool}", arguments)

    def read(self, file):
        return self.shell(f"cat {shlex.quote(file)}")

    def shell(self, command):
        return self._script("exec_command", {"cmd": command, "login": False})

    def subagent(self, prompt):
        return [
            Call("spawn_agent", {"task_name": "look", "message": prompt, "fork_turns": "none"}, "collaboration"),
            Call("wait_agent", {"timeout_ms": 120_000}, "collaboration"),
        ]

    def _script(self, tool, arguments):
        wait = '// @exec: {"yield_time_ms": 120000}'
        return Call("exec", f"{wait}\ntext(await tools.{tool}({json.dumps(arguments)}))", "functions")


class Gemini(RealAgent):
    name = "gemini"

    def prepare(self, machine):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        _merge(machine.home / ".gemini/settings.json", settings)
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def provider_variables(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": _KEY}

    def command(self, prompt, resume, arguments):
        allowed = ["--allowed-tools", "run_shell_command,write_file,replace,invoke_agent"]
        return ["gemini", "-p", prompt, *allowed, *["--resume", "latest"] * resume, *arguments]

    def mcp(self, tool, arguments):
        return Call(f"mcp_mimir_{tool}", arguments)

    def read(self, file):
        return Call("read_file", {"file_path": file})

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def subagent(self, prompt):
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]

    def end_subagent(self):
        return Call("complete_task", {"result": {"response": "Done."}})


class OpenCode(RealAgent):
    name = "opencode"

    def prepare(self, machine):
        quiet = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in quiet} | {"npm_config_offline": "true"}

    def provider_variables(self):
        provider = {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1", "apiKey": _KEY}}}
        return {"OPENCODE_CONFIG_CONTENT": json.dumps({"provider": provider, "model": "anthropic/claude-sonnet-4-6"})}

    def command(self, prompt, resume, arguments):
        return ["opencode", "run", *["--continue"] * resume, *arguments, prompt]

    def mcp(self, tool, arguments):
        return Call(f"mimir_{tool}", arguments)

    def read(self, file):
        return Call("read", {"filePath": file})

    def shell(self, command):
        return Call("bash", {"command": command})

    def subagent(self, prompt):
        return [Call("task", {"description": "Look into it", "prompt": prompt, "subagent_type": "general"})]


def _merge(file, settings):
    """Adds to a file of the user's settings, which `mimir connect --user` may have written to."""
    language = tomlkit if file.suffix == ".toml" else json
    document = language.loads(file.read_text()) if file.exists() else {}
    for name, value in settings.items():
        document[name] = {**document.get(name, {}), **value} if isinstance(value, dict) else value
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(language.dumps(document))


REAL_AGENTS = {agent.name: agent for agent in (ClaudeCode, Codex, Gemini, OpenCode)}
