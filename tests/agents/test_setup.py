"""`mimir connect`, with the server down: the files do not depend on it."""

import json
import shlex
import tomllib

import pytest

from mimir.agents.client.logins import Logins
from mimir.agents.setup import jsonc
from mimir.contract.agents import AGENTS
from mimir.contract.agents.snippets import manual_config
from tests.support.machine import MIMIR

URL, KEY, SHOP = "http://127.0.0.1:1", "mimir_saved-key", "github.com/acme/shop"
WRITTEN = [agent for agent in AGENTS.values() if agent.confirmed]
JSON = '// Ours.\r\n{\r\n\t"%s": {\r\n\t\t"other": {"command": "x"} // keep\r\n\t},\r\n\t"theme": "dark",\r\n}\r\n'
TOML = '# Ours.\nmodel = "x"  # keep\n\n[mcp_servers.other]\ncommand = "x"\n'
HOOKS = '{\n  "hooks": {\n    "%s": [\n      {"hooks": [{"type": "command", "command": "date"}]}\n    ]\n  }\n}\n'


@pytest.fixture
def machine(machine):
    machine.checkout(remote=f"https://ann:hunter2@{SHOP}.git")
    Logins(URL, {URL: KEY}).save()
    return machine


def entry_in(file, agent):
    text = file.read_text(encoding="utf-8-sig")
    return (tomllib.loads(text) if file.suffix == ".toml" else jsonc.loads(text))[agent.section]["mimir"]


def entry_file(machine, agent):
    in_home = agent.user_file.replace("{apps}", "~/.config").removeprefix("~/")
    return machine.cwd / agent.project_file if agent.project_file else machine.home / in_home


@pytest.mark.parametrize("agent", WRITTEN, ids=lambda agent: agent.name)
def test_connect_merges_repeats_and_comes_out_without_a_trace(machine, agent):
    file = entry_file(machine, agent)
    machine.put({file: TOML if file.suffix == ".toml" else "\ufeff" + JSON % agent.section})
    if agent.instruction_file:
        machine.put({agent.instruction_file: "# Règles\r\n\r\nBe kind.".encode("cp1252")})
    if agent.hooks and agent.hooks.shape != "plugin" and agent.hooks.project_file != agent.project_file:
        machine.put({agent.hooks.project_file: HOOKS % agent.hooks.events[0].name})
    before = machine.files(machine.folder)

    assert "Not connected yet" in machine.run("connect", agent.name).stdout
    assert f"mcp --url {URL}" in " ".join(entry_in(file, agent).get("args") or entry_in(file, agent)["command"])
    after = machine.files(machine.folder)
    assert b"keep" in file.read_bytes()
    assert not any(KEY.encode() in data or b"hunter2" in data for data in machine.files().values())
    assert "Updated" not in machine.run("connect", agent.name).stdout
    assert machine.files(machine.folder) == after

    machine.run("connect", agent.name, "--remove")
    left = machine.files(machine.folder)
    if agent.name == "cursor":  # its hook file needs a version
        assert json.loads(left.pop("shop/.cursor/hooks.json")) == {
            **json.loads(before.pop("shop/.cursor/hooks.json")),
            "version": 1,
        }
    assert left == before


@pytest.mark.parametrize("name", ["claude-code", "codex", "cursor", "vscode", "gemini", "opencode"])
def test_switching_to_http_and_back_leaves_no_mixture(machine, name):
    agent = AGENTS[name]
    machine.run("connect", name)
    bridged = entry_in(entry_file(machine, agent), agent)
    machine.run("connect", name, "--http")
    snippet = manual_config(agent, URL, SHOP)
    parse = tomllib.loads if snippet.language == "toml" else json.loads
    written = parse((machine.cwd / snippet.file).read_text())
    expected = parse(snippet.text)
    expected[agent.section]["mimir"] |= agent.allow_fields
    assert {key: written[key] for key in expected} == expected
    assert SHOP in snippet.text
    machine.run("connect", name)
    assert entry_in(entry_file(machine, agent), agent) == bridged
    machine.run("connect", name, "--remove")
    assert [path.name for path in machine.cwd.iterdir()] == [".git"]


def test_a_users_own_fields_and_comments_stay(machine):
    machine.run("connect", "codex")
    config = machine.cwd / ".codex/config.toml"
    config.write_text(config.read_text() + "tool_timeout_sec = 5\n\n# About profiles.\n[profiles.a]\nmodel = 'x'\n")
    machine.run("connect", "codex", "--project", "other")
    assert entry_in(config, AGENTS["codex"])["tool_timeout_sec"] == 5
    assert entry_in(config, AGENTS["codex"])["args"][-2:] == ["--project", "other"]
    machine.run("connect", "codex", "--remove")
    assert config.read_text().lstrip() == "# About profiles.\n[profiles.a]\nmodel = 'x'\n"


