"""An import knows its file, and an export knows whether it was edited."""

import pytest

from mimir.contract.files import export_name
from tests.support.harness import new_repo
from tests.support.machine import teammate

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def ann(server, tmp_path):
    return teammate(server, tmp_path)


def test_another_file_never_replaces_an_import_unasked(ann):
    ann.put({"../alpha/README.md": "Alpha.", "../beta/README.md": "Beta.", "API.md": "Upper.", "api.md": "Lower."})
    for first, second, path, body in (
        ("../alpha", "../beta", "readme", "Alpha."),
        ("API.md", "api.md", "api", "Upper."),
    ):
        ann.run("ingest", first)
        assert "came from another file" in ann.json("ingest", second)["skipped"][0]["reason"]
        assert ann.agent.read(path=path)["body"] == body
    assert ann.json("ingest", "../beta", "--overwrite")["written"] == 1
    (ann.cwd / "API.md").unlink()
    assert ann.run("ingest", ".", "--prune").stdout == "1 written, 0 unchanged, 0 skipped, 1 pruned.\n"
    assert ann.agent.read(path="api")["body"] == "Lower."


def test_a_changed_or_withdrawn_file_is_stale_and_then_updated_or_pruned(ann):
    files = {f"{name}.md": f"About {name}.\n" for name in ("changed", "emptied", "ignored", "resaved")}
    ann.put(files | {"masked.md": f"Use {TOKEN}.\n", "named.md": "Named.", ".gitignore": "named.md\n"})
    ann.run("ingest", ".", "named.md")
    ann.put({"resaved.md": "About resaved.\r\n".encode("utf-16")})
    assert ann.run("check").stdout == "0 stale, of 6 memories citing files.\n"
    ann.put({"changed.md": "Something else.", "emptied.md": "\n", ".gitignore": "named.md\nignored.md\n"})
    assert [each["path"] for each in ann.json("check", code=1)["stale"]] == ["changed", "emptied", "ignored"]
    assert "changed.md has changed since it was imported" in ann.run("read", "changed").stderr
    assert "STALE" in ann.run("search", "about changed").stdout
    assert ann.json("ingest", ".", "--prune")["pruned"] == 2
    assert ann.agent.paths() == ["changed", "masked", "named", "resaved"]
    assert ann.run("check").stdout.startswith("0 stale")


def test_a_file_that_needed_an_encoding_is_stale_once_it_changes(ann):
    ann.put({"owner.md": "Owner: Paweł Łęcki\n".encode("cp1250")})
    ann.run("ingest", "owner.md", "--encoding", "cp1250")
    for text, code in (("Owner: Paweł Łęcki\r\n", 0), ("Owner: Michał Łęcki\n", 1)):
        ann.put({"owner.md": text.encode("cp1250")})
        ann.run("check", code=code)


def test_pruning_and_following_renames_take_no_more_git_calls_for_more_files(ann):
    def work(folder, count):
        names = [f"{folder}/n{number}.md" for number in range(count)]
        ann.put({name: f"About {name}." for name in names})
        ann.commit()
        ann.run("ingest", folder)
        trace = ann.folder / f"{folder}.trace"
        ann.run("ingest", *names[::2], "--prune", GIT_TRACE=str(trace))
        ann.git("mv", folder, f"{folder}-moved")
        ann.commit()
        stale = ann.json("check", "--prefix", folder, code=1, GIT_TRACE=str(trace))["stale"]
        assert [each["stale"][0]["renamed_to"].split("/")[0] for each in stale] == [f"{folder}-moved"] * count
        commands = [line for line in trace.read_text().splitlines() if "built-in: git" in line]
        return len(commands), max(line.count(".md") for line in commands)

    few, many = work("few", 6), work("many", 240)
    assert many[0] == few[0]
    assert many[1] == 0  # git compares each file with every name that it is given


def test_text_files_of_a_test_suite_are_left_out(ann):
    ann.put({"tests/apps/reply.txt": "Hello.", "tests/README.md": "Run pytest."})
    plan = ann.json("ingest", ".", "--dry-run")
    assert [each["file"] for each in plan["files"]] == ["tests/README.md"]
    assert plan["left_out"] == [{"path": "tests/apps/reply.txt", "reason": "a program's data"}]


