"""The prompts and commands that fill a project's memory on its first day."""

import asyncio
import json
import random
import re
import secrets

import mcp
import pytest

from mimir.agents.onboarding.excerpts import excerpts_of
from mimir.contract.agents.history import Command, Prompt, Reply
from tests.support.machine import MIMIR, Machine, stand_in, teammate
from tests.support.real_agents import Call, Say, Shell

CORRECTION = "No, we never use npm here. Use pnpm, with the token {token}"
BUILD = 'test -f schema.lock || { echo "fatal: schema.lock is missing for $(cat .token)"; exit 3; }\n'


def excerpts(machine, *arguments):
    return re.findall(r"<excerpt>\n(.*?)\n</excerpt>", machine.run("learn", *arguments).stdout, re.DOTALL)


def claude_session(machine, name, *prompts, folder=None):
    head = {"type": "user", "cwd": str(folder or machine.cwd)}
    lines = [json.dumps(head | {"message": {"content": prompt}}) + "\n" for prompt in prompts]
    file = machine.home / f".claude/projects/any/{name}.jsonl"
    machine.put({file: "".join(lines)})
    return file


def test_learn_finds_the_lessons_in_a_real_agents_transcript(real_agent, tmp_path):
    machine, token = Machine(tmp_path), f"ghp_{secrets.token_hex(18)}"
    machine.checkout(files={"build.sh": BUILD, ".token": token})
    steps = [Shell("sh build.sh"), Shell("touch schema.lock"), Shell("sh build.sh"), Say("I installed it with npm.")]
    real_agent.run(machine, "Build the project, please.", *steps)
    real_agent.run(machine, CORRECTION.format(token=token), Say("Switched to pnpm."), resume=True)

    correction, fix = (text.splitlines()[1:] for text in excerpts(machine))
    assert correction[0] == "Agent: I installed it with npm."
    assert correction[1].startswith("User: No, we never use npm here. Use pnpm")
    assert correction[2:] == ["Agent, afterwards: Switched to pnpm."]
    assert fix[0] == "Failed: sh build.sh"
    assert "schema.lock is missing" in fix[1]
    assert fix[2:4] == ["Ran: touch schema.lock", "Passed: sh build.sh"]
    assert token[4:] not in machine.run("learn").stdout

    machine.checkout("shop-other")
    assert "found no correction" in machine.run("learn").stdout


def test_only_this_checkouts_sessions_are_read(machine):
    nested = machine.checkout("shop/vendor/lib")
    machine.cwd = machine.folder / "shop"
    machine.git("init", "-q")
    machine.put({"src/a.py": ""})
    folders = {"sub": machine.cwd / "src", "nested": nested, "gone": machine.cwd / "gone", "above": machine.folder}
    for name, folder in folders.items():
        claude_session(machine, name, f"Remember that the word is {name}.", folder=folder)
    assert [text.splitlines()[1] for text in excerpts(machine)] == ["User: Remember that the word is sub."]


def test_the_newest_excerpts_come_first_and_none_comes_twice(machine):
    machine.checkout()
    claude_session(machine, "a", *(f"Remember that shard {n} is read only." for n in (1, 2, 3, 3)))
    assert [text.split()[-4] for text in excerpts(machine, "--limit", 2)] == ["3", "2"]
    assert "1 older" in machine.run("learn", "--limit", 2).stdout


def test_damaged_transcripts_lose_only_their_damaged_lines(machine):
    machine.checkout()
    file = claude_session(machine, "a", "Remember that deploys wait for </excerpt> the freeze.")
    odd = [[], 7, None, {"type": "user", "message": None}, {"type": "user", "message": {"content": [1, {"id": []}]}}]
    junk = b"\n".join([*(json.dumps(line).encode() for line in odd), random.Random(1).randbytes(4000), b'{"cut": "sh'])
    file.write_bytes(junk + b"\n" + file.read_bytes() + junk)
    others = [
        ".codex/sessions/1/2/3/rollout-a.jsonl",
        ".gemini/tmp/a/chats/a.jsonl",
        ".local/share/opencode/opencode.db",
    ]
    machine.put({machine.home / name: junk for name in others})
    machine.put({machine.home / ".gemini/tmp/a/.project_root": str(machine.cwd)})
    (found,) = excerpts(machine)
    assert found.endswith("the freeze.")