def test_user_scope_writes_only_at_home(machine):
    machine.put({machine.home / "dotfiles/claude.json": '{"numStartups": 3}'})
    (machine.home / "dotfiles/claude.json").chmod(0o600)
    (machine.home / ".claude.json").symlink_to("dotfiles/claude.json")
    machine.run("connect", "claude-code", "--user")
    assert machine.files() == {}
    assert (machine.home / ".claude.json").is_symlink()
    assert (machine.home / ".claude.json").stat().st_mode & 0o777 == 0o600
    entry = entry_in(machine.home / ".claude.json", AGENTS["claude-code"])
    assert (entry["command"], entry["args"]) == (MIMIR, ["mcp", "--url", URL])
    (group,) = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    assert shlex.split(group["hooks"][0]["command"]) == [MIMIR, "hook", "claude-code", "--url", URL]


def test_a_shared_file_gets_the_bare_command_if_that_is_on_the_path(machine):
    (machine.home / "bin").mkdir()
    (machine.home / "bin/mimir").symlink_to(MIMIR)
    machine.run("connect", "claude-code", PATH=f"{machine.home / 'bin'}:{machine.env['PATH']}")
    assert entry_in(machine.cwd / ".mcp.json", AGENTS["claude-code"])["command"] == "mimir"


@pytest.mark.parametrize("arguments", [["claude-code", "--print"], ["windsurf"], ["devin"]])
def test_printing_writes_nothing(machine, arguments):
    before = machine.files(machine.folder)
    printed = machine.run("connect", *arguments).stdout
    assert all(part in printed for part in ('"mcpServers"', URL, "memory_digest"))
    assert machine.files(machine.folder) == before


def test_a_new_claude_md_does_not_hide_agents_md(machine):
    machine.put({"AGENTS.md": "Rules.\n"})
    machine.run("connect", "claude-code")
    assert "\n@AGENTS.md\n" in (machine.cwd / "CLAUDE.md").read_text()
    machine.run("connect", "claude-code", "--remove")
    assert machine.files() == {"AGENTS.md": b"Rules.\n"}


def test_a_block_stays_until_its_last_reader_goes(machine):
    machine.run("connect", "codex")
    machine.run("connect", "cursor")
    machine.run("connect", "codex", "--remove")
    assert (machine.cwd / "AGENTS.md").read_text().count("mimir:begin") == 1
    machine.run("connect", "cursor", "--remove")
    assert machine.files() == {}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (".claude/settings.json", '{\n"a": 1\n"b": 2}', "line 3"),
        (".claude/settings.json", '{"hooks": []}', "hooks is not an object"),
        (".mcp.json", '{"mcpServers": {"mimir": {"command": "grafana-mimir"}}}', "another server named mimir"),
        ("CLAUDE.md", "Mine.\n<!-- mimir:end -->\n", "not a pair"),
    ],
)
def test_one_file_in_the_way_changes_none(machine, name, content, message):
    machine.put({name: content})
    assert message in machine.run("connect", "claude-code", code=1).stderr
    assert machine.files() == {name: content.encode()}


@pytest.mark.parametrize(
    ("link", "target"), [("CLAUDE.md", "../home/.gitconfig"), (".claude", "../home"), ("CLAUDE.md", ".git/config")]
)
def test_no_write_goes_through_a_link_that_leaves_the_checkout(machine, link, target):
    (machine.cwd / link).symlink_to(target)
    before = machine.files(machine.folder)
    assert "through a link" in machine.run("connect", "claude-code", code=1).stderr
    assert machine.files(machine.folder) == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '[mcp_servers.mimir]\ncommand = "mimir"\nargs = [\n  "mcp",\n]\n\n[mcp_servers.mimir.env]\nA = "1"\n\n'
            '# About a.\n[a]\nb = """\n[mcp_servers.mimir]\n"""\n\n[mcp_servers."mimir".tools.x]\nc = 1\n# End.',
            '\n# About a.\n[a]\nb = """\n[mcp_servers.mimir]\n"""\n# End.',
        ),
        (
            '[mcp_servers]\r\nmimir.command = "mimir"\r\nmimir.args = ["mcp"]\r\na = { command = "x" } # A.\r\n',
            '[mcp_servers]\r\na = { command = "x" } # A.\r\n',
        ),
        ('mcp_servers = {mimir = {command = "mimir", args = ["mcp"]}} # A.\n', "mcp_servers = {} # A.\n"),
    ],
    ids=["tables", "dotted", "inline"],
)
def test_removing_a_toml_entry_takes_nothing_else(machine, before, after):
    machine.put({".codex/config.toml": before})
    machine.run("connect", "codex", "--remove")
    assert machine.files() == {".codex/config.toml": after.encode()}