def test_a_pin_or_kind_neither_detaches_an_import_nor_is_lost(server):
    agent = server.agent()

    def ingest(front, text):
        assert agent.ingest(files=[{"path": "a.md", "body": front + text}])["skipped"] == []
        memory = agent.read(path="a")
        return memory["kind"], memory.get("pinned", False), memory["body"].endswith(text)

    ingest("", "One.")
    agent.edit(path="a", pinned=True)
    agent.write(path="a", body="One.", kind="gotcha")
    assert ingest("", "Two.") == ("gotcha", True, True)
    assert ingest("---\nkind: decision\n---\n", "Three.") == ("decision", True, True)
    assert ingest("", "Four.") == ("import", True, True)
    agent.edit(path="a", append="Mine.")
    assert "written or edited" in agent.ingest(files=[{"path": "a.md", "body": "Five."}])["skipped"][0]["reason"]


def test_a_name_with_and_without_md_is_one_memory(agent):
    agent.ingest(files=[{"path": "deploy_rule.md", "body": "On Mondays."}])
    assert agent.read(path="deploy_rule.md")["body"] == "On Mondays."
    assert agent.write(path="deploy_rule.md", body="On Tuesdays.")["version"] == 2
    assert agent.write(path="fresh.md", body="Text")["path"] == "fresh"
    agent.delete(path="fresh.md")
    assert agent.paths() == ["deploy_rule"]


def test_a_stored_pair_stays_readable_and_survives_an_export(ann):
    pair = {path: f"---\nmimir_export: 1\npath: {path}\ntitle: T\n---\nAt {path}" for path in ("x", "x.md", "y.md")}
    ann.agent.ingest(files=[{"path": export_name(path), "body": body} for path, body in pair.items()])
    assert [ann.agent.read(path=path)["body"] for path in ("x", "x.md", "y")] == ["At x", "At x.md", "At y.md"]
    ann.run("export", "../out")
    ann.run("ingest", "../out", "--repo", repo := new_repo())
    assert ann.agent.at(repo).paths() == list(pair)


def test_a_hand_edit_of_an_export_is_kept_and_can_be_ingested(ann):
    for path in ("edited", "raced", "untouched"):
        ann.agent.write(path=path, body="The port is 8443.", summary="Port 8443")
    ann.run("export", "../out")
    files = {path: ann.folder / "out" / f"{path}.md" for path in ("edited", "raced", "untouched")}
    for path in ("edited", "raced"):
        files[path].write_text(files[path].read_text().replace("is 8443", "is 9443"))
    for path in ("raced", "untouched"):
        ann.agent.edit(path=path, append="Newer.")
    refused = ann.json("export", "../out", code=1)["skipped"]
    assert [(each["path"], "edited by hand" in each["reason"]) for each in refused] == [
        ("edited", True),
        ("raced", True),
    ]
    assert ("9443" in files["edited"].read_text(), "Newer." in files["untouched"].read_text()) == (True, True)

    outcome = ann.json("ingest", "../out")
    assert (outcome["written"], outcome["unchanged"]) == (1, 1)
    assert "changed since this file was exported" in outcome["skipped"][0]["reason"]
    memory = ann.agent.read(path="edited")
    assert (memory["body"], memory["summary"]) == ("The port is 9443.", "The port is 9443.")
    assert [each["path"] for each in ann.json("export", "../out", code=1)["skipped"]] == ["raced"]


def test_an_export_with_no_checksum_is_copied_before_it_is_replaced(ann):
    ann.agent.write(path="note", body="Current.")
    released = "---\nmimir_export: 1\npath: note\ntitle: T\nupdated_at: '2026-01-01T00:00:00Z'\n---\nMaybe edited."
    ann.put({"../out/note.md": released})
    assert "note.md.bak" in ann.run("export", "../out").stderr
    assert (ann.folder / "out/note.md.bak").read_text() == released


def test_edit_move_and_filters_from_the_command_line(ann):
    ann.run("write", "style", "--project", "@me", stdin="Use tabs.")
    assert (
        "Moved 1 memory to rules/style in the project"
        in ann.run("move", "style", "rules/", "--project", "@me", "--to-project", ".").stdout
    )
    ann.run("edit", "rules/style", "--find", "tabs", "--replace", "spaces", "--kind", "Convention")
    assert ann.run("search", "--kind", "convention", "--since", "1d").stdout.startswith("rules/style  Use spaces.  20")
    history = ann.run("history", "rules/style").stdout.splitlines()
    assert [line.split("  ")[3] for line in history] == ["edit", "move", "write"]
    assert history[-1].endswith("(at style)")