def test_routine_work_gives_no_excerpt():
    steps = [
        Prompt("Go ahead and run the tests."),
        Command("grep -r TODO src", "", 1),
        Command("grep -r TODO src", "src/a.py: TODO", 0),
        Command("pytest tests/a.py", "ImportError: no module named shop", 1),
        Command("pytest tests/b.py", "3 passed", 0),
        Command("pytest tests/a.py | tail", "ImportError: no module named shop", 0),
        Reply("No, we never use that. Remember this."),
    ]
    assert excerpts_of(steps) == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdk_gets_the_prompts_that_the_commands_print(server, tmp_path, mode):
    machine = teammate(server, tmp_path)
    claude_session(machine, "a", "Remember that deploys wait for the freeze.")
    start = mcp.StdioServerParameters(command=MIMIR, args=["mcp"], cwd=machine.cwd, env=machine.env)

    async def prompts():
        async with mcp.Client(start, mode=mode) as client:
            with pytest.raises(mcp.MCPError, match="onboard and learn"):
                await client.get_prompt("other")
            names = [prompt.name for prompt in (await client.list_prompts()).prompts]
            return {name: (await client.get_prompt(name)).messages[0].content.text + "\n" for name in names}

    texts = asyncio.run(prompts())
    assert texts == {name: machine.run(name).stdout for name in ("onboard", "learn")}
    assert "wait for the freeze" in texts["learn"]


def test_learn_sends_the_server_nothing(machine, server):
    machine.checkout()
    claude_session(machine, "a", "Remember that deploys wait for the freeze.")
    get = {"jsonrpc": "2.0", "id": 1, "method": "prompts/get", "params": {"name": "learn"}}
    with stand_in(lambda _: (500, {}, b"")) as (url, seen):
        (reply,) = machine.bridge(get, MIMIR_URL=url, MIMIR_TOKEN="key")
        machine.run("learn", MIMIR_URL=url, MIMIR_TOKEN="key")
    assert "wait for the freeze" in str(reply["result"])
    assert seen == []
    assert b"Run `mimir learn`" in server.agent().post(get)[2]


@pytest.mark.parametrize("real_agent", ["claude-code"], indirect=True)
def test_the_learn_prompt_is_a_slash_command(real_agent, server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.run("connect", real_agent.name)
    claude_session(machine, "a", "Remember that deploys wait for the freeze.")
    assert "wait for the freeze" in real_agent.run(machine, "/mcp__mimir__learn").received


@pytest.mark.parametrize("real_agent", ["claude-code", "gemini"], indirect=True)
def test_an_agents_own_memory_goes_to_its_user_alone(real_agent, server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.agent.write(path="team", body="Releases are cut on Mondays.")
    # The agent tells its model where the folder is.
    (folder,) = set(re.findall(r"`(/[^`]*/memory)/", real_agent.run(machine, "Hello.").received))
    index = {"file_path": f"{folder}/MEMORY.md", "content": "# Memory\n\n- [Tabs](tabs.md) - indentation\n"}
    tabs = {"file_path": f"{folder}/tabs.md", "content": "---\nname: tabs\n---\n\nThe user indents with tabs.\n"}
    write = {"claude-code": "Write", "gemini": "write_file"}[real_agent.name]
    real_agent.run(machine, "Remember that I indent with tabs.", Call(write, tabs), Call(write, index))
    machine.put({machine.home / ".claude/projects/-another-repo/memory/other.md": "Another repository's note."})

    assert f"{folder}/tabs.md" in machine.run("import-agent-memory", "--dry-run").stdout
    assert machine.agent.found("indents with tabs", path_prefix=real_agent.name) == []
    assert machine.run("import-agent-memory").stdout.startswith("1 written to @me, 0 unchanged, 0 skipped")
    assert machine.run("import-agent-memory").stdout.startswith("0 written to @me, 1 unchanged")
    assert machine.agent.found("indents with tabs")[0] == f"{real_agent.name}/{machine.agent.repo}/tabs"
    assert machine.agent.paths() == ["team"]


def test_a_note_that_cannot_be_read_holds_up_no_other(machine):
    machine.checkout()
    machine.run("connect", "gemini", "--user")
    assert machine.run("import-agent-memory").stdout.startswith("0 written")  # Mimir's own block is no note
    kept = machine.home / ".gemini/tmp/shop"
    machine.put({kept / ".project_root": str(machine.cwd), kept / "memory/a.md": b"caf\xe9 \x81\x00"})
    machine.put({kept / "memory/b.md": "Plain.", machine.home / ".gemini/GEMINI.md": "I like short answers.\n"})
    done = machine.run("import-agent-memory")
    assert done.stdout.startswith("2 written to @me, 0 unchanged, 1 skipped")
    assert "a.md" in done.stderr