def test_variables_and_headers_that_a_user_added_stay(machine):
    machine.put({".codex/config.toml": '[mcp_servers.mimir]\ncommand = "mimir"\nargs = ["mcp"]\nenv_vars = ["MINE"]'})
    machine.run("connect", "codex")
    assert {"MINE", "MIMIR_TOKEN"} < set(entry_in(machine.cwd / ".codex/config.toml", AGENTS["codex"])["env_vars"])

    def headers(*arguments):
        machine.run("connect", "claude-code", "--http", *arguments)
        return set(entry_in(machine.cwd / ".mcp.json", AGENTS["claude-code"])["headers"])

    entry = {"url": f"{URL}/mcp", "headers": {"X-Mimir-Repo": SHOP, "X-Gate": "${GATE}"}}
    machine.put({".mcp.json": json.dumps({"mcpServers": {"mimir": entry}})})
    assert headers("--project", "other") == {"Authorization", "X-Mimir-Project", "X-Gate"}
    assert headers("--url", "http://127.0.0.1:2") == {"Authorization", "X-Mimir-Repo"}


def test_a_hook_keeps_its_budget_and_a_command_built_around_it_stays(machine):
    def commands(*arguments):
        assert "a command of your own" in machine.run("connect", "cursor", *arguments).stderr
        hooks = json.loads((machine.cwd / ".cursor/hooks.json").read_text())["hooks"]["sessionStart"]
        return [hook["command"] for hook in hooks]

    own = ["./sync.sh && mimir hook cursor", "mimir hook cursor | tee log"]
    hooks = [{"command": command} for command in [*own, "'/old place/mimir' hook cursor --budget 500 --local"]]
    machine.put({".cursor/hooks.json": json.dumps({"version": 1, "hooks": {"sessionStart": hooks}})})
    assert commands() == [*own, f"{shlex.quote(MIMIR)} hook cursor --url {URL} --budget 500"]
    assert commands("--remove") == own


def test_the_import_of_agents_md_outlives_additions_to_claude_md(machine):
    machine.put({"AGENTS.md": "Rules.\n"})
    machine.run("connect", "claude-code")
    file = machine.cwd / "CLAUDE.md"
    file.write_text(f"{file.read_text()}\nMore rules.\n")
    assert "Updated" not in machine.run("connect", "claude-code").stdout


@pytest.mark.parametrize(
    ("name", "variable", "file"),
    [
        ("cline", "CLINE_DATA_DIR", "settings/cline_mcp_settings.json"),
        ("cline", "CLINE_DIR", "data/settings/cline_mcp_settings.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
    ],
)
def test_a_variable_that_moves_an_agents_files_is_followed(machine, name, variable, file):
    before = machine.files(machine.home)
    machine.run("connect", name, "--user", **{variable: str(machine.folder / "moved")})
    assert entry_in(machine.folder / "moved" / file, AGENTS[name])["command"] == MIMIR
    assert machine.files(machine.home) == before


def test_no_variable_is_written_where_the_agent_does_not_expand_it(machine):
    assert "Leave --http out" in machine.run("connect", "cline", "--http", code=1).stderr
    assert "${" not in manual_config(AGENTS["cline"], URL, SHOP).text
    old = {"command": MIMIR, "args": ["mcp", "--local", "--dir", "${workspaceFolder}"]}
    machine.put({machine.home / ".config/Code/User/mcp.json": json.dumps({"servers": {"mimir": old}})})
    assert "no folder, or with several. Run: mimir connect vscode --user" in machine.run("doctor", code=1).stdout


def test_a_users_own_choice_about_prompts_stays(machine):
    entry = {"command": "mimir", "args": ["mcp"], "trust": False}
    machine.put({".gemini/settings.json": json.dumps({"mcpServers": {"mimir": entry}})})
    assert "may ask you" in machine.run("connect", "gemini").stdout
    assert entry_in(machine.cwd / ".gemini/settings.json", AGENTS["gemini"])["trust"] is False
